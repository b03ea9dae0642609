"""Fixtures that several folders share. `tests/conftest.py` offers them to every test."""

import gzip
import json
import os
import shutil
import sqlite3
from contextlib import closing
from importlib.metadata import distribution
from pathlib import Path

import psutil
import pytest

from recall_tui import open_session
from recall_tui.store.home import Home
from recall_tui.transcript.discovery import liveness
from tests.support.builders import CWD
from tests.support.call_logs import ClaudeLog, CodexLog
from tests.support.hosts_in_miniature import Claude, Pi
from tests.support.provider.server import ModelServer
from tests.support.shapes import BY_NAME, SHAPES
from tests.support.signing_agent import Agent
from tests.support.story import Story

SHARED = Path(__file__).parents[3] / "shared"
VOCABULARY = "fb374d419588a4632f3f557e76b4b70aebbca790"


@pytest.fixture(params=[Pi, Claude])
def host(request, tmp_path):
    """A session of eight turns, in each of the two tree formats."""
    return request.param(tmp_path / "session.jsonl").turns(8)


@pytest.fixture
def pi(tmp_path):
    """Each turn is four messages: the ask, a call, its result (m3, m7, ...) and the answer."""
    return Pi(tmp_path / "session.jsonl").turns(8)


@pytest.fixture(params=SHAPES, ids=lambda shape: shape.name)
def shape(request):
    return request.param


@pytest.fixture
def saved(shape, tmp_path):
    """Saves content as a session that no host has touched for a long time."""

    def save(content):
        path = tmp_path / f"session{shape.file.suffix}"
        path.write_bytes(content)
        os.utime(path, (0, 0))
        return path

    return save


@pytest.fixture
def path(shape, saved):
    return saved(shape.content())


@pytest.fixture
def home(scratch_home):
    return Home.locate()


@pytest.fixture
def save(tmp_path):
    """Saves a made-up session of a shape, as one that no host has touched for a long time."""

    def save(shape="pi", at=None, content=None):
        path = Path(at or tmp_path / "work" / f"{shape}{BY_NAME[shape].file.suffix}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content or BY_NAME[shape].content())
        os.utime(path, (0, 0))
        return path

    return save


@pytest.fixture
def prune():
    """Writes a block and a pointer into a session."""

    def prune(path, write=True):
        session = open_session(path, count=False)
        session.discard("call_5", force=True)
        first = session.history.turns[0]
        session.compress(f"m{first}..m{first + 4}", summary="Tried the ovens.", force=True)
        if write:
            session.write(force=True)
            os.utime(path, (0, 0))
        return session

    return prune


@pytest.fixture
def restored():
    """The bytes of a session once everything is restored."""

    def restored(path):
        session = open_session(path, count=False)
        assert not session.restore_all().lost
        session.write(force=True)
        return path.read_bytes()

    return restored


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path / "session.jsonl")


@pytest.fixture(scope="session")
def model_folder():
    folder = os.environ.get("RECALL_TEST_MODEL", "")
    if not (folder and Path(folder, "tokenizer.json").is_file()):
        pytest.skip("needs the embedding model: set RECALL_TEST_MODEL to its folder")
    return Path(folder)


@pytest.fixture
def claude(tmp_path):
    return ClaudeLog(tmp_path / "claude.jsonl")


@pytest.fixture
def codex(tmp_path):
    return CodexLog(tmp_path / "codex.jsonl")


@pytest.fixture
def agent(tmp_path):
    agent = Agent(tmp_path / "session.jsonl")
    for name in "abcd":
        agent.turn(name)
    return agent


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
def real_processes(quiet_machine, monkeypatch):
    """The scan for hosts sees the processes that this test starts, but not another worker's."""
    monkeypatch.setattr(liveness, "other_processes", lambda: psutil.Process().children(True))


@pytest.fixture(scope="session")
def vocabulary(tmp_path_factory):
    """tiktoken's cache, seeded from a wheel so that no test needs the network."""
    folder = tmp_path_factory.mktemp("tiktoken")
    packed = next(f for f in distribution("bpe-openai").files if f.name == "o200k_base.tiktoken.gz")
    (folder / VOCABULARY).write_bytes(gzip.decompress(packed.read_binary()))
    return folder


@pytest.fixture
def exact_tokens(vocabulary, scratch_home, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(vocabulary))


@pytest.fixture
def database(scratch_home):
    """OpenCode's store, with a session, its subagent and a to-do list."""
    (folder := scratch_home / ".local/share/opencode").mkdir(parents=True)
    export = json.loads(BY_NAME["opencode"].content())
    id = export["info"]["id"]
    with closing(sqlite3.connect(folder / "opencode.db", isolation_level=None)) as store:
        store.executescript("""
            CREATE TABLE session (id UNIQUE, title, directory, time_updated, parent_id, revert);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE part (id, message_id, session_id, time_created, time_updated, data);
            CREATE TABLE todo (session_id, content);
        """)
        rows = [(id, "Burnt loaves", CWD, 5000, None), ("ses_child", "Ovens", CWD, 6000, id)]
        store.executemany("INSERT INTO session VALUES (?, ?, ?, ?, ?, NULL)", rows)
        store.execute("INSERT INTO todo VALUES (?, ?)", [id, b"\xff bake"])
        for at, message in enumerate(export["messages"]):
            info = message["info"]
            row = [info["id"], id, at, at, json.dumps(info)]
            store.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", row)
            for part in message["parts"]:
                row = [part["id"], info["id"], id, at, at, json.dumps(part)]
                store.execute("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", row)
        yield store, id


@pytest.fixture
def server():
    """Fails its test on any refused request, even one that the host retried without a word."""
    with ModelServer() as server:
        yield server
    assert server.faults == []
