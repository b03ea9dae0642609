"""Sessions that have several files, or a compressed one."""

import json
import shutil

import pytest
import zstandard

from recall_tui import open_session
from recall_tui.maintenance.cleanup import clean
from recall_tui.session.files import subagent_transcript
from recall_tui.transcript.discovery.listings import find_sessions
from tests.support import gemini_shapes
from tests.support.builders import CWD, STORY, Ask, Step, log
from tests.support.shapes import BY_NAME

ASKED = STORY[0].text
THREAD, FIRST, SECOND = (f"0199000{n}-0000-7000-8000-000000000000" for n in (1, 2, 3))
ROLLOUT = f".codex/sessions/2026/06/01/rollout-2026-06-01T08-00-00-{THREAD}"
CHATS = ".gemini/tmp/bakery/chats"
CHAT = gemini_shapes.HEADER["sessionId"]


def listed(**options):
    return [(one.id, one.title, one.cwd, one.path) for one in find_sessions(**options)]


def test_a_reverted_thread_is_its_newest_rollout(save, scratch_home):
    ends = (f"_{SECOND}", f"_{FIRST}", "")
    newest, *_ = (save("codex", scratch_home / f"{ROLLOUT}{end}.jsonl") for end in ends)
    assert listed() == [(THREAD, ASKED, CWD, newest)]
    session = open_session(THREAD[:8])
    assert (session.path, session.resume_command()) == (newest, f"codex resume {THREAD}")


def test_cleaning_keeps_the_blobs_of_a_rollout_from_before_a_revert(
    save, prune, restored, scratch_home, home
):
    older = save("codex", scratch_home / f"{ROLLOUT}.jsonl")
    prune(older)
    save("codex", scratch_home / f"{ROLLOUT}_{FIRST}.jsonl")
    shutil.rmtree(home.plans)
    clean(home, remove=True)
    assert restored(older) == BY_NAME["codex"].content()


@pytest.fixture
def compressed(save, scratch_home):
    """Packed unlike the product would, so that a file which it packs again cannot pass."""
    packed = zstandard.ZstdCompressor(1, write_content_size=False).compress(
        BY_NAME["codex"].content()
    )
    return save(at=scratch_home / f"{ROLLOUT}.jsonl.zst", content=packed)


def test_a_compressed_rollout_is_found_pruned_and_restored_exactly(
    compressed, prune, restored, home
):
    original = compressed.read_bytes()
    assert open_session(THREAD).resume_command() == f"codex resume {THREAD}"
    prune(compressed)
    assert listed() == [(THREAD, ASKED, CWD, compressed)]
    plain = BY_NAME["dsh"].file.unpack(compressed.read_bytes())
    assert b"oven 5" not in plain and b"RCL:f" not in plain
    shutil.rmtree(home.plans)
    clean(home, remove=True)
    assert restored(compressed) == original


def test_a_compressed_rollout_keeps_its_records_if_its_own_blob_is_lost(
    compressed, prune, restored
):
    session = prune(compressed)
    session._state.blobs.path(compressed.read_bytes()[-13:-1].decode()).unlink()
    assert BY_NAME["dsh"].file.unpack(restored(compressed)) == BY_NAME["codex"].content()


def test_a_plain_rollout_outranks_its_compressed_twin(compressed, save):
    plain = save("codex", compressed.with_suffix(""))
    assert listed() == [(THREAD, ASKED, CWD, plain)]


@pytest.fixture
def chats(save, scratch_home):
    save(at=scratch_home / CHATS / "../.project_root", content=CWD.encode())
    return scratch_home / CHATS


@pytest.mark.parametrize("shape", ["gemini", "gemini-json"])
def test_a_gemini_session_is_listed_and_opened_by_its_id(shape, chats, save, prune):
    path = save(shape, chats / f"session-2026-06-01T08-00-{CHAT[:8]}{BY_NAME[shape].file.suffix}")
    prune(path)
    assert listed() == [(CHAT, ASKED, CWD, path)]
    session = open_session(CHAT)
    assert (session.path, session.history.about.cwd) == (path, CWD)
    assert session.show("call_5") == log(5)


def test_geminis_log_takes_the_place_of_the_json_file_and_can_name_it(chats, save):
    save("gemini-json", chats / "session-a.json")
    naming = json.dumps({"$set": {"summary": "Rye"}}).encode()
    path = save(at=chats / "session-a.jsonl", content=BY_NAME["gemini"].content() + naming)
    assert listed() == [(CHAT, "Rye", CWD, path)]
    assert open_session(path).title == "Rye"


def test_a_gemini_subagent_opens_from_its_call(chats, save):
    story = [Ask("Delegate."), Step("Starting one.", "call_1", "Check oven 2", "It is hot.")]
    content = BY_NAME["gemini"].content(story).replace(b'"command"', b'"prompt"')
    path = save(at=chats / "session-a.jsonl", content=content.replace(b'"bash"', b'"invoke_agent"'))
    content = BY_NAME["gemini"].content([Ask("Check oven 2")]).replace(CHAT.encode(), b"child")
    child = save(at=chats / CHAT / "child.jsonl", content=content)
    session = open_session(path)
    assert subagent_transcript(session, session.history.calls["call_1"][0]) == child
    assert (len(listed()), len(listed(subagents=True))) == (1, 2)
