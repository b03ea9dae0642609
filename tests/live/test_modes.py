import json
import os
import re
from itertools import pairwise
from uuid import UUID

import psutil
import pytest

from recall_tui import open_session
from recall_tui.live.proxy import requests
from recall_tui.live.proxy.requests import Conversations, Request
from recall_tui.store import live_state
from recall_tui.store.live_state import LiveState
from recall_tui.store.settings import load_settings
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.talk import ROUTES, Steered, messages_of, output, save, step, story, text, write

NOTE = "<recall-note>"


def grow(path, calls, protocol="anthropic", lines=60, **settings):
    """Each request of a run in which the file keeps up."""
    save(path, story(0))
    live, sent = Steered(path, protocol, load_settings(None, settings)), []
    for count in range(1, calls + 1):
        save(path, talk := story(count, lines))
        sent.append(live.send(talk))
    return live, sent


@pytest.fixture
def path(tmp_path):
    return tmp_path / "session.jsonl"


@pytest.mark.parametrize("protocol", ROUTES)
def test_auto_mode_prunes_in_rare_batches(path, protocol):
    live, sent = grow(path, 60, protocol, mode="auto", **{"tiers.step": 15_000})
    changes = sum(after[: len(before)] != before for before, after in pairwise(sent))
    steps = live.session.steps
    assert 1 <= changes == len(steps) <= 5 and {step.by for step in steps} == {"policy"}
    assert len(text(sent[-1])) < len(text(messages_of(protocol, story(60)))) / 2
    assert NOTE not in text(sent[-1])


def test_a_batch_leaves_one_line_for_the_hosts_screen(path):
    grow(path, 12, mode="auto", **{"tiers.step": 5000})
    line = LiveState(path).take_announcement()
    assert line.startswith("recall-tui hid ") and "recall-tui undo" in line and "\n" not in line
    assert LiveState(path).take_announcement() == ""


def test_a_nudge_stops_naming_a_range_that_has_become_a_block(path):
    live, sent = grow(path, 25, mode="agent", **{"tiers.step": 20_000})
    named = re.findall(r"- (m\d+\.\.m\d+) \(", text(sent[-1]))
    for span in named:
        live.session.compress(span, summary="Baked.")
        assert f"- {span} (" not in text(live.send(story(25)))
    assert named and NOTE not in text(live.send(story(25)))


def test_the_mode_is_switched_from_another_process(path):
    live, sent = grow(path, 30, **{"tiers.step": 5000})
    assert sent[-1] == messages_of("anthropic", story(30))
    LiveState(live.session.path).set_mode("auto")
    assert output(1) in text(live.send(story(30), "/count_tokens")), "counting starts no batch"
    assert output(1) not in text(live.send(story(30)))


@pytest.mark.parametrize("protocol", ROUTES)
def test_a_nudge_comes_every_so_many_results_and_stays_where_it_was_put(path, protocol):
    live, sent = grow(path, 25, protocol, mode="agent", **{"tiers.step": 20_000})
    counts = [text(messages).count(NOTE) for messages in sent]
    assert counts == [0] * 9 + [1] * 10 + [2] * 6
    assert all(after[: len(before)] == before for before, after in pairwise(sent))
    assert not live.session.steps, "the model may decline"
    assert NOTE not in path.read_text()
    live.session.discard("m3")
    assert text(Steered(path, protocol).send(story(25))).count(NOTE) == 2, "in a later run too"


def test_there_is_no_nudge_while_nothing_is_worth_compressing(path):
    _, sent = grow(path, 25, lines=1, mode="agent")
    assert NOTE not in text(sent[-1])


def test_at_the_hard_limit_the_policy_acts_for_a_model_that_declines(path):
    live, sent = grow(path, 40, mode="agent", window=20_000)
    assert {step.by for step in live.session.steps} == {"policy"}
    assert output(1) not in text(sent[-1])
    assert not any(
        size in text(messages) for messages in sent for size in ("20000", "20.0K", "20K")
    )


def test_disabled_it_changes_nothing(path):
    _, sent = grow(path, 20, mode="auto", enabled=False, window=2000)
    assert sent[-1] == messages_of("anthropic", story(20))


def test_after_a_compaction_a_recap_stays_and_a_quote_can_follow(path):
    summary = "The loaves burn because oven two runs hot."
    turns = [one for n in range(4) for one in (Ask(f"And {n}?"), Step(f"Yes, {n}."))]

    def compacted(talk):
        for record in builders.pi([*story(), Ask(summary), *talk]):
            if record.get("message", {}).get("content") == [builders.text(summary)]:
                record = {**record, "type": "compaction", "summary": summary}
            yield record

    def send(count):
        save(path, turns[:count], compacted)
        return text(live.send([Ask(f"<summary>\n{summary}\n</summary>"), *turns[:count]]))

    live = Steered(save(path, [], compacted))
    for said in map(send, (1, 3, 5)):
        assert said.index(summary) < said.index("Why do the loaves burn?") < said.index("And 0?")
    live.session.restore("m5")
    said = send(7)
    assert said.count("<recall-recap>") == 1
    assert said.index("And 2?") < said.index(output(2))


def test_a_quote_follows_what_a_compaction_kept_where_the_summary_is_sent_as_a_reply(path):
    summary, kept = "The loaves burn because oven two runs hot.", [Ask("And rye?"), Step("Too.")]
    records = list(builders.pi([*story(2), *kept, Ask(summary)]))
    records[-1] |= {"type": "compaction", "summary": summary, "firstKeptEntryId": records[-3]["id"]}
    live = Steered(write(path, records))
    live.session.restore("m3")
    said = text(live.send([Ask("What did we do?"), Step(summary), *kept, Ask("Go on.")]))
    assert said.index("Too.") < said.index(output(1)) < said.index("Go on.")


def test_two_agents_and_a_subagent_each_get_their_own_plan(scratch_home):
    folder, ids = scratch_home / ".claude/projects/bakery", [str(UUID(int=n)) for n in (1, 2)]
    files = [*(folder / f"{id}.jsonl" for id in ids), folder / ids[0] / "subagents/agent-a7.jsonl"]
    headers = [{"x-claude-code-session-id": id} for id in (*ids, ids[0])]
    headers[2]["x-claude-code-agent-id"] = "a7"
    body = json.dumps({"messages": messages_of("anthropic", story())}).encode()
    conversations = Conversations(load_settings())
    for n, file in enumerate(files, 1):
        open_session(save(file, story())).discard(step(n).call)
    for n, named in enumerate(headers, 1):
        said = text(json.loads(conversations.render(Request("/v1/messages", body, named))))
        assert [m for m in (1, 2, 3) if output(m) not in said] == [n]
    assert {found.pid for found in live_state.steered().values()} == {os.getpid()}
    conversations.close()
    assert live_state.steered() == {}


def test_a_request_that_names_no_session_is_found_by_its_calls(scratch_home):
    body = json.dumps({"messages": messages_of("chat", story())}).encode()
    request, conversations = Request("/chat/completions", body), Conversations(load_settings())
    assert conversations.render(request) is body, "it has no file yet"
    file = scratch_home / ".pi/agent/sessions/--bakery--/now_bakery.jsonl"
    open_session(save(file, story(), builders.pi)).discard("m3")
    assert output(1) not in text(json.loads(conversations.render(request)))


def test_a_session_that_cannot_be_opened_is_reported_too(path):
    path.write_text("not a session")
    request = Request("/messages", b'{"messages": []}', file=path)
    assert Conversations(load_settings()).render(request) is request.body
    assert "not a session" in live_state.steered()[path].notice.text


def test_the_proxy_closes_the_sessions_that_it_no_longer_keeps(tmp_path, monkeypatch):
    def still_open():
        return {file.path for file in psutil.Process().open_files()} & set(map(str, paths))

    monkeypatch.setattr(requests, "_MOST_OPEN", 2)
    conversations, paths = Conversations(load_settings()), [tmp_path / f"{n}.jsonl" for n in "abc"]
    for path in paths:
        save(path, story(2))
    used = [conversations.named(Request("/messages", b"", file=paths[at])) for at in (0, 1, 0, 2)]
    assert used[0] is used[2]
    assert still_open() == {str(paths[0]), str(paths[2])}
    conversations.close()
    assert not still_open()
