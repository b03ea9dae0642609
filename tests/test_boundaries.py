"""The rules of the layout that import-linter cannot check."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import recall_tui
from recall_tui import hosts

PACKAGE = Path(recall_tui.__file__).parent
MODEL_FAMILIES = ("claude", "gemini")  # these words name models too, which any package may do
MAY_NAME_HOSTS = {
    "store/settings/loader.py": "a released path of our settings lies in a host's folder",
}
POSIX_ONLY = re.compile(
    r"\b(?:import|from) (?:fcntl|termios|resource|pwd|grp|pty)\b"
    r"|\bos\.(?:pread|pwrite|gete?uid|f?chown|fchmod|exec\w+|fork|setsid|killpg)\b"
    r"|\bsignal\.SIG(?!INT|TERM|_)|add_signal_handler|pass_fds|start_new_session|/proc/|/dev/fd/"
)


def mentions(pattern, *exempt):
    names = (path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py"))
    return [
        f"{name}: {line.strip()}"
        for name in names
        if not name.startswith(exempt)
        for line in (PACKAGE / name).read_text().splitlines()
        if re.search(pattern, line)
    ]


@pytest.mark.parametrize("host", hosts.agents(), ids=lambda host: host.name)
def test_no_host_is_named_outside_its_package(host):
    name = host.name
    named = (
        rf"(?i)\b{name}\b" if name not in MODEL_FAMILIES else rf"""(["']|hosts\.){name}(?![\w-])"""
    )
    assert mentions(named)  # the pattern does find it in its own folder
    for pattern in (named, rf"\b{host.label}\b"):
        assert mentions(pattern, "hosts/", *MAY_NAME_HOSTS) == []


def test_posix_only_calls_are_in_one_module():
    assert mentions(POSIX_ONLY)
    assert mentions(POSIX_ONLY, "store/posix.py") == []


def test_every_hosts_folder_is_registered():
    assert {path.parent.name for path in PACKAGE.glob("hosts/*/host.py")} == set(hosts.NAMES)
    assert [host.name for host in hosts.every()] == list(hosts.NAMES)
    assert [host.format.name for host in hosts.every()] == list(hosts.NAMES)


def test_help_loads_no_host():
    command = [sys.executable, "-v", "-m", "recall_tui", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "import 'recall_tui.cli" in imported and "import 'recall_tui.hosts" not in imported


def test_opening_a_session_loads_nothing_that_only_other_commands_need():
    """Speed is measured by the benchmarks; this names what would most easily creep back."""
    program = (
        "import sys; from recall_tui import open_session; from recall_tui.store import samples\n"
        "open_session(samples.folder() / 'debugging.jsonl', count=False).status()\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    parts = r"recall_tui\.(pruning\.policy|search|live|tui)"
    assert [name for name in loaded if re.match(parts, name)] == []
