"""What a turn says came of it."""

import pytest

from recall_tui import open_session
from recall_tui.store.samples import scratch_copy
from recall_tui.tui.timeline.outcomes import outcome_of
from recall_tui.tui.timeline.outline import Arrangement, arrange
from recall_tui.tui.timeline.turns import Turn
from recall_tui.tui.turn_text import outcome_line
from tests.support import fake_pi


@pytest.fixture
def path(tmp_path):
    path = scratch_copy("debugging", tmp_path)
    fake_pi.say(path, "Carry on.")
    return path


def caption(path):
    with open_session(path) as session:
        lines = arrange(session.rows, Arrangement()).lines
        turn = [line for line in lines if isinstance(line, Turn)][-1]
        return outcome_line(outcome_of(session.rows, turn)).plain


def use(path, /, tool, output="", failed=False, **arguments):
    id = f"call{len(path.read_bytes())}"
    asked = {"type": "toolCall", "id": id, "name": tool, "arguments": arguments}
    fake_pi.append(path, fake_pi.line(path, {"role": "assistant", "content": [asked]}))
    result = {"role": "toolResult", "toolCallId": id, "isError": failed}
    fake_pi.append(
        path, fake_pi.line(path, result | {"content": [{"type": "text", "text": output}]})
    )


@pytest.mark.parametrize(
    ("runs", "verdict"),
    [
        ([("pytest", True), ("pytest", False)], "tests passed"),
        ([("pytest", False), ("pytest", True)], "tests failed"),
        ([("pytest", True), ("pytest tests/test_one.py", False)], "last test passed"),
        ([("pytest", False), ("taskset -c 0 nice pytest", True)], "tests failed"),
        ([("pytest", False), ("docker compose run api pytest", True)], "tests ran"),
        ([("pytest", False), ("git push", True)], "tests passed"),
        ([("pytest", False), ("pytest | tail -3", False)], "tests ran"),
    ],
)
def test_tests_are_said_to_pass_only_if_each_did_when_last_run(path, runs, verdict):
    for command, failed in runs:
        use(path, "bash", "Command exited with code 1" * failed, failed, command=command)
    assert caption(path) == f"2 calls · {verdict}"


def test_only_edits_that_happened_count_and_each_file_once(path):
    use(path, "edit", path="a.py", oldText="one\n", newText="two\nthree\n")
    use(path, "edit", path="a.py", oldText="three\n", newText="four\n")
    use(path, "edit", "no match", True, path="b.py", oldText="x\n", newText="y\n")
    assert caption(path) == "3 calls · 1 file +3 −2"


def test_lines_are_a_lower_bound_where_an_edit_does_not_show_its_size(path):
    use(path, "edit", path="a.py", oldText="one\n", newText="two\n")
    use(path, "bash", command="rm b.py")
    assert caption(path) == "2 calls · 2 files ≥+1 −1"


def test_a_substitution_that_may_have_matched_nothing_counts_no_file(path):
    use(path, "edit", path="a.py", oldText="one\n", newText="two\n")
    use(path, "bash", command="sed -i s/one/two/ b.py")
    assert caption(path) == "2 calls · 1 file ≥+1 −1"


def test_two_spellings_of_a_file_are_one_where_the_system_ignores_case(path):
    for name in ("/Users/me/App/a.py", "/Users/me/app/a.py"):
        use(path, "edit", path=name, oldText="one\n", newText="two\n")
    assert caption(path) == "2 calls · 1 file +2 −2"


def test_a_commit_counts_only_if_it_was_made(path):
    use(
        path,
        "bash",
        "nothing to commit\nCommand exited with code 1",
        True,
        command="git commit -m a",
    )
    assert caption(path) == "1 call"
    use(path, "bash", "[main 1a2b3c4] Mend it", command="git commit -m 'Mend it' | tail -1")
    assert caption(path) == "2 calls · 1 commit"


def test_the_reply_is_what_was_said_after_the_last_call(path):
    fake_pi.say(path, "I will look.", "assistant")
    use(path, "bash", command="make")
    assert caption(path) == "1 call"
    fake_pi.say(path, "It **builds**.", "assistant")
    thought = {"role": "assistant", "content": [{"type": "thinking", "thinking": "Done?"}]}
    fake_pi.append(path, fake_pi.line(path, thought))
    assert caption(path) == "1 call · “It builds.”"


def test_a_turn_that_a_block_cuts_says_that_it_goes_on(path):
    first = open_session(path).status().messages + 1
    use(path, "bash", "a line of the log\n" * 500, command="make")
    open_session(path).compress(f"m{first}..m{first + 1}", force=True)
    assert caption(path) == "goes on below"
