import json
import os
import shutil
import stat
import threading
import zipfile

import pytest

from recall_tui import RecallError, open_session
from recall_tui.maintenance import bundles, cleanup, inspection
from recall_tui.maintenance.restore_all import restore_every_session
from recall_tui.store.blobs import Blobs, name_of
from recall_tui.store.home import Home
from recall_tui.store.samples import scratch_copy
from recall_tui.transcript import blob_format
from tests.support.builders import CWD, NEEDLE
from tests.support.shapes import BY_NAME

every_shape = pytest.mark.parametrize("shape", BY_NAME)


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def orphan(home):
    with Blobs(home).batch() as batch:
        return blob_format.store(
            batch, blob_format.BlobHeader("chunk"), [(b"", b"nobody needs this")]
        )


def test_looking_at_an_absent_store_does_not_create_it(recall, home):
    assert json.loads(recall("store", "size", "--json").stdout)["bytes"] == 0
    assert json.loads(recall("store", "verify", "--json").stdout)["ok"]
    assert "Nothing to remove" in recall("store", "clean", "--yes").stdout
    assert "Nothing is hidden" in recall("restore", "--all", "--write").stdout
    assert not home.root.exists()


def test_size_counts_blobs_and_plans(save, prune, home):
    prune(save())
    size = inspection.size_of(home)
    assert size.plans.files == 1
    assert size.blobs.bytes == sum(path.stat().st_size for path in home.blobs.rglob("*.zst")) > 0


@pytest.mark.parametrize("harm", ["delete", "truncate", "swap"])
def test_a_harmed_blob_is_named_and_the_rest_restores(harm, save, home, recall):
    path = save()
    session = open_session(path)
    bad, good = (pointer[7:-1] for pointer in session.discard("call_1", "call_2").pointers)
    session.write()
    file = session._state.blobs.path(bad)
    if harm == "delete":
        file.unlink()
    else:
        file.write_bytes(
            file.read_bytes()[:40]
            if harm == "truncate"
            else session._state.blobs.path(good).read_bytes()
        )
    faults = json.loads(recall("store", "verify", "--json", expect=1).stdout)["faults"]
    assert {fault["blob"] for fault in faults} == {bad}
    assert str(path) in [fault["path"] for fault in faults]
    assert bad in recall("restore", "--all", "--write", expect=1).stderr
    assert NEEDLE in path.read_text() and bad in path.read_text()


def test_a_bundle_mends_a_corrupt_blob(save, prune, home, tmp_path):
    packed = bundles.bundle(prune(save()), tmp_path / "backup.zip").path
    for file in home.blob_files():
        file.write_bytes(b"rot")
    bundles.unbundle(home, packed)
    assert not inspection.verify(home).faults


def test_text_that_quotes_an_unknown_pointer_is_no_fault(save, home, scratch_home):
    quoting = BY_NAME["claude"].content().replace(b"Thank you.", b"What is [RCL:o:0123456789ab]?")
    save(at=scratch_home / ".claude/projects/p/one.jsonl", content=quoting)
    assert not inspection.verify(home).faults


@pytest.mark.parametrize(
    "words",
    ["store size", "store verify", "store clean --yes", "restore --all --write", "demo",
     "status S", "discard S call_4 --force --write", "search S oven", "store bundle S"],
)  # fmt: skip
def test_a_newer_store_is_refused_untouched(words, save, prune, home, recall, tmp_path):
    path = save()
    prune(path)
    (home.root / "VERSION").write_text("99\n")
    before = snapshot(home.root), snapshot(tmp_path)
    done = recall(
        *(path if word == "S" else word for word in words.split()), expect=1, cwd=tmp_path
    )
    assert "newer" in done.stderr and done.stderr.count("\n") == 1
    assert (snapshot(home.root), snapshot(tmp_path)) == before


def test_clean_refuses_a_plan_from_a_newer_version(home):
    blob = orphan(home)
    (home.prepare(home.plans) / "future.jsonl").write_text('{"is":"plan","version":99}\n')
    with pytest.raises(RecallError, match="newer"):
        cleanup.clean(home, remove=True)
    assert Blobs(home).load(blob)


def test_everything_stored_is_private_whatever_the_umask(save, prune, home, tmp_path, exact_tokens):
    umask = os.umask(0)
    try:
        path = save()
        packed = bundles.bundle(prune(path), tmp_path / "b.zip").path
        bundles.unbundle(home, packed)
        open_session(path).search("oven")
    finally:
        os.umask(umask)
    modes = {
        path: stat.S_IMODE(path.stat().st_mode)
        for path in (packed, home.root, *home.root.rglob("*"))
    }
    assert {path: oct(mode) for path, mode in modes.items() if mode & 0o077} == {}


def test_clean_previews_and_removes_only_when_told(save, prune, restored, home, recall):
    path = save()
    original = path.read_bytes()
    prune(path)
    blob, before = orphan(home), snapshot(home.root)
    assert blob in recall("store", "clean").stdout
    assert snapshot(home.root) == before
    assert json.loads(recall("store", "clean", "--yes", "--json").stdout)["blobs"] == [blob]
    assert not Blobs(home).path(blob).exists()
    assert restored(path) == original


@every_shape
def test_clean_spares_a_copy_whose_source_is_gone(shape, save, prune, restored, home, tmp_path):
    path = save(shape)
    original = path.read_bytes()
    copy = prune(path, write=False).write(tmp_path / path.name).path
    path.unlink()
    cleanup.clean(home, remove=True, forget_missing=True)
    assert restored(copy) == original


@pytest.mark.parametrize(
    ("shape", "place"),
    [("claude", ".claude/projects/p/fork.jsonl"), ("pi", ".pi/agent/sessions/--p--/0_fork.jsonl"),
     ("codex", ".codex/sessions/2026/06/01/rollout-fork.jsonl"),
     ("dsh", ".dsh/sessions/--p--/session-fork/session.jsonl.zstd")],
)  # fmt: skip
def test_clean_spares_a_fork_that_has_no_plan(
    shape, place, save, prune, restored, home, scratch_home
):
    path = save(shape)
    original = path.read_bytes()
    prune(path)
    fork = save(at=scratch_home / place, content=path.read_bytes())
    path.unlink()
    assert cleanup.clean(home, remove=True, forget_missing=True).plans
    assert restored(fork) == original


@pytest.mark.parametrize("shape", ["pi", "dsh"])
def test_clean_spares_a_moved_session(shape, save, prune, restored, home, tmp_path):
    path = save(shape)
    original = path.read_bytes()
    prune(path)
    moved = path.rename(tmp_path / path.name)
    assert cleanup.clean(home, remove=True).missing == (path,)
    assert restored(moved) == original


@every_shape
def test_clean_spares_a_moved_session_with_no_plan(shape, save, prune, restored, home, tmp_path):
    path = save(shape)
    original = path.read_bytes()
    prune(path)
    moved = path.rename(tmp_path / path.name)
    shutil.rmtree(home.plans)
    assert cleanup.clean(home, remove=True).unclaimed
    assert restored(moved) == original


def test_clean_spares_every_blob_of_a_moved_sample(home, tmp_path, restored):
    path = scratch_copy(into=tmp_path)
    session = open_session(path)
    session.discard("m103..m150")
    session.write(force=True)
    (tmp_path / "far").mkdir()
    moved = path.rename(tmp_path / "far" / path.name)
    cleanup.clean(home, remove=True)
    assert b"[RCL:" not in restored(moved)


def test_clean_spares_an_untouched_demo(home, tmp_path):
    path = scratch_copy(into=tmp_path)
    assert not cleanup.clean(home, remove=True).blobs
    assert not open_session(path).problems()


def test_forgetting_a_deleted_session_frees_its_blobs(save, prune, home):
    path = save()
    prune(path)
    path.unlink()
    cleanup.clean(home, remove=True, forget_missing=True)
    assert inspection.size_of(home).bytes == 0


def test_clean_waits_for_a_change_in_progress(save, home):
    session = open_session(save())
    cleaner = threading.Thread(target=cleanup.clean, args=[home], kwargs={"remove": True})
    with session.change("discard") as draft:
        draft.discard("call_1")
        cleaner.start()
        cleaner.join(0.3)
        assert cleaner.is_alive()
    cleaner.join()
    assert len(home.blob_files()) == 1


@every_shape
def test_a_bundle_restores_on_another_machine(shape, save, prune, restored, tmp_path, monkeypatch):
    path = save(shape)
    original = path.read_bytes()
    prune(path)
    packed = bundles.bundle(open_session(path), tmp_path / "b.zip").path
    monkeypatch.setenv("RECALL_HOME", str(tmp_path / "other"))
    arrived = bundles.unbundle(Home.locate(), packed).path
    assert arrived.is_relative_to(tmp_path / "other")
    assert not cleanup.clean(Home.locate()).blobs
    assert restored(arrived) == original


def test_a_bundle_leaves_out_a_blob_that_is_only_quoted(save, tmp_path):
    (pointer,) = open_session(save()).discard("call_1").pointers
    quoting = save(
        "claude", content=BY_NAME["claude"].content().replace(b"Thank you.", pointer.encode())
    )
    assert bundles.bundle(open_session(quoting), tmp_path / "b.zip").blobs == 0


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize("name", ["../../../escaped", "{}/escaped", "..", "", "a\0b"])
def test_an_import_writes_nothing_outside_the_store(name, home, tmp_path, scratch_home):
    name = name.format(tmp_path)
    manifest = json.dumps({"version": 1, "name": name})
    packed = zipped(
        tmp_path / "b.zip", {"bundle.json": manifest, "session": "{}", f"{name}.x": "x"}
    )
    arrived = bundles.unbundle(home, packed).path
    assert arrived.resolve().parents[1] == home.root / "imported"
    assert list(tmp_path.iterdir()) == [packed] and list(scratch_home.iterdir()) == [home.root]


ODD = b'{"version":1,"kind":"part","surprise":1}\n'
GOOD = {"bundle.json": '{"version": 1, "name": "s.jsonl"}', "session": "{}"}


@pytest.mark.parametrize(
    ("members", "cause"),
    [({}, "not a bundle"), ({**GOOD, "bundle.json": "[]"}, "not a bundle"),
     ({**GOOD, "bundle.json": '{"version": 99}'}, "newer"),
     ({**GOOD, "blobs/0123456789ab": "not what its hash says"}, "damaged"),
     ({**GOOD, f"blobs/{name_of(ODD)}": ODD}, "damaged"),
     ({**GOOD, "blobs/../../escaped": "x"}, "damaged")],
)  # fmt: skip
def test_a_bad_bundle_is_refused_whole(members, cause, home, tmp_path):
    with pytest.raises(RecallError, match=cause):
        bundles.unbundle(home, zipped(tmp_path / "b.zip", members))
    assert inspection.size_of(home).bytes == 0


def test_restoring_everywhere_reaches_copies_and_forks(save, prune, recall, tmp_path, scratch_home):
    paths = [save(shape) for shape in ("claude", "pi", "dsh")]
    originals = [path.read_bytes() for path in paths]
    sessions = [prune(path) for path in paths]
    paths.append(sessions[1].write(tmp_path / "copy.jsonl").path)
    paths.append(
        save(at=scratch_home / ".claude/projects/p/f.jsonl", content=paths[0].read_bytes())
    )
    pruned = [path.read_bytes() for path in paths]
    assert json.loads(recall("restore", "--all", "--json").stdout)["restored"] == 5
    assert [path.read_bytes() for path in paths] == pruned
    assert "Restored 5 sessions" in recall("restore", "--all", "--write").stdout
    assert [path.read_bytes() for path in paths] == [*originals, originals[1], originals[0]]
    assert "Nothing is hidden" in recall("restore", "--all", "--write").stdout


def test_restoring_everywhere_goes_on_past_one_that_fails(save, prune, home):
    broken, gone, good = save("claude"), save("codex"), save("pi")
    for path in (broken, gone, good):
        prune(path)
    broken.write_bytes(b"\0\1 no session")
    gone.unlink()
    states = {one.path: one.state for one in restore_every_session(home, write=True)}
    assert states == {broken: "failed", gone: "missing", good: "written"}


def test_an_unreadable_database_stops_clean_but_no_other_restore(save, prune, home, scratch_home):
    prune(path := save())
    database = save(at=scratch_home / ".local/share/opencode/opencode.db", content=b"rot" * 999)
    with pytest.raises(RecallError, match="may need blobs"):
        cleanup.clean(home, remove=True)
    states = {one.path: one.state for one in restore_every_session(home, write=True)}
    assert states == {path: "written", database: "failed"}


def test_restoring_everywhere_finds_a_projects_own_store(save, prune, home, tmp_path):
    original = BY_NAME["pi"].content().replace(CWD.encode(), bytes(tmp_path))
    prune(path := save(content=original))
    save(at=tmp_path / ".recall/settings.jsonc", content=b'{"store": ".recall"}')
    home.blobs.rename(tmp_path / ".recall/blobs")
    assert not inspection.verify(home).faults
    list(restore_every_session(home, write=True))
    assert path.read_bytes() == original


def test_restoring_everywhere_needs_no_plan(save, prune, home, scratch_home):
    path = save(at=scratch_home / ".pi/agent/sessions/--p--/0_a.jsonl")
    prune(path)
    shutil.rmtree(home.plans)
    list(restore_every_session(home, write=True))
    assert path.read_bytes() == BY_NAME["pi"].content()
