"""No command's -o replaces a file that it did not write itself."""

import pytest

commands = pytest.mark.parametrize("command", [["export"], ["store", "bundle"], ["write"]])


@commands
def test_another_file_is_kept_even_behind_a_link(command, save, recall, tmp_path):
    notes, link = tmp_path / "notes.md", tmp_path / "link.md"
    notes.write_text("Mine.")
    link.symlink_to(notes)
    assert "exists" in recall(*command, save(), "-o", link, expect=1).stderr
    assert notes.read_text() == "Mine." and link.is_symlink()


@commands
def test_our_last_output_is_replaced_only_while_untouched(command, save, recall, tmp_path):
    path, output = save(), tmp_path / "output"
    for _ in range(2):
        recall(*command, path, "-o", output)
    output.write_text("Edited.")
    recall(*command, path, "-o", output, expect=1)
    assert output.read_text() == "Edited."
