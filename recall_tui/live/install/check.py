"""For each host, what is installed and whether it works. Each of our commands is really run."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from recall_tui import hosts
from recall_tui.core.errors import RecallError
from recall_tui.hosts.config_files import read_settings
from recall_tui.hosts.installer import ConfigAddition, Feature
from recall_tui.hosts.launch import PROGRAM
from recall_tui.live.install import hooks
from recall_tui.live.install import installation as install
from recall_tui.live.service import start
from recall_tui.store import samples

_SECONDS = 60
_HANDSHAKE = {
    "jsonrpc": "2.0", "id": 1, "method": "initialize",
    "params": {
        "protocolVersion": "2025-06-18", "capabilities": {},
        "clientInfo": {"name": "check", "version": "1"},
    },
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class FeatureCheck:
    feature: Feature
    path: Path
    installed: bool
    works: bool
    problem: str  # why it does not work, and what to do


@dataclass(frozen=True, slots=True)
class HostCheck:
    host: str
    found: bool  # its program is on the PATH
    features: list[FeatureCheck]


def check(host: str) -> HostCheck:
    additions = hosts.installer_of(host).additions()
    found = any(map(shutil.which, hosts.named(host).programs))
    return HostCheck(host, found, [one for a in additions for one in _checks(host, a)])


def _checks(host: str, addition: ConfigAddition) -> Iterator[FeatureCheck]:
    records, again = install.records(host), f"run `recall-tui install {host}`"
    record = records.get(addition.key)
    for feature in addition.features:
        try:
            if record and Path(record.path) != addition.path:
                problem = f"it is in {record.path}, which the host does not read from here"
            elif record and (state := install.state_of(addition, record)) != "current":
                cause = "was removed" if state == "removed" else "is from another installation"
                problem = f"it {cause}; {again}"
            elif not record and (
                not records or addition.insertion(read_settings(addition.path)).text
            ):
                yield FeatureCheck(feature, addition.path, False, False, "")
                continue
            else:
                problem = hosts.installer_of(host).obstacle(feature) or _failure(host, feature)
        except RecallError as error:
            problem = str(error)
        yield FeatureCheck(feature, addition.path, True, not problem, problem)


def _failure(host: str, feature: Feature) -> str:
    if feature in ("recap", "compaction"):
        failure = hooks.last_failure(host)
        return f"it failed the last time: {failure}" if failure else _trial("hook", host, "recap")
    if feature == "steering":
        return _service_failure()
    return _trial("statusline") if feature == "status line" else _trial("mcp")


@cache
def _service_failure() -> str:
    with suppress(OSError):
        if start.answers(start.start()):
            return ""
    return "the local service does not start; see whether `recall-tui config` finds a fault"


@cache
def _trial(*words: str) -> str:
    """Runs a command as a host would, on a sample and with a store of its own."""
    with TemporaryDirectory() as folder:
        sample = samples.scratch_copy("debugging", Path(folder))
        fill = {"used_tokens": 1, "context_window_size": 2}
        given = {"transcript_path": str(sample), "context_window": fill}
        env = os.environ | {"RECALL_HOME": f"{folder}/store", "RECALL_OFFLINE": "1"}
        answered = _answers([*PROGRAM, *words], _HANDSHAKE if words == ("mcp",) else given, env)
    return "" if answered else f"`recall-tui {words[0]}` gives no answer; run it to see why"


def _answers(command: Sequence[str], given: object, env: dict[str, str]) -> bool:
    try:
        done = subprocess.run(
            command, input=f"{json.dumps(given)}\n".encode(), env=env, capture_output=True,
            timeout=_SECONDS, check=False,
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired):
        return False
    return not done.returncode and b"recall" in done.stdout
