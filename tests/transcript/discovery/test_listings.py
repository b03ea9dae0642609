import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from recall_tui import RecallError, hosts, open_session
from recall_tui.session.files import subagent_transcript
from recall_tui.transcript.discovery import listings, lookup
from recall_tui.transcript.discovery.listings import find_sessions, locate, matching
from tests.support.builders import CWD, STORY, Ask, Step
from tests.support.shapes import BY_NAME

IDS = {
    host: f"{digit * 8}-0000-4000-8000-000000000000"
    for host, digit in {"claude": "a", "pi": "b", "codex": "c", "dsh": "d"}.items()
}
PLACES = {
    "claude": ".claude/projects/-srv-bakery/{}.jsonl",
    "pi": ".pi/agent/sessions/--srv-bakery--/2026-06-01T08-00-00-000Z_{}.jsonl",
    "codex": ".codex/sessions/2026/06/01/rollout-2026-06-01T08-00-00-{}.jsonl",
    "dsh": ".dsh/sessions/--srv-bakery--/session-{}/session.jsonl.zstd",
}
ASKED = STORY[0].text
every_host = pytest.mark.parametrize("host", PLACES)


@pytest.fixture
def put(save, scratch_home):
    def put(host, content=None, id=None, modified=0):
        path = save(host, scratch_home / PLACES[host].format(id or IDS[host]), content)
        os.utime(path, (modified, modified))
        return path

    return put


@pytest.fixture
def opencode(scratch_home):
    (folder := scratch_home / ".local/share/opencode").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "opencode.db")) as store, store:
        store.execute("CREATE TABLE session (id, title, directory, time_updated, parent_id)")
        rows = [
            ("ses_bakery1", "Burnt loaves", CWD, 5000, None),
            ("ses_child", "Ovens", CWD, 6000, "ses_bakery1"),
        ]
        store.executemany("INSERT INTO session VALUES (?, ?, ?, ?, ?)", rows)


def titles():
    return [listing.title for listing in find_sessions()]


def test_every_hosts_sessions_are_listed_newest_first(put, opencode, recall):
    paths = [put(host, modified=at) for at, host in enumerate(PLACES)]
    listed = json.loads(recall("sessions", "--json").stdout)["sessions"]
    assert [one["host"] for one in listed] == ["opencode", "dsh", "codex", "pi", "claude"]
    assert [one["title"] for one in listed] == ["Burnt loaves", *[ASKED] * 4]
    assert [one["size"] for one in listed[:0:-1]] == [path.stat().st_size for path in paths]
    assert {one["cwd"] for one in listed} == {CWD}
    assert recall("sessions").stdout.count(ASKED) == 4


def test_this_folders_sessions_come_first_and_one_of_them_is_latest(put, tmp_path, monkeypatch):
    mine = put("pi", BY_NAME["pi"].content().replace(CWD.encode(), bytes(tmp_path)), modified=1)
    newest = put("claude", modified=2)
    assert locate("latest") == newest
    monkeypatch.chdir(tmp_path)
    assert [(one.path, one.here) for one in find_sessions()] == [(mine, True), (newest, False)]
    assert open_session("latest").path == mine


@every_host
def test_a_pruned_session_keeps_its_title(host, put, prune):
    prune(put(host))
    assert titles() == [ASKED]


def test_a_pruned_session_whose_blobs_are_lost_is_titled_by_its_summary(put, prune, home):
    prune(put("claude"))
    shutil.rmtree(home.root)
    assert titles() == ["Tried the ovens."]


@pytest.mark.parametrize(
    ("host", "naming"),
    [("claude", {"type": "custom-title", "customTitle": "Rye", "sessionId": "s"}),
     ("claude", {"type": "ai-title", "aiTitle": "Rye", "sessionId": "s"}),
     ("pi", {"type": "session_info", "name": "Rye", "id": "n", "timestamp": "t"})],
)  # fmt: skip
def test_the_latest_name_wins_even_in_a_file_too_long_to_read(host, naming, put):
    line = json.dumps(naming).encode() + b"\n"
    path = put(host, BY_NAME[host].content() + line.replace(b"Rye", b"Old"))
    os.truncate(path, 50 << 30)  # sparse, and far too long to read
    with path.open("ab") as file:
        file.write(b"\n" + line + b'{"type": "torn')
    assert titles() == ["Rye"]
    path.unlink()


def test_a_codex_subagent_is_told_by_its_header(put):
    header, *rest = BY_NAME["codex"].records()
    header["payload"] |= {
        "source": {"subagent": "review"},
        "base_instructions": {"text": "x" * 30_000},
    }
    put("codex", "\n".join(json.dumps(r, separators=(",", ":")) for r in (header, *rest)).encode())
    assert titles() == []
    assert [(one.title, one.cwd) for one in find_sessions(subagents=True)] == [(ASKED, CWD)]


def test_codex_keeps_its_names_in_an_index(put, scratch_home):
    put("codex")
    named = json.dumps({"id": IDS["codex"], "thread_name": "Rye"})
    (scratch_home / ".codex/session_index.jsonl").write_text(f"junk\n{named}\n")
    assert titles() == ["Rye"]


@pytest.mark.parametrize("host", ["claude", "pi", "codex"])
def test_a_byte_order_mark_crlf_and_blank_lines_change_nothing(host, put):
    put(host, b"\xef\xbb\xbf" + BY_NAME[host].content().replace(b"\n", b"\r\n\r\n"))
    assert [(one.title, one.cwd) for one in find_sessions()] == [(ASKED, CWD)]


def test_a_prompt_is_found_behind_a_pasted_image(put):
    image = {"type": "image", "source": {"type": "base64", "data": "A" * 900_000}}
    records = BY_NAME["claude"].records()
    records[0]["message"]["content"] = [image, {"type": "text", "text": "What is this?"}]
    put("claude", BY_NAME["claude"].plain(records))
    assert titles() == ["What is this?"]


def test_a_title_is_one_short_line_with_no_escapes(put):
    put("claude", BY_NAME["claude"].content([Ask("\x1b]0;x\x07two\nlines " + "long " * 99_999)]))
    (title,) = titles()
    assert title.startswith("two lines long") and len(title) <= 160


@every_host
@pytest.mark.parametrize(
    "junk", [b"\n", b"\xff\0" * 99, b"[1]\n", b'{"a":' * 2000 + b"1" + b"}" * 2000]
)
def test_a_file_that_is_no_session_is_passed_over(host, junk, put):
    put(host, junk, id="junk")
    put(host)
    assert titles() == [ASKED]


def test_a_hosts_own_variable_moves_its_sessions(put, scratch_home, monkeypatch):
    for host, variable, folder in [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude"), ("codex", "CODEX_HOME", ".codex"),
        ("pi", "PI_CODING_AGENT_DIR", ".pi/agent"), ("dsh", "DSH_HOME", ".dsh"),
    ]:  # fmt: skip
        put(host)
        monkeypatch.setenv(variable, str((scratch_home / folder).rename(scratch_home / host)))
    assert titles() == [ASKED] * 4


@every_host
def test_an_id_or_its_prefix_opens_the_session(host, put):
    path = put(host)
    (listing,) = find_sessions()
    assert (
        open_session(listing.id).path
        == open_session(listing.id.removeprefix("session-")[:3]).path
        == path
    )
    assert lookup.by_id(listing.id, hosts.named(host)) == path
    assert lookup.by_id(listing.short_id, hosts.named(host)) is None


def test_short_ids_differ_and_an_ambiguous_prefix_is_refused(put):
    paths = {
        put("codex", id=IDS["codex"][:-9] + end) for end in ("100000000", "110000000", "200000000")
    }
    assert {locate(one.short_id) for one in find_sessions()} == paths
    with pytest.raises(RecallError, match="3 sessions"):
        locate("cccc")


def test_an_opencode_prefix_gives_the_whole_id(opencode):
    assert locate("ses_ba").name == "ses_bakery1"


@pytest.mark.parametrize("text", ["latest", "nothing", "no/such.jsonl", "", "*"])
def test_an_unknown_session_is_refused(text):
    with pytest.raises(RecallError, match="session"):
        locate(text)


def test_the_filter_takes_words_in_any_order_and_forgives_a_typo(put):
    put("pi", BY_NAME["pi"].content([Ask("Fix the login timeout")]))
    put("claude", BY_NAME["claude"].content([Ask("翻译菜谱 and the checkout")]))
    found = {
        "timeout LOGIN": ["pi"],
        "timout": ["pi"],
        "lgn tmt": ["pi"],
        "菜谱": ["claude"],
        "aaaa": ["claude"],
        "bakery claude": ["claude"],
        "zebra": [],
    }
    assert {
        query: [one.host for one in matching(find_sessions(), query)] for query in found
    } == found


def test_ages_and_sizes_are_short():
    assert [listings.age(0, now) for now in (-5, 59, 60, 7200, 3e6, 4e7)] == [
        "now",
        "now",
        "1m",
        "2h",
        "1mo",
        "1y",
    ]
    assert list(map(listings.file_size, (None, 12, 1234, 999_999))) == [
        "",
        "12 B",
        "1.2 kB",
        "1.0 MB",
    ]


@pytest.mark.parametrize("result", ["agentId: a2 (finished)", None], ids=["by id", "by prompt"])
def test_a_subagents_transcript_opens_from_its_call(result, put, save):
    story = [Ask("Delegate."), Step("Starting one.", "call_1", "Check oven 2", result)]
    content = BY_NAME["claude"].content(story).replace(b'"command"', b'"prompt"')
    path = put("claude", content.replace(b'"Bash"', b'"Task"').replace(b'"bash"', b'"Task"'))
    for number in (1, 2, 3):
        file = path.with_suffix("") / f"subagents/agent-a{number}.jsonl"
        save(at=file, content=BY_NAME["claude"].content([Ask(f"Check oven {number}")]))
    session = open_session(path)
    transcript = subagent_transcript(session, session.history.calls["call_1"][0])
    assert open_session(transcript).title == "Check oven 2"
    assert titles() == ["Delegate."]
    assert len(find_sessions(subagents=True)) == 4


def test_every_real_subagent_is_found(shared):
    (path,) = (shared / "corpus/claude").glob("ef958aa1*.jsonl")
    session = open_session(path)
    found = {subagent_transcript(session, calls[0]) for calls in session.history.calls.values()}
    assert found - {None} == set(map(Path.resolve, path.with_suffix("").glob("subagents/*")))
