"""A model on loopback that writes what a test tells it to."""

import re

from tests.support.provider.server import Reply


def faithful(prompt, lines=None):
    """A summary that names the files which its transcript reads, and fills about its room."""
    paths = re.findall(r"path: (\S+)", prompt)
    words = int(re.search(r"at most (\d+) words", prompt)[1])
    points = [
        f"- point {number}: the model saw {paths[number % len(paths)]} being read with care"
        for number in range(lines or max(4, words // 11))
    ]
    return "\n".join(("By the model", *points))


def answer_with(server, answer):
    """`answer` is the reply, or a function from the prompt to it."""
    server.reply_to = lambda request: Reply(
        answer(request.text) if callable(answer) else answer, thinking="", input_tokens=1
    )
