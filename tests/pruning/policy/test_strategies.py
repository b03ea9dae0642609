import pytest

from recall_tui.pruning.policy.proposals import propose
from tests.support.story import bulk

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAyAAAAMgCAIAAABUEpE/AAAAAElFTkSuQmCC"  # says it is 800 × 800


def targets(session):
    return [row.target for row in propose(session.draft("policy")).rows]


def repeated(story):
    story.ask("Build it.")
    _, old = story.call("bash", bulk("first"), command="make", timeout=5)
    story.call("bash", bulk("other"), command="make test", timeout=5)
    story.call("bash", bulk("second"), timeout=5, command="make")
    return old


def superseded(story):
    story.ask("Write the notes.")
    write, _ = story.call("write", "Written.", path="notes.md", content=bulk("note"))
    story.call("read", bulk("note"), path="/app/notes.md")
    return write


def failed(story):
    story.ask("Build it.")
    _, output = story.call("bash", f"{bulk('a')}fatal: no remote\n{bulk('b')}", True, command="x")
    story.chat(5)
    return output


def stale(story):
    story.ask("Mend it.")
    _, read = story.call("read", bulk("old"), path="a.py")
    story.call("edit", "Done.", path="a.py", oldText="a", newText="b")
    return read


def image(story):
    return story.add("user", [{"type": "image", "mimeType": "image/png", "data": PIXEL}])


def forgotten(story):
    story.ask("Look around.")
    _, output = story.call("read", bulk("x", 200), path="big.txt")
    story.chat(20)
    return output


CASES = {
    "deduplication": repeated,
    "supersedeWrites": superseded,
    "purgeErrors": failed,
    "staleReads": stale,
    "oldImages": image,
    "oldOutputs": forgotten,
}


@pytest.mark.parametrize("name", CASES)
def test_each_strategy_hides_its_own_kind_and_can_be_switched_off(story, name):
    target = CASES[name](story)
    story.chat()
    assert targets(story.open()) == [target]
    assert targets(story.open(**{f"strategies__{name}__enabled": False})) == []


@pytest.mark.parametrize("name", CASES)
def test_each_strategy_respects_pins_protected_turns_and_restores(story, name):
    target = CASES[name](story)
    story.chat()
    assert targets(story.open(turnProtection__enabled=True, turnProtection__turns=30)) == []
    session = story.open()
    session.pin(target)
    assert targets(session) == []
    session.unpin(target)
    assert session.accept(propose(session.draft("policy")).rows).saved > 0
    assert targets(session) == []
    session.restore(target)
    assert targets(session) == []


@pytest.mark.parametrize(
    ("case", "setting", "value"),
    [
        (repeated, "strategies__deduplication__protectedTools", ["Bash"]),
        (repeated, "tools__settings__protectedTools", ["bash"]),
        (failed, "strategies__purgeErrors__protectedTools", ["bash"]),
        (failed, "strategies__purgeErrors__turns", 9),
        (superseded, "protectedFilePatterns", ["*.md"]),
    ],
)
def test_settings_keep_a_strategy_off_a_call(story, case, setting, value):
    case(story)
    story.chat()
    assert targets(story.open(**{setting: value})) == []


def test_the_newest_messages_are_left_alone(story):
    repeated(story)
    assert targets(story.open()) == []


def test_a_purged_error_keeps_its_error_line(story):
    failed(story)
    story.chat()
    assert [row.text for row in propose(story.open().draft("policy")).rows] == ["fatal: no remote"]


def test_a_superseded_write_leaves_no_pointer_where_content_belongs(story):
    superseded(story)
    story.chat()
    session = story.open()
    session.accept(propose(session.draft("policy")).rows)
    session.write()
    write = story.path.read_text().split("\n")[2]
    assert '"path":"notes.md"' in write.replace(" ", "")
    assert write.count('"content"') == 1  # the message's own


@pytest.mark.parametrize(
    ("output", "arguments"),
    [
        (bulk("note"), {"offset": 5}),
        (bulk("note") + "[Showing lines 1-60 of 90. Use offset=61 to continue]", {}),
        (bulk("note"), {"failed": True}),
        ("File unchanged since last read.", {}),
    ],
    ids=["a range", "cut short", "failed", "no content"],
)
def test_only_a_full_read_supersedes_a_write(story, output, arguments):
    story.call("write", "Written.", path="notes.md", content=bulk("note"))
    story.call("read", output, path="notes.md", **arguments)
    story.chat()
    assert targets(story.open()) == []


def test_a_read_that_only_refers_back_does_not_displace_the_real_one(story):
    story.call("read", bulk("real"), path="a.py")
    story.call("read", "File unchanged since last read.", path="a.py")
    story.chat()
    assert targets(story.open()) == []


def test_the_read_of_a_file_that_is_being_edited_stays(story):
    stale(story)
    story.chat()
    story.call("edit", "Done.", path="a.py", oldText="c", newText="d")
    assert targets(story.open()) == []


def test_an_old_output_stays_while_the_talk_refers_to_it(story):
    forgotten(story)
    story.ask("What was in big.txt again?")
    assert targets(story.open()) == []
