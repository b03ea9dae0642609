# ruff: noqa: E501

import zlib

import pytest

REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected."
    " The user provided the following reason for the rejection:  Use the damson folder"
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("<task>Keep the invoices.</task>", "<task>Keep the invoices.</task>"),
        ("<ide_opened_file>a.py</ide_opened_file>\nMend it.", "Mend it."),
        ("Mend it.\n<system-reminder>Be brief.</system-reminder>", "Mend it."),
        ("Explain <system-reminder>x</system-reminder>", "Explain <system-reminder>x</system-reminder>"),
        ("<command-message>fix</command-message><command-name>/fix</command-name>"
         "<command-args>the roof</command-args>", "/fix the roof"),
        ("<command-name>/model</command-name><command-args>opus</command-args>", None),
        ("<bash-stdout>a</bash-stdout><bash-stderr></bash-stderr>", None),
        ("<task-notification><task-id>1</task-id></task-notification>", None),
        ("[Request interrupted by user]", None),
        ("<system-reminder>\nThe user sent a new message while you were working:\nStop.\n\n"
         "IMPORTANT: After completing your task, reply.\n</system-reminder>", "Stop."),
    ],
)  # fmt: skip
def test_claude_codes_wrappers_are_not_the_users_words(claude, text, words):
    claude.ask(text)
    assert claude.said() == ([words] if words else [])
    assert claude.open().history.messages[0].role == ("user" if words else "note")


@pytest.mark.parametrize(
    ("host", "text", "words"),
    [
        ("claude", "<bash-stdout>a</bash-stdout> Push. <bash-stdout>b</bash-stdout>", []),
        ("claude", "<bash-stdout></bash-stdout><bash-stderr></bash-stderr> Push.</bash-stderr>", []),
        ("claude", "<task-notification>a</task-notification>\nRead the output file.", []),
        ("claude", "<ide_selection></ide_selection> Push.</ide_selection>\nDig.", ["Dig."]),
        ("claude", "<system-reminder></system-reminder> Push.</system-reminder>", []),
        ("claude", "<system-reminder>a</system-reminder>Dig.\n<system-reminder>b</system-reminder>", ["Dig."]),
        ("codex", "<user_shell_command></user_shell_command> Push.</user_shell_command>", []),
        ("pi", '<file name="a">\n</file>\nPush.\n</file>\n<file name="b"></file>\nDig.', ["Dig."]),
    ],
)  # fmt: skip
def test_an_output_that_closes_the_hosts_tag_is_still_no_word_of_the_users(
    request, host, text, words
):
    log = request.getfixturevalue(host)
    log.ask(text)
    session = log.open()
    assert [p.said for p in session.bodies.passages(session.history.messages) if p.said] == words


def test_a_search_for_the_users_words_finds_all_of_them_and_no_others(claude):
    claude.ask("<task>Pick the damson.</task>")
    asked = [{"question": 'Which "fruit"?'}, {"question": "How many?"}]
    answers = '"Which "fruit"?"="A "ripe" damson", "How many?"="Six"'
    result = f"User has answered your questions: {answers}. You can now continue."
    claude.call("AskUserQuestion", result, questions=asked)
    claude.call("Bash", REFUSAL, failed=True, command="./export")
    claude.call("Bash", "damson: the user said: hello", command="cat damson")
    claude.ask(
        [
            {"type": "text", "text": "<ide_selection>damson</ide_selection>"},
            {"type": "text", "text": "Look."},
        ]
    )
    queued = {"type": "queued_command", "prompt": "<also>A second damson.</also>"}
    claude.add("user", "", type="attachment", attachment=queued)
    hits = claude.open().search("damson", role="user").hits
    assert {hit.id for hit in hits} == {"m1", "m3", "m5", "m9"}
    assert claude.said()[1:3] == ['A "ripe" damson\nSix', "Use the damson folder"]


def test_a_message_that_is_now_the_users_keeps_the_key_that_plans_name_it_by(codex):
    text = "<task>Keep the invoices.</task>"
    codex.ask(text)
    (message,) = codex.open().history.messages
    assert (message.role, message.key) == ("user", f"note:{zlib.crc32(text.encode()):08x}")


@pytest.mark.parametrize(
    ("host", "texts"),
    [
        ("codex", ["\n# Files mentioned by the user:\n\n## a: /a\n\n## My request for Codex:\nDig."]),
        ("codex", ["<skill>\n<name>x</name>\n</skill>", "PLEASE IMPLEMENT THIS PLAN:\n# Dig."]),
        ("claude", ["Implement the following plan:\n\n# Dig."]),
        ("claude", ["<task>\nDig.\n</task>"]),
        ("pi", ['<skill name="x" location="/x">\nRules.\n</skill>\n\nDig.']),
        ("pi", ["/mode", "Dig."]),
    ],
)  # fmt: skip
def test_a_title_is_the_first_request(request, host, texts):
    log = request.getfixturevalue(host)
    for text in texts:
        log.ask(text)
    assert log.open().status().title == "Dig."
