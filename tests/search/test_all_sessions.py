"""Searching and indexing every session, with none named."""

import json
from datetime import date

import pytest

from recall_tui.search import postings
from recall_tui.search.periods import Period
from recall_tui.session.search import Searcher, SessionFilter
from recall_tui.store.settings import Settings
from tests.support.hosts_in_miniature import Claude, Pi

WORDS_ONLY = Settings(semantic=False)


@pytest.fixture
def machine(scratch_home):
    pi, claude = scratch_home / ".pi/agent/sessions/app", scratch_home / ".claude/projects/app"
    pi.mkdir(parents=True)
    claude.mkdir(parents=True)
    old = Pi(pi / "1_old.jsonl").turn(ask="the walrus is far away")
    old.path.write_bytes(old.path.read_bytes().replace(b'"/app"', b'"/other"'))
    old.path.write_bytes(old.path.read_bytes().replace(b"2026-03-01", b"2020-05-17"))
    return old, Claude(claude / "new.jsonl").turn(ask="a walrus with its tusks")


def found(query, **options):
    return Searcher(WORDS_ONLY).search(query, **options)


def test_a_hit_names_its_session_by_an_id_that_show_takes(machine, recall):
    done = recall("search", "far", "away", "--scope=all")
    heading, hit = done.stdout.splitlines()
    _, id, about = heading.split(" ", 2)
    assert about == "the walrus is far away · pi · other:"
    assert hit.startswith("m1 user, visible, 2020-05-17: ")
    assert recall("show", id, "m1").stdout == "the walrus is far away\n"
    assert not done.stderr


def test_the_missing_layer_is_said_when_nothing_is_found(machine, recall):
    assert "recall-tui index --all" in recall("search", "giraffe", "--scope=all").stderr


@pytest.mark.parametrize(
    ("flags", "hosts"),
    [((), ["claude", "pi"]), (("--host=pi",), ["pi"]), (("--project=APP",), ["claude"]),
     (("--since=2020-05-18",), ["claude"]), (("--until=2020-05-17",), ["pi"])],
)  # fmt: skip
def test_sessions_are_filtered(machine, recall, flags, hosts):
    hits = json.loads(recall("search", "walrus", "--scope=all", "--json", *flags).stdout)["hits"]
    assert sorted(hit["host"] for hit in hits) == hosts
    assert all((hit["date"] == "2020-05-17") == (hit["host"] == "pi") for hit in hits)


@pytest.mark.parametrize(
    "words", [("search", "walrus"), ("search", "latest", "x", "--host=pi"), ("index",)]
)
def test_what_needs_a_scope_or_a_session_is_wrong_usage(recall, words):
    assert "SESSION" in recall(*words, expect=2).stderr


def test_dates_are_those_of_the_messages_in_a_session_that_spans_years(machine):
    machine[0].ask("the walrus is back")

    def dates(**ends):
        return sorted(
            hit.date for hit in found("walrus", sessions=SessionFilter(period=Period(**ends))).hits
        )

    assert dates() == ["2020-05-17", "2026-03-01", "2026-03-01"]
    assert dates(until=date(2021, 1, 1)) == ["2020-05-17"]
    assert dates(since=date(2021, 1, 1)) == ["2026-03-01", "2026-03-01"]
    assert dates(until=date(2019, 1, 1)) == []


@pytest.mark.parametrize("new_ids", [False, True])
def test_a_forks_copies_count_once(machine, new_ids):
    parent = machine[1]
    parent.fork(parent.path.with_name("fork.jsonl"), new_ids)
    parent.ask("longer tusks")
    snippets = sorted(hit.snippet for hit in found("tusks").hits)
    assert snippets == ["a walrus with its tusks", "longer tusks"]


def test_the_workspace_is_the_working_folder_and_files_filter_too(machine, tmp_path, monkeypatch):
    old = machine[0].path
    old.write_bytes(old.read_bytes().replace(b'"/other"', json.dumps(str(tmp_path)).encode()))
    monkeypatch.chdir(tmp_path)
    assert [hit.session for hit in found("walrus", scope="workspace").hits] == [str(old)]
    assert found("src", file="src/*.py").hits and not found("src", file="*.md").hits


def test_a_subagent_is_searched(machine):
    folder = machine[1].path.with_suffix("") / "subagents"
    folder.mkdir(parents=True)
    Claude(folder / "agent-a1.jsonl").turn(ask="count the narwhals")
    assert [source.subagent for source in found("narwhals").sources.values()] == [True]


def test_among_many_sessions_a_typo_is_still_found(machine, monkeypatch):
    monkeypatch.setattr(postings, "_FEW_SESSIONS", 1)
    assert len(found("TUSKS").hits) == 1
    machine[0].ask("tusks again")
    assert len(found("tusks").hits) == len(found("walrsu").hits) == 2


def test_indexing_goes_on_where_it_was_stopped(machine):
    def stop(_, done, __):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Searcher(WORDS_ONLY).build(stop, every=True)
    steps = []
    assert Searcher(WORDS_ONLY).build(lambda *step: steps.append(step), every=True).sessions == 2
    assert [step for step in steps if step[0] == "index"] == [("index", 0, 1)]


def test_index_all_says_why_a_layer_is_left_out(machine, recall):
    done = recall("index", "--all", "--json")
    assert json.loads(done.stdout) == {"sessions": 2, "layers": ["literal", "fuzzy"]}
    assert done.stderr.count("RECALL_OFFLINE") == 1


def test_index_all_adds_search_by_meaning(machine, model_folder):
    archive = Searcher(Settings(embedding_model=str(model_folder)))
    assert "semantic" not in archive.search("sea mammal").layers
    assert archive.build(every=True).semantic
    assert "walrus" in archive.search("arctic mammal", layers=["semantic"]).hits[0].snippet
