from recall_tui import open_session
from recall_tui.core.content import Passage
from recall_tui.summary.digest import digest
from recall_tui.summary.findings import findings
from tests.session.hosts_in_miniature import Pi


def test_what_was_only_proposed_or_asked_is_not_told_as_done():
    reply = (
        "The new entry point now starts and passes its checks.\n\nNext steps:\n"
        "1. Delete the old renderer and its tests\n\nDo you want me to clean that up too?"
    )
    words = "Move the program to the new entry point."
    ask = Passage("m1", "user", "text", words, said=words)
    text = digest([ask, Passage("m2", "assistant", "text", reply)], 400)
    done, _, still_open = text.partition("Still open:")
    assert "- Proposed: Delete the old renderer" in done
    assert "clean that up" in still_open and "clean that up" not in done


def test_findings_leave_out_what_the_host_appended():
    assert (
        findings("built\ndone\n<system-reminder>\nBe careful.\n</system-reminder>") == "built\ndone"
    )


def test_the_extract_of_a_source_file_names_what_it_defines(tmp_path):
    source = "def load_theme(name):\n" + '    raise SystemExit("Error: failed to load")\n' * 60
    host = Pi(tmp_path / "s.jsonl").turn(output=source).turns(2)
    host.path.write_bytes(host.appended.replace(b'"edit"', b'"read"'))
    session = open_session(host.path)
    session.extract("m3")
    assert [hide.note for hide in session.view.hidden.values()] == ["Defines load_theme"]


def test_a_rule_typed_into_a_rejection_is_kept_in_the_users_words():
    text = "The user doesn't want to proceed. To go on, the user said:\nNever touch a.py, keep it."
    rejection = Passage("m2", "tool", "output", text, "c1", "Edit", said=text.split("\n")[1])
    assert '"Never touch a.py, keep it."' in digest([rejection], 200)


def test_deduplication_leaves_the_only_copy_that_can_be_read(tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn()
    for call in ("first", "second"):
        host.work([(call, "same.py")])
    session = open_session(host.turns(2).path)
    session.discard("second")
    assert session.prune().targets == ()
    session.undo()
    assert session.prune().targets == (session.resolve("first").first.id,)
