"""Searching real session files, through the engine."""

import json
import resource
import shutil
import sys
import threading
from functools import partial

import psutil
import pytest
import tiktoken

from recall_tui import RecallError, open_session
from recall_tui.search.results import as_text
from recall_tui.session import state
from recall_tui.session.state import SessionState
from recall_tui.store.home import Home
from recall_tui.store.settings import Settings
from tests.support.hosts_in_miniature import Claude, Pi, log

FAILURE = log("build") + "\nfatal: ELOOP_4417 in linker\n" + log("more")


@pytest.fixture(params=[Pi, Claude])
def host(request, tmp_path):
    host = request.param(tmp_path / "session.jsonl").turns(2)
    return host.turn(ask="Why is the gearbox slow?", output=FAILURE).turns(4)


def states(session, query, **options):
    return [hit.state for hit in session.search(query, **options).hits]


def indexed_by(session, query):
    """The numbers of the messages that this search has to index."""
    numbers = []
    session.search(query, progress=lambda _, number, __: numbers.append(number))
    return numbers


def test_hidden_text_is_found_after_a_write_and_its_hit_restores_it(host):
    session = open_session(host.path)
    (hit,) = session.search("ELOOP_4417").hits
    assert (hit.hidden, hit.exact, hit.line, hit.role) == (False, True, 61, "tool")
    session.discard(hit.target)
    session.write()
    assert b"ELOOP_4417" not in host.path.read_bytes()

    shutil.rmtree(Home.locate().cache)
    session = open_session(host.path)
    (again,) = session.search("ELOOP_4417").hits
    assert (again.id, again.state) == (hit.id, "hidden")
    session.restore(again.target)
    assert states(session, "ELOOP_4417") == ["visible"]


def test_a_summary_is_found_only_while_its_block_exists(host):
    session = open_session(host.path)
    session.compress(f"m1..{session.search('ELOOP_4417').hits[0].id}", summary="Marzipan fixed.")
    assert [(h.id, h.state) for h in session.search("marzipan").hits] == [("b1", "visible")]
    assert [(h.block, h.state) for h in session.search("ELOOP_4417").hits] == [("b1", "hidden")]
    assert [hit.id for hit in session.search("fixed", role="block").hits] == ["b1"]
    session.undo()
    assert states(session, "marzipan") == []


def test_what_the_host_compacted_is_found(copy_of):
    session = open_session(copy_of("corpus/pi/before-compaction.jsonl"), count=False)
    assert states(session, "compaction", state="compacted") == ["compacted"] * 10


def test_filters_narrow_by_role_tool_file_and_state(host):
    session = open_session(host.path)
    (hit,) = session.search("ELOOP_4417").hits
    for only in (
        {"role": "tool"},
        {"tool": hit.tool.upper()},
        {"file": "src/*.py"},
        {"file": "fil"},
    ):
        assert states(session, "ELOOP_4417", **only) == ["visible"]
    for only in ({"role": "user"}, {"tool": "other"}, {"file": "*.md"}, {"state": "hidden"}):
        assert states(session, "ELOOP_4417", **only) == []


def test_arguments_are_searched_without_their_json_escapes(tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn()
    call = {"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": 'a\nsay "hi"'}}
    host.message("assistant", [call])
    assert open_session(host.path).search('say "hi"').hits[0].exact


def test_an_append_indexes_only_the_append_here_and_in_the_next_process(host):
    session = open_session(host.path)
    before = len(indexed_by(session, "x"))
    host.ask("And the quokka?")
    session.refresh()
    assert indexed_by(session, "x") == [before + 1]
    assert states(session, "quokka") == ["visible"]
    assert indexed_by(open_session(host.path), "x") == []


def test_a_message_edited_in_place_is_indexed_again(host):
    assert states(open_session(host.path), "gearbox") == ["visible"]
    host.path.write_bytes(host.path.read_bytes().replace(b"gearbox", b"turbine"))
    session = open_session(host.path)
    assert (states(session, "gearbox"), states(session, "turbine")) == ([], ["visible"])


def test_an_open_session_notices_that_its_index_is_gone(host):
    session = open_session(host.path)
    session.search("x")
    shutil.rmtree(Home.locate().cache)
    assert states(session, "gearbox") == ["visible"]


def test_a_cancelled_search_says_it_is_incomplete_and_the_next_finishes(host):
    session, cancel = open_session(host.path), threading.Event()
    result = session.search("gearbox", progress=lambda *_: cancel.set(), cancel=cancel)
    assert (result.hits, result.complete) == ((), False)
    assert states(session, "gearbox") == ["visible"]


def test_a_search_that_will_not_wait_is_not_held_up_by_the_warm_up(host):
    session, started, go_on = open_session(host.path), threading.Event(), threading.Event()
    session.start_indexing(lambda *_: (started.set(), go_on.wait(30)))
    assert started.wait(30)
    assert not session.search("gearbox", wait=False).complete
    go_on.set()
    session._search().settle()
    assert states(session, "gearbox", wait=False) == ["visible"]


@pytest.mark.parametrize("query", ["session", "toolu 0.14.2 a3f", "=> ({", "error in the tests"])
def test_a_result_costs_at_most_800_tokens(copy_of, exact_tokens, query):
    session = open_session(copy_of("corpus/pi/before-compaction.jsonl"), count=False)
    result = session.search(query)
    assert result.hits
    assert len(tiktoken.get_encoding("o200k_base").encode(as_text(result, session.path))) <= 800


def test_near_hits_make_one_event(tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn(ask="zebra").turn(ask="zebra").turn().turn(ask="zebra")
    events = open_session(host.path).search("zebra").events
    assert sorted((e.range, e.hits) for e in events) == [(("m1", "m5"), 2), (("m13", "m13"), 1)]


@pytest.mark.parametrize("options", [{"limit": 0}, {"scope": "world"}, {"layers": ["magic"]}])
def test_wrong_options_are_refused(host, options):
    with pytest.raises(RecallError, match="a search needs"):
        open_session(host.path).search("x", **options)


def test_offline_the_semantic_layer_is_left_out_with_the_reason(host):
    session = open_session(host.path)
    assert "RECALL_OFFLINE" in session.build_index().warning
    assert session.search("gearbox").layers == ("literal", "fuzzy")
    assert not (Home.locate().cache / "models").exists()


@pytest.mark.parametrize(
    ("settings", "joins"),
    [({}, True), ({"warmup": "gentle"}, True), ({"warmup": "off"}, False),
     ({"semantic": False}, False)],
)  # fmt: skip
def test_the_warm_up_embeds_as_the_settings_say(tmp_path, model_folder, settings, joins):
    host = Pi(tmp_path / "s.jsonl")
    for number in range(40):
        host.ask(f"errand {number}" if number else "my puppy needs a vet")
    session = open_session(
        host.path, settings=Settings(embedding_model=str(model_folder), **settings)
    )
    session.start_indexing()
    session._search().settle()
    result = session.search("dog doctor")
    assert ("semantic" in result.layers) == joins
    assert [hit.id for hit in result.hits] == ["m1"] * joins


def test_what_is_said_is_embedded_and_a_tools_output_is_not(tmp_path, model_folder):
    host = Pi(tmp_path / "s.jsonl").turn(ask="my puppy needs a vet", output="my puppy needs a vet")
    session = open_session(host.path, settings=Settings(embedding_model=str(model_folder)))
    assert session.build_index().semantic
    assert [hit.role for hit in session.search("dog doctor").hits] == ["user"]
    assert sorted(hit.role for hit in session.search("puppy needs").hits[:2]) == ["tool", "user"]


def test_meaning_does_not_push_an_output_down(tmp_path, model_folder):
    host = Pi(tmp_path / "s.jsonl").turn(output="vet appointment for the puppy: 14:30")
    for number in range(8):
        host.ask(f"when does my puppy go to the dog doctor, on day {number}?")
    session = open_session(host.path, settings=Settings(embedding_model=str(model_folder)))
    assert session.build_index().semantic
    result = session.search("when is my puppy's vet appointment?")
    assert "semantic" in result.layers
    assert result.hits[0].role == "tool"


def test_of_two_equal_hits_the_one_out_of_sight_is_first(tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn(output=log("a") + "zebra one")
    session = open_session(host.turn(output=log("a") + "zebra two").turns(8).path)
    first, second = (hit.target for hit in session.search("zebra").hits)
    session.discard(second)
    assert [hit.target for hit in session.search("zebra").hits] == [second, first]


def test_a_todo_list_comes_after_the_evidence_unless_it_is_quoted(tmp_path):
    host = Claude(tmp_path / "s.jsonl").turn(ask="Tests here are run by uv, " + "as ever, " * 40)
    host.turns(2)
    todos = {"todos": [{"content": "Run tests", "status": "pending"}]}
    host.message(
        "assistant", [{"type": "tool_use", "id": "t", "name": "TodoWrite", "input": todos}]
    )
    session = open_session(host.path)
    assert [hit.tool for hit in session.search("how do I run tests").hits] == ["", "TodoWrite"]
    assert session.search("Run tests").hits[0].tool == "TodoWrite"


@pytest.fixture
def machine(scratch_home):
    """Two hosts' sessions in the folder /app, and one in another."""
    pi, claude = scratch_home / ".pi/agent/sessions/app", scratch_home / ".claude/projects/app"
    pi.mkdir(parents=True)
    claude.mkdir(parents=True)
    own = Pi(pi / "1_own.jsonl").turn(ask="the walrus is here")
    near = Claude(claude / "near.jsonl").turn(ask="the walrus is next door, with its tusks")
    far = Pi(pi / "2_far.jsonl").turn(ask="the walrus is far away")
    far.path.write_bytes(far.path.read_bytes().replace(b'"/app"', b'"/other"'))
    return own, near, far


def test_other_sessions_are_searched_only_when_asked_for(machine):
    paths = [str(host.path.resolve()) for host in machine]
    session = open_session(paths[0])
    for scope, count in (("session", 1), ("workspace", 2), ("all", 3)):
        hits = session.search("walrus", scope=scope).hits
        assert sorted(hit.session for hit in hits) == sorted(paths[:count])
    assert session.search("tusks walrus", scope="all").hits[0].session == paths[1]


def test_a_search_of_all_sessions_keeps_few_files_open(machine, recall):
    own = machine[0].path
    for number in range(90):
        Pi(own.with_name(f"3_{number}.jsonl")).turn(ask=f"walrus number {number}")
    limit = partial(resource.setrlimit, resource.RLIMIT_NOFILE, (48, 48))
    done = recall("search", own, "walrus", "--scope=all", "--limit=99", "--json", preexec_fn=limit)
    assert len(json.loads(done.stdout)["hits"]) == 93


def test_closing_a_session_closes_every_file_that_it_opened(machine):
    def open_sessions():
        return {file.path for file in psutil.Process().open_files()} & paths

    paths = {str(host.path.resolve()) for host in machine}
    with open_session(machine[0].path) as session:
        session.search("walrus", scope="all")
        assert open_sessions() == {str(machine[0].path.resolve())}
    assert open_sessions() == set()
    session.close()
    for use in (session.refresh, session.undo, lambda: session.search("walrus")):
        with pytest.raises(RecallError, match="closed"):
            use()


def test_without_onnx_runtime_only_the_semantic_layer_is_lost(host, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    session = open_session(host.path)
    assert "ONNX Runtime is not installed" in session.build_index().warning
    result = session.search("gearbox")
    assert result.hits and result.layers == ("literal", "fuzzy")


def test_neither_a_hit_nor_an_append_opens_a_session(machine, monkeypatch):
    own, near, far = machine
    open_session(own.path).search("walrus", scope="all")
    opened = []
    monkeypatch.setattr(
        state,
        "SessionState",
        lambda path, settings: opened.append(str(path)) or SessionState(path, settings),
    )
    assert open_session(own.path).search("narwhal", scope="all").hits == ()
    assert opened == []
    far.ask("a narwhal")
    assert states(open_session(own.path), "narwhal", scope="all") == ["visible"]
    assert opened == []
    open_session(near.path).compress("m1..m5", summary="Beluga.", force=True)
    assert [hit.id for hit in open_session(own.path).search("beluga", scope="all").hits] == ["b1"]


def test_other_sessions_that_are_not_embedded_keep_the_semantic_layer_out(machine, model_folder):
    settings = Settings(embedding_model=str(model_folder))
    sessions = [open_session(host.path, settings=settings) for host in machine]
    sessions[0].build_index()
    assert "semantic" not in sessions[0].search("sea mammal", scope="all").layers
    for session in sessions:
        session.build_index()
    result = sessions[0].search("sea mammal", scope="all")
    assert "semantic" in result.layers
    assert len({hit.session for hit in result.hits}) == 3


@pytest.mark.parametrize("scope", ["session", "all"])
@pytest.mark.parametrize("query", ["ELOOP_4417 in linker", "ELOOP_4417 in linkr"])
def test_the_evidence_comes_before_a_summary_that_quotes_it(host, query, scope):
    session = open_session(host.path)
    (evidence,) = session.search("ELOOP_4417").hits
    session.compress(f"m1..{evidence.id}", summary="ELOOP_4417 in linker")
    assert [hit.id for hit in session.search(query, scope=scope).hits[:2]] == [evidence.id, "b1"]
