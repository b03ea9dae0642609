import pytest

from recall_tui.core.paths import relative
from recall_tui.core.wording import duration, one_line


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("  two\r\n\tlines ", "two lines"),
        ("\x1b[31mred\x1b[0m\x07", "red"),
        ("the cut falls between words", "the cut falls…"),
        ("x" * 30, "x" * 19 + "…"),
        ("start" + " " * 500 + "end", "start…"),
        ("start" + " " * 500, "start"),
    ],
)
def test_a_text_becomes_one_printable_line_with_its_cut_marked(text, line):
    assert one_line(text, 20) == line


@pytest.mark.parametrize(
    ("path", "folder", "shown"),
    [
        ("/app/src/a.py", "/app", "src/a.py"),
        ("/app/a.py", "/app/", "a.py"),
        ("/apple/a.py", "/app", "/apple/a.py"),
        ("/App/a.py", "/app", "/App/a.py"),
        ("/app/a.py", "", "/app/a.py"),
        ("c:\\App\\src\\a.py", "C:\\app", "src/a.py"),
    ],
)
def test_only_a_path_inside_the_folder_is_made_relative(path, folder, shown):
    assert relative(path, folder) == shown


@pytest.mark.parametrize(
    ("seconds", "said"), [(4, "4 s"), (1800, "30 min"), (6360, "1 h 46 min"), (300_000, "3 days")]
)
def test_durations_read_plainly(seconds, said):
    assert duration(seconds) == said
