# ruff: noqa: E501

import pytest

from recall_tui.core.reports import Row
from recall_tui.tui.row_titles import draw_title


def call(title, outcome=""):
    return Row("m1", "tool", "visible", False, 1, 1, title, "bash", outcome=outcome)


def drawn(row, width=36, above=None):
    return draw_title(row, width, above=above).plain.rstrip()


@pytest.mark.parametrize(
    ("title", "outcome", "line"),
    [
        ("src/auth.py", "+12 −3", "src/auth.py  +12 −3"),
        ("packages/server/src/auth/session.ts", "+12 −3", "…/auth/session.ts  +12 −3"),
        ("npm test -- --runInBand --coverage auth", "✗ 2 failed", "npm test -- --runInBand…  ✗ 2 failed"),
        ("rg 'refresh_token|expires_at' src/auth.py", "", "rg 'refresh_token|expires… …/auth.py"),
        ("npm run build (in packages/website/docs)", "", "npm run build (in …/website/docs)"),
        ("npm run build:everything (in website)", "✓", "npm run build:everything  ✓"),
        ("example.com/docs/reference/latest/limits.html", "", "example.com/…/latest/limits.html"),
    ],
)  # fmt: skip
def test_what_says_least_is_cut_first(title, outcome, line):
    assert drawn(call(title, outcome)) == line


@pytest.mark.parametrize("width", range(50))
def test_a_title_fills_its_room_and_keeps_its_outcome(width):
    line = draw_title(call("pytest 测试/一二三/四五六七八九十.py -k 登录", "✗ 2 failed"), width)
    assert line.cell_len == width
    assert "✗ 2 failed" in line.plain or width < len("✗ 2 failed")


def test_a_row_that_would_look_like_the_one_above_shows_what_differs():
    first, second = (call(f"kubectl rollout status deployment --context {c}") for c in ("eu", "us"))
    assert drawn(first) == drawn(second)
    assert drawn(second, above=first) == "kubectl rollout status deployment…us"


def test_a_thought_reads_as_its_words():
    row = Row("m1", "assistant", "visible", False, 1, 1, "(thinking) The cache is stale.")
    assert drawn(row) == "The cache is stale."
