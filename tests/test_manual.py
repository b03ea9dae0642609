"""The manual says what the program does."""

import re
import shlex
from dataclasses import fields, is_dataclass
from pathlib import Path

import pytest

import recall_tui
from recall_tui.cli.group import cli
from recall_tui.store.samples import scratch_copy

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDE = ROOT / "docs/guide.md"


def commands_in(page):
    """The arguments of each command in the page's shell examples, less any redirection."""
    examples = "".join(re.findall(r"(?s)```sh\n(.*?)```", page.read_text()))
    lines = re.findall(r"(?m)^recall-tui\b([^>\n]*)", examples)
    return [shlex.split(line, comments=True) for line in lines]


def needs_a_host_or_a_person(words):
    opens_the_screen = words in ([], ["latest"])
    return opens_the_screen or words[0] in ("run", "redact") or "--to" in words


def test_the_guides_commands_run_and_restoring_gives_the_original(scratch_home, recall):
    folder = scratch_home / ".claude/projects/demo"
    folder.mkdir(parents=True)
    path = scratch_copy("long", folder)
    recall("restore", path, "--all", "--write")
    original = path.read_bytes()
    printed, restored = {}, []
    for words in commands_in(GUIDE):
        if not needs_a_host_or_a_person(words):
            done = recall(*("digest" if word == "agent" else word for word in words))
            printed[words[0]] = done.stdout
            if words[0] == "restore" and "--all" in words:
                restored.append(path.read_bytes())
    assert "READONLY You can't write" in printed["show"]
    assert printed["prune"].splitlines()[-1].startswith("Resume with: claude --resume")
    assert restored == [original, original]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_that_is_shown_has_its_flags(page):
    inline = re.findall(r"`recall-tui ([a-z][^`]*)`", page.read_text())
    for words in [*commands_in(page), *map(shlex.split, inline)]:
        if words not in ([], ["latest"]):
            cli.get_command(None, words[0]).make_context(words[0], words[1:])


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text()
    assert {page.name for page in PAGES if f"]({page.name})" not in index} == {"README.md"}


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
        assert f"`{name}`" in page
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
