from recall_tui import open_session
from recall_tui.pruning.summary.findings import findings
from tests.support.hosts_in_miniature import Pi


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


def test_deduplication_leaves_the_only_copy_that_can_be_read(tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn()
    for call in ("first", "second"):
        host.work([(call, "same.py")])
    session = open_session(host.turns(2).path)
    session.discard("second")
    assert session.prune().targets == ()
    session.undo()
    assert session.prune().targets == (session.resolve("first").first.id,)
