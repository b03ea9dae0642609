import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recall_tui.core.content import Passage, path_in
from recall_tui.core.tokens import estimate
from recall_tui.hosts.chat.calls import TOOLS
from recall_tui.hosts.tools import ToolCall
from recall_tui.summary.digest import digest
from recall_tui.summary.facts import gather
from recall_tui.summary.gate import objection


def said(role, text):
    return Passage("m1", role, "text", text, said=text if role == "user" else "")


def call(tool, arguments, output, failed=False):
    path = path_in(arguments)
    meaning = TOOLS.read(ToolCall(tool, arguments, output, failed, "/app"))
    both = {"call_id": "c", "tool": tool, "path": path, "meaning": meaning}
    return [
        Passage("m1", "assistant", "input", json.dumps(arguments), arguments=arguments, **both),
        Passage("m2", "tool", "output", output, is_error=failed, printed=output, **both),
    ]


BACKGROUND = " ".join(f"It has been slow since week {number}." for number in range(60))
STORY = [
    said("user", f"Logins time out after an hour. {BACKGROUND} Never touch the migrations."),
    said("assistant", "Let me look at the session code first."),
    *call("read", {"path": "/app/auth/session.py"}, "def refresh_token(): use(MAX_AGE)\n" * 90),
    *call(
        "bash", {"command": "cd /app && pytest"}, "FAILED test_a.py::test_expiry\n1 failed", True
    ),
    said("assistant", "The cause is that the clock is read in local time."),
    *call("edit", {"path": "/app/auth/clock.py", "new": "def utc_now(): ..."}, "Done."),
    *call("bash", {"command": "pytest 2>&1 | tail -5"}, "collected\n12 passed in 1s"),
    *call("TodoWrite", {"todos": [{"content": "Update the changelog", "status": "pending"}]}, "ok"),
    said("assistant", "Sessions now last a day, as they were meant to."),
]
CHINESE = [
    said("user", "登录一小时后就超时，请查一下原因。不要修改数据库迁移文件。"),
    said("assistant", "让我先看看会话相关的代码。"),
    *call("bash", {"command": "make test"}, "运行中\n错误：令牌已过期\n", True),
    said("assistant", "原因是令牌的过期时间用了本地时区。我决定改用世界时。还需要补充令牌的测试。"),
]


def test_a_digest_hands_over_requests_decisions_files_commands_errors_and_open_work():
    text = digest(STORY, 400)
    assert text.startswith("Logins time out after an hour.")
    for fact in (
        "Never touch the migrations.",
        "- The cause is that the clock is read in local time.",
        "- Sessions now last a day, as they were meant to.",
        "under /app/auth/:\n- clock.py (edited): utc_now\n- session.py (read): ",
        "refresh_token",
        "- `pytest` → ok: 12 passed in 1s",
        "FAILED test_a.py::test_expiry → passed after editing clock.py",
        "Still open:\n- Update the changelog",
    ):
        assert fact in text
    assert "Let me look" not in text


def test_chinese_is_handed_over_sentence_by_sentence():
    text = digest(CHINESE, 300)
    assert '"登录一小时后就超时，请查一下原因。不要修改数据库迁移文件。"' in text
    assert "- 原因是令牌的过期时间用了本地时区。\n- 我决定改用世界时。" in text
    assert "错误：令牌已过期" in text
    assert "- 还需要补充令牌的测试。" in text.partition("Still open:")[2]
    assert "让我先看看" not in text


def test_rules_and_changed_files_survive_being_distilled_twice():
    text = digest(STORY, 600)
    for budget in (300, 200):
        text = digest([said("block", text), said("block", "The cache was moved to Redis.")], budget)
    assert "Never touch the migrations." in text
    assert "clock.py (edited)" in text
    assert text.count("The user said:") == 1


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text(max_size=300), max_size=4), st.integers(0, 600))
def test_any_text_gives_a_titled_digest_within_its_budget(texts, budget):
    roles = ("user", "assistant", "block", "note")
    text = digest([*map(said, roles, texts), *STORY, *CHINESE], budget)
    title = text.partition("\n")[0]
    assert 0 < len(title) <= 70
    assert estimate(text) <= max(budget * 1.05, estimate(title))


@pytest.mark.parametrize(
    ("passages", "summary", "verdict"),
    [
        (STORY, " \n", "empty"),
        (STORY, "clock.py utc_now " * 900, "no smaller"),
        (STORY, "We looked into it and mended it.", "lost key terms: clock.py"),
        (STORY, "refresh_token in session.py now uses utc_now from clock.py.", None),
        (STORY, "session.py, clock.py, utc_now\n" * 9, "repeats itself"),
        (CHINESE, "做了一些工作。", "lost key terms"),
        (CHINESE, "超时的原因：令牌用了本地时区。", None),
    ],
)
def test_the_gate_rejects_what_is_empty_no_smaller_or_has_lost_its_terms(
    passages, summary, verdict
):
    found = objection(summary, gather(passages), 2000)
    assert verdict in found if verdict else found is None
