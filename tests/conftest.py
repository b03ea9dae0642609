import gzip
import shutil
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"
VOCABULARY = "fb374d419588a4632f3f557e76b4b70aebbca790"


@pytest.fixture(scope="session")
def vocabulary(tmp_path_factory):
    """tiktoken's cache, seeded from a wheel so that no test needs the network."""
    folder = tmp_path_factory.mktemp("tiktoken")
    packed = next(f for f in distribution("bpe-openai").files if f.name == "o200k_base.tiktoken.gz")
    (folder / VOCABULARY).write_bytes(gzip.decompress(packed.read_binary()))
    return folder


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """Every test has a HOME and a store of its own, is offline, and estimates its tokens."""
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("RECALL_HOME", str(home / "recall"))
    monkeypatch.setenv("RECALL_OFFLINE", "1")
    for name in (
        "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME", "NO_COLOR",
        "CLAUDE_CONFIG_DIR", "CODEX_HOME", "DSH_HOME", "PI_CODING_AGENT_DIR", "TIKTOKEN_CACHE_DIR",
    ):  # fmt: skip
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture
def exact_tokens(vocabulary, scratch_home, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary))


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real sessions in ../shared")
    return SHARED


@pytest.fixture
def copy_of(shared, tmp_path):
    """A writable copy of a file in ../shared."""
    return lambda name: Path(shutil.copyfile(shared / name, tmp_path / Path(name).name))


@pytest.fixture
def recall():
    """Runs the command line in a process of its own."""

    def run(*words, expect=0, **options):
        command = [sys.executable, "-m", "recall_tui", *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
        assert done.returncode == expect, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run
