from functools import partial

import pytest

from recall_tui.core.content import Passage
from recall_tui.pruning.summary.gate import Evidence
from recall_tui.pruning.writers import objection_to

RANGE = [
    Passage(
        "m1", "user", "text", "Don't touch the **public** API, ever.\n请不要修改数据库的表结构。"
    ),
    Passage(
        "m2",
        "assistant",
        "input",
        "",
        arguments={"command": 'cd web/app\necho "one two\nthree four"'},
    ),
    Passage(
        "m3", "tool", "output", "src/auth/session.ts:12\nlib/token.py\nC:\\work\\tool\\main.rs"
    ),
    Passage("m4", "assistant", "input", "", path="/home/ann/shop/docs/guide.md"),
]


@pytest.mark.parametrize(
    "line",
    [
        "Edited `src/auth/session.ts:12`, **token.py** and ./lib/token.py.",
        "web/app/src/auth/session.ts was read from the other folder",
        "docs/guide.md, ~/shop/docs/guide.md and /home/ann/shop/docs",
        "tool/main.rs and C:\\work\\tool\\main.rs",
        "session.ts/token.py both changed",
        "read/write and/or I/O, 3/4 passed, e.g. v1.2.3 of Node.js/Next.js, config.timeout, /help",
        "src/**/*.test.ts, src/{a,b}.ts, <name>.json and src/.../other.ts",
        'The user said "don’t touch the public API" (m1), and "Don\'t touch … API, ever".',
        "“请不要修改数据库的表结构”",
        'It printed "one two three four", the "happy path", and `f("any four words here")`.',
    ],
)
def test_what_the_range_holds_or_is_no_claim_passes(line):
    assert Evidence(RANGE).unfounded(line) == []


@pytest.mark.parametrize(
    ("line", "claim"),
    [
        ("Edited src/auth/login.ts.", "src/auth/login.ts"),
        ("Edited lib/session.ts.", "lib/session.ts"),
        ("Edited src/auth/token.py.", "src/auth/token.py"),
        ("Edited `ession.ts`", "ession.ts"),
        ("Edited session.tsx", "session.tsx"),
        ("修改了schema.sql文件", "schema.sql"),
        ("The key is in /etc/shop/keys", "/etc/shop/keys"),
        ('The user said "do touch the public API".', '"do touch the public API"'),
        ("用户说“请删除数据库的全部内容”", '"请删除数据库的全部内容"'),
    ],
)
def test_a_path_or_quotation_that_the_range_lacks_is_named(line, claim):
    assert Evidence(RANGE).unfounded(line) == [claim]


def test_the_gate_does_not_ask_for_names_that_only_a_log_printed(story):
    noise = "".join(f"warning: unused local_{number % 9}x\n" for number in range(300))
    story.ask("Why does tile_writer.cpp not link?")
    story.call("bash", noise, command="make tile_test")
    story.say("It needs find_package for zlib.")
    summary = "tile_writer.cpp did not link for want of zlib."
    assert objection_to(story.open().draft(), "m1..m4", summary) is None


def test_of_a_range_that_is_one_log_any_name_will_do(story):
    story.ask("Run the build.")
    story.call("bash", "".join(f"compiling unit_{n}.cpp\n" for n in range(200)), command="make")
    story.say("It ended.")
    check = partial(objection_to, story.open().draft())
    assert check("m1..m4", "The build got as far as unit_199.cpp.") is None
    assert "lost key terms" in check("m1..m4", "I cannot help with that.")
