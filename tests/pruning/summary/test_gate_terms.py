import json

import pytest

from recall_tui.core.content import Passage, path_in
from recall_tui.hosts.calls.toolset import ToolCall
from recall_tui.hosts.chat.format import TOOLS
from recall_tui.pruning.summary.gate import Evidence, objection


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
    found = objection(summary, passages, 2000, Evidence(passages))
    assert verdict in found if verdict else found is None
