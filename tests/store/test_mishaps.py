"""A kill, a full disk or a host's append at every step of whatever writes."""

import shutil
from functools import partial
from itertools import count

import pytest

from recall_tui import open_session
from recall_tui.maintenance import bundles, cleanup, inspection
from tests.support.builders import NEEDLE
from tests.support.mishaps import fill_disk, kill, suffer
from tests.support.shapes import BY_NAME

MISHAPS = {"kill": kill, "full disk": fill_disk, "nearly full disk": partial(fill_disk, 700)}
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


@pytest.fixture
def at_every_step(home, tmp_path):
    """Yields each ending, with the store and the sessions put back as they were before it."""

    def run(work, mishap):
        home.root.mkdir(exist_ok=True)
        folders = {home.root: tmp_path / "saved-store", tmp_path / "work": tmp_path / "saved-work"}
        for folder, saved in folders.items():
            shutil.copytree(folder, saved)
        for step in count():
            ending = suffer(work, MISHAPS.get(mishap, mishap), step)
            assert ending != "crashed", f"at step {step}"
            if ending == "untouched":
                assert step > 3
                return
            yield ending
            for folder, saved in folders.items():
                shutil.rmtree(folder)
                shutil.copytree(saved, folder)

    return run


@pytest.mark.parametrize(("shape", "mishap"), [("claude", "kill"), ("pi", "full disk")])
def test_a_write_leaves_the_old_file_or_the_new(
    shape, mishap, save, prune, restored, at_every_step, home, tmp_path
):
    path = save(shape)
    old, session = path.read_bytes(), prune(path, write=False)
    new = session.write(tmp_path / "expected").path.read_bytes()
    shutil.rmtree(home.blobs)  # so that the write has to store every blob too
    seen = set()
    for ending in at_every_step(lambda: open_session(path).write(force=True), mishap):
        seen.add(path.read_bytes())
        assert ending == "killed" or list(path.parent.iterdir()) == [path]
        again = open_session(path)
        assert not again.problems()
        assert len(again.staged()) == (2 if path.read_bytes() == old else 0)
        again.write(force=True)
        assert path.read_bytes() == new
        assert restored(path) == old
    assert seen == {old, new}


def test_a_killed_restore_leaves_the_pruned_file_or_the_original(
    save, prune, restored, at_every_step
):
    path = save()
    original = path.read_bytes()
    prune(path).restore_all()
    pruned = path.read_bytes()
    for _ in at_every_step(lambda: open_session(path).write(force=True), kill):
        assert path.read_bytes() in (pruned, original)
        assert restored(path) == original


@pytest.mark.parametrize(
    ("first", "mishap"), [(True, "kill"), (True, "full disk"), (False, "nearly full disk")]
)
def test_a_plan_change_is_whole_or_absent(first, mishap, save, restored, at_every_step, home):
    path = save()
    original = path.read_bytes()
    if not first:
        open_session(path).discard("call_1")
    before = 0 if first else 1
    for ending in at_every_step(lambda: open_session(path).discard("call_2", "call_3"), mishap):
        again = open_session(path)
        possible = {"done": [before + 2], "refused": [before], "killed": [before, before + 2]}
        assert len(again.staged()) in possible[ending]
        assert path.read_bytes() == original
        again.discard("call_4", force=True)
        assert not inspection.verify(home).faults
        again.write(force=True)
        assert path.read_bytes() != original
        assert restored(path) == original


@pytest.mark.parametrize("mishap", ["kill", "full disk"])
def test_search_finds_everything_after_a_broken_index_update(mishap, save, prune, at_every_step):
    path = save()
    prune(path)

    def search():
        return open_session(path).search(NEEDLE, layers=["literal", "fuzzy"]).hits

    for _ in at_every_step(search, mishap):
        assert NEEDLE in search()[0].snippet


def test_a_killed_import_can_be_run_again(save, prune, restored, at_every_step, home, tmp_path):
    path = save()
    original, packed = path.read_bytes(), bundles.bundle(prune(path), tmp_path / "b.zip").path
    assert path.read_bytes() != original
    shutil.rmtree(home.root)
    for _ in at_every_step(lambda: bundles.unbundle(home, packed), kill):
        assert not inspection.verify(home).faults
        assert restored(bundles.unbundle(home, packed).path) == original


@pytest.mark.parametrize("shape", ["claude", "dsh"])
def test_what_a_host_appends_during_a_write_is_kept(shape, save, prune, restored, at_every_step):
    path = save(shape)
    original = path.read_bytes()
    grown = BY_NAME[shape].grown(original)
    prune(path, write=False)

    def append():
        with path.open("ab") as file:
            file.write(grown.removeprefix(original))

    for ending in at_every_step(lambda: open_session(path).write(force=True), append):
        assert ending == "done"
        sent = BY_NAME[shape].sent(path)
        assert "And the rolls?" in sent and "Tried the ovens." in sent
        assert restored(path) == grown


def test_clean_takes_what_a_killed_write_left(save, prune, at_every_step, home, monkeypatch):
    monkeypatch.setattr(cleanup, "_ABANDONED_SECONDS", -1)
    path, found = save(), []
    prune(path, write=False)
    shutil.rmtree(home.blobs)
    for _ in at_every_step(lambda: open_session(path).write(force=True), kill):
        found += cleanup.clean(home, remove=True).leftovers
        assert list(path.parent.iterdir()) == [path]
        assert not list(home.blobs.rglob(".*"))
        assert not open_session(path).problems()
    assert {leftover.is_relative_to(home.root) for leftover in found} == {True, False}
