"""`redact` destroys the texts and the later reasoning everywhere, and nothing else."""

import base64
import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from uuid import UUID

import pytest
import zstandard

from recall_tui import RecallError, open_session
from recall_tui.maintenance import bundles, cleanup, inspection
from recall_tui.maintenance.redaction.erasure import SecretTexts
from recall_tui.maintenance.redaction.redaction import Redaction
from recall_tui.session.search import Searcher
from recall_tui.session.state import SessionState
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import Settings
from recall_tui.transcript.discovery.liveness import Owner
from tests.support import builders, steps
from tests.support.leaks import EARLIER, KEY, LATER, PASSWORD, STORY, files_with
from tests.support.mishaps import kill, suffer
from tests.support.shapes import BY_NAME, SHAPES

TEXTS = (KEY, PASSWORD)
GONE = (*TEXTS, KEY[4:], LATER)


@pytest.fixture
def leak(scratch_home):
    def save(shape="claude", place="work/session", records=None):
        shape = BY_NAME[shape]
        path = scratch_home / f"{place}{shape.file.suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(shape.file.pack(shape.plain(records or shape.records(STORY))))
        return path

    return save


def redact(path, texts=TEXTS):
    with open_session(path) as session, Redaction(session, texts) as redaction:
        return redaction.survey, redaction.apply()


def prune(path):
    with steps.steering(path) as session:
        session.discard("call_4", force=True)
        session.extract("call_5", note=f"Baked, with {PASSWORD}.", force=True)
    steps.compress(path, "Oven one first", "oven 3 tray", f"Logged in with {PASSWORD}.")


def hidden_rows(path):
    """What is hidden, by message. A part's number goes down when thinking before it goes."""
    hidden = (row for row in open_session(path).timeline() if row.state != "visible" or row.range)
    return [(row.id.partition(".")[0], row.range) for row in hidden]


def without_secrets(path):
    """All that is said apart from reasoning, by message, less the lines that have a secret."""
    session = open_session(path)
    passages = session.bodies.passages(session.history.messages)
    lines = (
        (p.id.partition(".")[0], line)
        for p in passages
        if p.kind != "thinking"
        for line in p.text.split("\n")
    )
    marks = (KEY, "dough", "[REDACTED]", "(reasoning removed)")
    return [(id, line) for id, line in lines if not any(mark in line for mark in marks)]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
@pytest.mark.parametrize("pruned", [False, True])
def test_no_byte_is_left_and_all_else_restores(shape, pruned, leak, scratch_home, home):
    path = leak(shape.name)
    said, had_reasoning = without_secrets(path), files_with([EARLIER], scratch_home)
    if pruned:
        prune(path)
    with open_session(path) as session:
        session.search("loaves", layers=["literal", "fuzzy"])
        session.pin(steps.holding(session, "Fix it").id)
        LiveState(session.path).save_notes({"k": f"Remember {KEY}"})
    before = hidden_rows(path)

    _, left = redact(path)

    assert left == []
    assert files_with(GONE, scratch_home) == []
    assert hidden_rows(path) == before
    assert ("Logged in with [REDACTED]" in shape.sent(path)) == pruned
    with open_session(path) as session:
        assert not session.problems() and not session.staged() and session.status().pins
        assert session.search("calibrate", layers=["literal"]).hits
        while session.undo().targets:
            session.write(force=True)
    steps.restore_all(path)
    assert without_secrets(path) == said and shape.sent(path)
    assert (path in files_with([EARLIER], scratch_home)) == bool(had_reasoning)
    assert files_with(GONE, scratch_home) == []
    assert not inspection.verify(home).faults


def test_what_was_staged_stays_staged_and_other_lines_keep_their_bytes(leak):
    path = leak("pi")
    old = path.read_bytes().splitlines()
    open_session(path).discard("call_4", force=True)
    redact(path)
    assert [one.action for one in open_session(path).staged()] == ["discard"]
    untouched = [line for line in old if not any(w in line for w in (b"ghp", b"dough"))]
    assert [line for line in path.read_bytes().splitlines() if line in old] == untouched


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_at_any_step_leaves_a_usable_session_and_a_second_run_finishes(
    leak, scratch_home, tmp_path, home
):
    path = leak("codex")
    said = without_secrets(path)
    prune(path)
    before = hidden_rows(path)
    shutil.copytree(scratch_home, tmp_path / "saved")
    for step in count():
        ending = suffer(lambda: redact(path), kill, step)
        if ending == "untouched":
            break
        assert ending == "killed", step
        assert BY_NAME["codex"].sent(path) and without_secrets(path) == said, step
        assert redact(path)[1] == [], step
        assert files_with(GONE, scratch_home) == [], step
        assert hidden_rows(path) == before and not open_session(path).staged(), step
        assert not list(home.plans.glob("*.redacting")), step
        shutil.rmtree(scratch_home)
        shutil.copytree(tmp_path / "saved", scratch_home)
    assert step > 20


def test_a_live_session_is_refused(leak, monkeypatch):
    path = leak()
    old = path.read_bytes()
    monkeypatch.setattr(SessionState, "owner", lambda _: Owner("claude is running on it"))
    with pytest.raises(RecallError, match="is live"):
        redact(path)
    assert path.read_bytes() == old


@pytest.mark.parametrize("text", ["", "abc", "assistant", "parentUuid", "call_2", "[REDACTED]"])
def test_a_text_that_would_break_the_file_is_refused(text, leak):
    path = leak()
    old = path.read_bytes()
    with pytest.raises(RecallError):
        redact(path, [text])
    assert path.read_bytes() == old


def test_forks_that_share_blobs_are_redacted_too_and_other_sessions_are_named(leak, scratch_home):
    path = leak(place=".claude/projects/p/one")
    said, other = without_secrets(path), leak("pi", ".pi/agent/sessions/p/other")
    prune(path)
    prune(other)
    fork = path.with_name("fork.jsonl")
    shutil.copy(path, fork)
    copy = open_session(path).write(scratch_home / "copy.jsonl").path

    survey, left = redact(path)

    assert {p.path for p in survey.places if p.kind == "fork or copy"} == {fork, copy}
    assert [p.path for p in left if p.kind == "another session"] == [other]
    assert set(files_with(TEXTS, scratch_home)) <= {place.path for place in left}
    assert KEY.encode() in steps.restore_all(other)
    for one in (path, fork, copy):
        assert KEY.encode() not in steps.restore_all(one) and without_secrets(one) == said
    redact(other)
    assert files_with(GONE, scratch_home) == []


def test_claude_codes_duplicates_spills_subagents_and_history(leak, scratch_home):
    records = BY_NAME["claude"].records(STORY)
    records[4]["toolUseResult"] = {"stdout": KEY}
    reply, call = records[5], records[5]["message"]["content"]
    thinking = {**reply, "uuid": "thought", "message": {**reply["message"], "content": call[:1]}}
    rest = {**reply, "parentUuid": "thought", "message": {**reply["message"], "content": call[1:]}}
    request = {"type": "api-request-blob", "sessionId": "s", "message": {"content": call}}
    path = leak(
        place=".claude/projects/p/one",
        records=[*records[:5], thinking, rest, *records[6:], request],
    )
    leak(place=".claude/projects/p/one/subagents/agent-1")
    for name in ("projects/p/one/tool-results/a.txt", "history.jsonl", "settings.json"):
        (file := scratch_home / ".claude" / name).parent.mkdir(exist_ok=True)
        file.write_text(json.dumps({"text": KEY}))
    with steps.steering(path) as session:
        session.compress("m6..m9", summary="Logged in.", force=True)
    before, said = hidden_rows(path), without_secrets(path)

    _, left = redact(path)

    assert files_with(GONE, scratch_home) == [place.path for place in left] == [file]
    assert (hidden_rows(path), without_secrets(path)) == (before, said)
    assert not open_session(path).problems()


@pytest.mark.parametrize("compressed", [False, True])
def test_codexs_events_offsets_compactions_and_databases(compressed, leak, scratch_home):
    def event(kind, **payload):
        return {"timestamp": builders.stamp(99), "type": kind, "payload": payload}

    user = {"type": "message", "role": "user", "content": [builders.text(KEY, "input_text")]}
    sealed = {"type": "compaction", "encrypted_content": "c2VhbGVk"}
    records = [
        *BY_NAME["codex"].records(STORY),
        event("event_msg", type="user_message", message=KEY),
        event("event_msg", type="agent_reasoning", text=LATER),
        event(
            "event_msg", type="item_completed", item={"type": "Reasoning", "summary_text": [LATER]}
        ),
        event("compacted", message="", replacement_history=[user, sealed]),
    ]
    records = [record | {"ordinal": at} for at, record in enumerate(records)]
    path = leak("codex", ".codex/sessions/2026/06/01/rollout", records)
    sizes = list(map(len, path.read_bytes().splitlines()))
    if compressed:
        path.write_bytes(zstandard.compress(path.read_bytes()))
    with closing(sqlite3.connect(scratch_home / ".codex/state.sqlite")) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE items (thread, item)")
        own = records[0]["payload"]["id"]
        items = [(own, json.dumps([text])) for text in (KEY, LATER, "kept")] + [
            ("deleted", KEY * 900)
        ]
        database.executemany("INSERT INTO items VALUES (?, ?)", items)
        database.execute("DELETE FROM items WHERE thread = 'deleted'")

    _, left = redact(path)

    assert files_with(GONE, scratch_home) == []
    assert files_with(["kept"], scratch_home / ".codex")
    assert ["encrypted compaction" in place.detail for place in left] == [True]
    plain = zstandard.decompress(path.read_bytes()) if compressed else path.read_bytes()
    assert list(map(len, plain.splitlines())) == sizes


def test_a_secret_that_dsh_streamed_in_pieces_goes_too(leak):
    records = BY_NAME["dsh"].records(STORY)
    pieces = {
        "turn": 1,
        "step": 1,
        "index": 0,
        "dt": [1, 1],
        "texts": [KEY[:15], KEY[15:30], KEY[30:]],
    }
    thoughts = pieces | {"texts": LATER.partition("and")}
    for at, (kind, data) in enumerate((("text-chunks", pieces), ("reasoning-chunks", thoughts))):
        records.append(
            {"type": kind, "seq0": records[-1 - at]["seq"] + 1 + 3 * at, "time0": 0, "data": data}
        )
    path = leak("dsh", records=records)
    redact(path)
    assert files_with([KEY[:15], KEY[15:30], KEY[30:], "shall remember"], path.parent) == []


def test_the_command_previews_and_takes_no_text_as_an_argument(leak, recall, scratch_home):
    path = leak()
    old = path.read_bytes()
    assert KEY not in recall("redact", path, KEY, expect=2).stderr
    preview = recall("redact", path, input=f"{KEY}\r\n\n{PASSWORD}\n").stdout
    assert path.read_bytes() == old and "m5, m6, m9" in preview and KEY not in preview
    done = recall("redact", path, "--yes", input=f"{KEY}\n{PASSWORD}").stdout
    assert "Rotate" in done and files_with(GONE, scratch_home) == []


def test_clean_removes_the_index_of_a_deleted_session_and_no_other(leak, home):
    gone, staying = leak(), leak("pi", "elsewhere/session", BY_NAME["pi"].records())
    for path in (gone, staying):
        open_session(path).search("loaves", layers=["literal"])
    gone.unlink()
    assert files_with([word := KEY[4:].lower()], home.root)
    cleanup.clean(home, remove=True)
    assert files_with([word], home.root) == [] and files_with(["loaves"], home.root)


@pytest.mark.parametrize("how", ["redact", "clean"])
def test_the_index_of_all_sessions_forgets_too(leak, home, how):
    path = leak("claude", ".claude/projects/work/session")
    Searcher(Settings(semantic=False)).build(every=True)
    assert files_with([KEY[4:].lower()], home.root)
    assert cleanup.clean(home).caches == ()
    if how == "redact":
        redact(path)
    else:
        path.unlink()
        cleanup.clean(home, remove=True)
    assert files_with([KEY[4:], KEY[4:].lower()], home.root) == []


def test_redact_keeps_the_index_of_the_sessions_that_never_had_the_secret(leak, home):
    path, once = (leak("claude", f".claude/projects/work/{name}") for name in ("session", "once"))
    clean = leak("pi", ".pi/agent/sessions/work/1_clean", BY_NAME["pi"].records())
    searcher = Searcher(Settings(semantic=False))
    searcher.build(every=True)
    once.write_bytes(once.read_bytes().replace(KEY[4:].encode(), b"changed"))
    searcher.build(every=True)  # the words of its old text stay in the index
    found = [hit.id for hit in searcher.search("the", limit=99).hits if hit.session == str(clean)]
    with closing(index.Index(home.cache)) as late:
        redact(path)
        late.keep("listing", {str(path): index.Entry(index.Basis(), KEY.encode())})
    assert files_with([KEY[4:], KEY[4:].lower()], home.root) == []
    with closing(index.Index(home.cache)) as kept:
        assert str(path) not in kept.sessions()
        assert (
            list(kept.bases("search")) == [str(clean)] and kept.bases("search")[str(clean)].holds()
        )
        assert kept.run("PRAGMA journal_mode").fetchone() == ("wal",)
        kept.run("CREATE VIRTUAL TABLE temp.terms USING fts5vocab (main, postings, row)")
        terms = {term for (term,) in kept.run("SELECT term FROM terms")}
        assert terms == set(kept.vocabulary(kept.session_id(str(clean))).decode().split())
    hits = searcher.search("the", limit=99).hits
    assert found and {hit.id for hit in hits if hit.session == str(clean)} == set(found)
    assert searcher.search("REDACTED").hits


def test_a_fork_that_reads_its_parents_file_loses_its_reasoning(leak, scratch_home):
    path = leak("codex", ".codex/sessions/2026/06/01/rollout-t-" + str(UUID(int=0)))
    records = BY_NAME["codex"].records([STORY[0], STORY[4]])
    base = {"thread_id": str(UUID(int=0)), "end_byte_offset": path.stat().st_size}
    records[0]["payload"] |= {"id": str(UUID(int=1)), "history_base": base}
    fork = leak("codex", ".codex/sessions/2026/06/01/rollout-t-" + str(UUID(int=1)), records)
    assert fork in files_with([LATER], scratch_home)
    assert fork in [place.path for place in redact(path)[0].places]
    assert files_with(GONE, scratch_home) == []


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.name)
def test_a_backup_still_restores_all_but_the_texts(shape, leak, tmp_path, home):
    path = leak(shape.name)
    said = without_secrets(path)
    with steps.steering(path) as session:
        session.discard("call_3", inputs=True, force=True)
    prune(path)
    backup = Path(shutil.copy(path, tmp_path))

    redact(path)
    cleanup.clean(home, remove=True)

    assert files_with(GONE, home.root) == []
    assert b"[RCL:" not in steps.restore_all(backup)
    assert without_secrets(backup) == said and shape.sent(backup)
    assert not open_session(backup).problems()


def test_a_moved_session_is_named_and_can_be_bundled(leak, tmp_path, home, monkeypatch):
    path, other = leak(), leak("pi", "elsewhere/other")
    said = without_secrets(other)
    prune(other)
    moved = other.rename(tmp_path / other.name)

    assert [(one.kind, one.path) for one in redact(path)[1]] == [("missing session", other)]

    packed = bundles.bundle(open_session(moved), tmp_path / "b.zip").path
    monkeypatch.setenv("RECALL_HOME", str(tmp_path / "other"))
    arrived = bundles.unbundle(Home.locate(), packed).path
    assert b"[RCL:" not in steps.restore_all(arrived) and without_secrets(arrived) == said


def test_two_at_once_both_finish(leak, scratch_home):
    prune(path := leak())
    said, before = without_secrets(path), hidden_rows(path)
    first, second = (Redaction(open_session(path), [text]) for text in TEXTS)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(Redaction.apply, (first, second))) == [[], []]
    assert files_with(GONE, scratch_home) == []
    assert (without_secrets(path), hidden_rows(path)) == (said, before)


def test_what_a_summary_kept_of_a_text_goes_too(leak, scratch_home):
    with steps.steering(path := leak()) as session:
        session.extract("call_4", note='Set with sour"dough… today.', force=True)
    redact(path)
    assert files_with(['sour"dough'], scratch_home) == []


def test_a_number_goes_and_a_big_one_beside_it_stays_exact(leak):
    records = BY_NAME["claude"].records(STORY)
    records[5]["message"]["content"][-1]["input"] |= {"pin": 73914682, "wei": 10**30 + 1}
    path = leak(records=records)
    redact(path, ["73914682"])
    inputs = json.loads(path.read_text().splitlines()[5])["message"]["content"][-1]["input"]
    assert (inputs["pin"], inputs["wei"]) == (None, 10**30 + 1)


@pytest.mark.parametrize("margin", ["", "    12→", "12\t"])
def test_a_keys_short_last_line_goes_only_where_it_ends_the_key(margin, leak):
    lines = ["MIIEvQIBADANBgkqhkiG9w0B" * 3, "Zq4="]
    printed = "".join(f"{margin}{line}\n" for line in lines)
    story = [builders.Ask(printed), builders.Step("Zq4= is short.")]
    path = leak(records=BY_NAME["claude"].records(story))
    redact(path, lines)
    assert path.read_text().count("Zq4=") == 1 and "MIIE" not in path.read_text()


def test_a_key_that_colours_split_goes(leak):
    story = [builders.Ask(f"\x1b[31m{KEY[:4]}\x1b[m\x1b[K{KEY[4:]}"), builders.Step("Seen.")]
    path = leak(records=BY_NAME["claude"].records(story))
    redact(path, [KEY])
    assert KEY[4:] not in path.read_text()


@pytest.mark.parametrize("command", [["secrets"], ["redact", "--yes"]])
def test_there_is_no_all_clear_without_the_blobs(command, leak, home, recall):
    path = leak(records=BY_NAME["claude"].records(STORY[:3]))
    with steps.steering(path) as session:
        session.discard("call_2", force=True)
    shutil.rmtree(home.root)
    done = recall(*command, path, input=KEY, expect=1)
    assert "not searched" in done.stdout and "none" not in done.stdout


@pytest.mark.parametrize("where", ["field", "subagent", "spill", "history"])
@pytest.mark.parametrize("named", [True, False])
def test_secrets_finds_what_no_message_shows(where, named, leak, scratch_home, recall):
    records = BY_NAME["claude"].records(STORY[:2])
    records[-1]["toolUseResult"] = {"stdout": f"one\n{KEY}" if where == "field" else ""}
    holder = path = leak(place=".claude/projects/p/one", records=records)
    if where == "subagent":
        holder = leak(place=".claude/projects/p/one/subagents/agent-1")
    elif where != "field":
        name = "history.jsonl" if where == "history" else "projects/p/one/tool-results/a.txt"
        (holder := scratch_home / ".claude" / name).parent.mkdir(parents=True, exist_ok=True)
        holder.write_text(KEY)
    printed = recall("secrets", *([path] if named else []), "--json").stdout
    (found,) = json.loads(printed)["secrets"]
    assert [place["path"] for place in found["places"]] == [str(holder)] and KEY not in printed


def test_a_text_is_found_with_every_letter_escaped():
    escaped = "".join(f"\\u{ord(letter):04X}" for letter in KEY).encode()
    assert SecretTexts([KEY]).erased(escaped).rstrip(b"*") == b"[REDACTED]"


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize("before", [b"", b"a", b"me", b"so that a line ends in it " * 6])
def test_a_text_in_base64_goes_and_the_rest_still_decodes(encode, before, leak):
    text, after = f"{KEY}>>>???~~~", b" and what follows it"
    printed = encode(before + text.encode() + after).decode()
    path = leak(records=BY_NAME["claude"].records([builders.Ask(printed), builders.Step("Seen.")]))
    redact(path, [text])
    left = base64.b64decode(open_session(path).show("m1"), altchars=b"-_")
    assert left.startswith(before) and left.endswith(after)
    assert not any(KEY[at : at + 3].encode() in left for at in range(len(KEY) - 2))


def test_texts_that_overlap_both_go():
    assert SecretTexts(["rye-loaf", "loaf-tin"]).erased(b"a rye-loaf-tin") == b"a " + b"*" * 12


def test_a_file_that_is_no_session_is_searched_as_it_is(leak, recall):
    path = leak(place=".claude/projects/p/one", records=BY_NAME["claude"].records(STORY[:2]))
    (torn := path.with_suffix("") / "subagents/agent-1.jsonl").parent.mkdir(parents=True)
    torn.write_text(f'{{"text": "{KEY} and')
    for named in ([path], []):
        assert torn.name in recall("secrets", *named).stdout
    assert torn.name in recall("redact", path, "--yes", input=KEY).stdout
    assert KEY not in torn.read_text()
