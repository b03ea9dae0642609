import os
from pathlib import Path

import pytest

from recall_tui import open_session
from recall_tui.store.home import Home
from tests.support.shapes import BY_NAME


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
