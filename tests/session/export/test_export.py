import json
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from recall_tui import open_session
from recall_tui.session.export import export
from tests.support.builders import NEEDLE, Ask, Step
from tests.support.shapes import BY_NAME

HOSTILE = (
    '</pre></title>"><script>alert(1)</script>\n```\n````\n<img src=x onerror=alert(2)>\n'
    "![i](//example.com/i.png) [l](javascript:alert(3)) <http://example.com>\x1b]0;x\x07\r~~~"
)
every_form = pytest.mark.parametrize("form", ["markdown", "html"])


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


@every_form
@pytest.mark.parametrize("shape", BY_NAME)
def test_the_context_has_the_pointers_and_the_history_the_originals(form, shape, save, prune):
    session = prune(save(shape))
    context, history = ("".join(export(session, form, whole)) for whole in (False, True))
    assert "Tried the ovens." in context and "[RCL:o:" in context and "You are welcome." in context
    assert "oven 1 tray" not in context and "oven 5 tray" not in context
    assert NEEDLE in history and "oven 1 tray" in history and "oven 5 tray" in history


@every_form
def test_session_text_stays_text(form, save):
    story = [Ask(HOSTILE), Step(HOSTILE, "call_1", HOSTILE, f"{HOSTILE}\n@@\n+{HOSTILE}", HOSTILE)]
    content = BY_NAME["pi"].content(story).replace(b'"bash"', json.dumps(HOSTILE).encode())
    document = "".join(export(open_session(save(content=content)), form))
    page = Page(document if form == "html" else MarkdownIt().render(document))
    assert not page.tags & {"script", "img", "link", "iframe"}
    assert not [name for name, _ in page.attributes if name == "src" or name.startswith("on")]
    assert all(value.startswith("#") for name, value in page.attributes if name == "href")
    assert page.text.count("<script>alert(1)</script>") >= 6
    assert "\x1b" not in document


def test_the_files_name_chooses_the_form(save, recall, tmp_path):
    path = save()
    assert recall("export", path).stdout.startswith("# Why do the loaves burn?")
    recall("export", path, "-o", tmp_path / "page.html")
    page = json.loads(recall("export", path, "--format", "html", "--json").stdout)["text"]
    assert (tmp_path / "page.html").read_text() == page and page.startswith("<!doctype html>")


def test_an_export_never_takes_a_sessions_place(save, recall):
    path = save("openai-array")
    original = path.read_bytes()
    assert "another name" in recall("export", path, "-o", path, expect=1).stderr
    assert path.read_bytes() == original
