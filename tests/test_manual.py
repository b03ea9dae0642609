"""The manual says what the program does."""

import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

import recall_tui
from recall_tui.cli.group import cli
from recall_tui.samples import scratch_copy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_api_example_runs_and_leaves_the_original(tmp_path, monkeypatch, capsys):
    path = scratch_copy("debugging", tmp_path).rename(tmp_path / "session.jsonl")
    original = path.read_bytes()
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1], {})
    assert "pi --session" in capsys.readouterr().out
    assert path.read_bytes() == original


def test_every_public_name_and_field_is_in_the_api_page():
    page = (ROOT / "docs/api.md").read_text()
    for name in recall_tui.__all__:
        value = getattr(recall_tui, name)
        members = [field.name for field in fields(value)] if is_dataclass(value) else []
        assert [word for word in (name, *members) if f"`{word}" not in page] == []


def test_every_command_is_listed_and_has_json_and_an_example():
    page = (ROOT / "docs/commands.md").read_text()
    for name in cli.list_commands(None):
        command = cli.get_command(None, name)
        assert f"`{name}" in page or name == "open"
        for leaf in getattr(command, "commands", {name: command}).values():
            assert any("--json" in option.opts for option in leaf.params), leaf.name
        assert "recall-tui " in f"{command.help}{command.epilog}", name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
