"""What the installed hooks answer, without a host."""

import json
import re
from pathlib import Path

import pytest

from recall_tui import hosts, open_session
from recall_tui.live.install import hooks
from recall_tui.pruning.summary.statement import RECAP_OPENING
from recall_tui.store.live_state import LiveState
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.talk import Steered, output, records_in, save, step, story, text

RULE = "Never touch the rye recipe, whatever happens."
TALK = [*story(4), Step("Oven two."), Ask(RULE), step(5), Step("Done."), Ask("More?"), Step("No.")]


def answer(path, event, **more):
    return hooks.answer("pi", event, json.dumps({"transcript_path": str(path), **more}))


def id_of(path, words):
    return next(record["id"] for record in records_in(path) if words in json.dumps(record))


def append(path, **fields):
    number = len(before := records_in(path))
    links = {"id": f"a{number:07}", "parentId": before[-1]["id"]}
    with path.open("a") as file:
        print(json.dumps({**links, "timestamp": builders.stamp(number), **fields}), file=file)


def say(path, role, words):
    append(path, type="message", message={"role": role, "content": [builders.text(words)]})


def compact(path, first_kept):
    """As pi does with our extension."""
    kept = id_of(path, first_kept)
    summary = answer(path, "compact", first_kept=kept)
    append(path, type="compaction", summary=summary, firstKeptEntryId=kept)
    return summary


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "session.jsonl", TALK, builders.pi)


def test_the_command_gives_the_rules_word_for_word_and_changes_no_file(path, recall):
    before = path.read_bytes()
    done = recall("hook", "codex", "recap", input=json.dumps({"transcript_path": str(path)}))
    added = json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]
    assert RULE in added and "recall-tui search" in added
    assert path.read_bytes() == before


def test_each_half_fits_a_hooks_limit_however_much_was_said(tmp_path):
    plan = "Implement the following plan:\n" + "".join(f"Step {n} 🥖.\n" for n in range(3000))
    rules = [(Ask(f"Rule {n}: never use oven {n}. " * 9), Step("Yes.")) for n in range(200)]
    talk = [Ask(plan), Step("Yes."), *(one for pair in rules for one in pair)]
    path = save(tmp_path / "long.jsonl", talk, builders.pi)
    words, standing = answer(path, "words"), answer(path, "standing")
    assert all(len(half.encode("utf-16-le")) / 2 < 10_000 for half in (words, standing))
    assert "never use oven" in words
    assert "plan that the user approved (m1;" in standing and "recall-tui show" in standing


@pytest.mark.parametrize("given", ["", "[1]", '{"transcript_path": 3}', '{"transcript_path": "/"}'])
def test_a_hook_that_fails_says_nothing_to_the_host(given, recall):
    done = recall("hook", "claude", "words", input=given)
    assert (done.stdout, done.stderr) == ("", "")


def test_a_failure_is_kept_until_a_call_succeeds(path):
    assert answer(path, "compact", first_kept="unknown") == ""
    assert "lacks the record" in hooks.last_failure("pi")
    assert open_session(path).steps == []
    assert answer(path, "recap") and not hooks.last_failure("pi")


def test_a_subagent_does_not_get_its_parents_recap(path):
    assert answer(path, "recap", agent_id="a7") == ""


def test_the_hook_is_silent_where_a_proxy_adds_the_recap(path):
    LiveState(open_session(path).path, open_session(path).settings.mode).announce()
    assert answer(path, "recap") == ""


def test_the_proxy_is_silent_where_a_hook_has_added_the_recap(path):
    summary = compact(path, "More?")
    say(path, "user", "And now?")
    sent = Steered(path).send([Ask(summary), *TALK[-2:], Ask("And now?")])
    assert text(sent).count(RECAP_OPENING) == 1


def test_a_compaction_is_made_of_blocks_that_open_again(path):
    summary = compact(path, "More?")
    (pointer,) = re.findall(r"\[RCL:b:\w+\]", summary)
    assert RULE in summary and output(2) not in summary
    session = open_session(path)
    assert output(2) in session.show(pointer)
    assert not session.problems()


def test_a_compaction_keeps_pins_whole_and_blocks_as_they_were_written(path):
    with open_session(path) as session:
        session.pin(step(5).call)
        session.compress("m2..m5", summary="The first two are fine.")
        session.write(force=True)
    summary = compact(path, "More?")
    assert output(5) in summary and "The first two are fine." in summary
    assert "Why do the loaves burn?" in summary


def test_a_second_compaction_carries_the_first_on(path):
    first = re.findall(r"\[RCL:b:\w+\]", compact(path, "More?"))
    for role, words in (("user", "Bake."), ("assistant", output(9, 300)), ("user", "Enough.")):
        say(path, role, words)
    summary = compact(path, "Enough.")
    assert re.findall(r"\[RCL:b:\w+\]", summary)[:-1] == first
    assert summary.count(RECAP_OPENING) == 1 and "More?" in summary.partition(RECAP_OPENING)[0]


def test_many_compactions_stay_within_a_share_of_the_window(path, scratch_home):
    settings = scratch_home / ".config/recall-tui/settings.jsonc"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"window": 10000}')
    for lap in range(6):
        say(path, "user", f"Lap {lap}: " + f"mind oven {lap} and its trays. " * 60)
        say(path, "assistant", output(lap, 600))
        say(path, "user", f"Pause {lap}.")
        summary = compact(path, f"Pause {lap}.")
    blocks = summary.partition(RECAP_OPENING)[0]
    assert len(re.findall(r"\[RCL:b:\w+\]", blocks)) >= 6
    assert blocks.count("mind oven 0") < 10 < blocks.count("mind oven 5")


def test_pi_compacts_by_itself_if_our_program_is_gone_or_fails(run_javascript):
    extension = Path(hosts.__file__).with_name("pi") / "extension.js"
    script = f"""
        const {{ start }} = await import({json.dumps(extension.as_uri())});
        for (const command of [["/deleted/python"], ["false"], ["echo", "no JSON"]]) {{
          const handlers = {{}};
          const on = (name, handler) => (handlers[name] = handler);
          start({{ on, registerCommand() {{}} }}, {{ command }});
          const context = {{ sessionManager: {{ getSessionFile: () => "session.jsonl" }} }};
          console.log(await handlers.session_before_compact({{ preparation: {{}} }}, context));
        }}
    """
    done = run_javascript(script)
    assert done.stdout.split() == ["undefined"] * 3, done.stderr


def test_the_blocks_of_a_compaction_open_once_it_is_taken_back(path):
    first = records_in(path)[1]["id"]
    compact(path, "More?")
    steered = Steered(path)
    steered.send(TALK[-2:])
    assert steered.session.view.steering.blocks

    back = {"summary": "Taken back.", "firstKeptEntryId": first}
    append(path, type="compaction", timestamp="2100-01-01T00:00:00.000Z", **back)
    assert output(1) in text(steered.send(TALK))
    steered.session.undo()
    assert output(1) not in text(steered.send(TALK))
