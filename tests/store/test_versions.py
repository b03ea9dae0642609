"""What each released version stored has to open for ever. Mend the code, never `versions/`."""

import hashlib
import json
import shutil
import zipfile
from pathlib import Path

import pytest

from recall_tui import open_session
from recall_tui.maintenance import bundles, inspection
from recall_tui.maintenance.redaction.redaction import Redaction
from recall_tui.store.blobs import Blobs
from recall_tui.transcript import blob_format
from tests.support.builders import NEEDLE

FROZEN = Path(__file__).with_name("versions")
VERSIONS = sorted(FROZEN.glob("[0-9]*"))
every_session = pytest.mark.parametrize(
    "frozen", sorted(FROZEN.glob("*/sessions/*")), ids=lambda path: f"{path.parts[-3]}-{path.name}"
)


def expected(version, name):
    return json.loads((version / "expected.json").read_text())[name]


def digest(content):
    return hashlib.sha256(content).hexdigest()


@pytest.fixture
def path(frozen, home, tmp_path):
    shutil.copytree(frozen.parents[1] / "store", home.root)
    return Path(shutil.copy(frozen, tmp_path))


@every_session
def test_a_pruned_session_restores_from_its_blobs_alone(frozen, path, restored, home):
    session = open_session(path)
    assert [block.op.tier for block in session.view.all_blocks()] == [2, 1]
    assert len(session.view.hidden) == 2 and not session.staged() and not session.problems()
    assert NEEDLE in session.show("b2")
    assert digest(restored(path)) == expected(frozen.parents[1], path.name)["original"]
    assert not inspection.verify(home).faults


@every_session
def test_a_plan_is_found_and_can_be_undone_to_its_start(frozen, path, home):
    known = expected(frozen.parents[1], path.name)
    # A plan is named after its session's place, which differs in each run.
    name = digest(bytes(path.resolve()) + b"\0" + known["first_key"].encode())[:20]
    plan = frozen.parents[1] / "plans" / f"{path.name}.plan"
    shutil.copy(plan, home.prepare(home.plans) / f"{name}.jsonl")
    session = open_session(path)
    assert [one.action for one in session.staged()] == ["discard"]
    assert session.status().pins == tuple(known.get("pins", ["src/**"]))
    assert all(session.undo().targets for _ in range(known["steps"]))
    session.write(force=True)
    assert digest(path.read_bytes()) == known["original"]


@pytest.mark.parametrize("version", VERSIONS, ids=lambda path: path.name)
def test_a_bundle_imports(version, home, restored):
    arrived = bundles.unbundle(home, version / "bundle.zip").path
    assert digest(restored(arrived)) == expected(version, arrived.name)["original"]


def test_a_blob_of_a_host_that_is_added_later_asks_for_an_upgrade(home, recall):
    header = blob_format.BlobHeader("part", "newhost", {"part": 0})
    with Blobs(home).batch() as batch:
        blob = blob_format.store(batch, header, [(b"", b"{}")])
    assert "no host 'newhost'; upgrade recall-tui" in recall("show", blob, expect=1).stderr


def blob_versions(home):
    contents = (Blobs(home).get(file.stem) for file in home.blob_files())
    return {json.loads(content.partition(b"\n")[0])["version"] for content in contents}


@every_session
@pytest.mark.parametrize(
    "change",
    [lambda s: s.restore("m1", lines="1", note="Look."), lambda s: s.pin("rule:Be brief.")],
    ids=["excerpt", "rule"],
)
def test_what_version_2_would_misread_is_stored_as_3(frozen, path, home, restored, change):
    known = blob_versions(home)
    with open_session(path) as session:
        change(session)
        session.write(force=True)
    assert 3 in blob_versions(home) and 1 in known
    (plan,) = home.plans.glob("*.jsonl")
    assert json.loads(plan.read_text().partition("\n")[0])["version"] == 3
    assert digest(restored(path)) == expected(frozen.parents[1], path.name)["original"]


def test_a_redacted_blob_raises_the_version_of_its_store_and_bundle(save, prune, home, tmp_path):
    path = save()
    prune(path)
    old = path.read_bytes()
    assert home.version() == 1
    with open_session(path) as session, Redaction(session, [NEEDLE]) as redaction:
        redaction.apply()
    assert home.version() == 2
    path.write_bytes(old)  # a backup, whose pointers lead to the redacted blobs
    bundles.bundle(open_session(path), tmp_path / "bundle.zip")
    with zipfile.ZipFile(tmp_path / "bundle.zip") as bundle:
        assert json.loads(bundle.read("bundle.json"))["version"] == 2
    assert bundles.unbundle(home, tmp_path / "bundle.zip").path.exists()
