"""What the format tests do to a session. Each step opens it anew, as a command would."""

import json
import os
from contextlib import contextmanager

from recall_tui import open_session

SUMMARY = "The second oven was the hot one."


def save_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@contextmanager
def steering(path):
    session = open_session(path)
    yield session
    session.write(force=True)
    os.utime(path, (0, 0))


def holding(session, words):
    """The first message that says these words."""
    return next(m for m in session.history.messages if words in session.show(m.id))


def between(session, first, last):
    return f"{holding(session, first).id}..{holding(session, last).id}"


def compress(path, first, last, summary=SUMMARY):
    with steering(path) as session:
        session.compress(between(session, first, last), summary=summary, force=True)


def prune(path):
    """One of each: a block, a discard, an extract and a hidden input."""
    with steering(path) as session:
        session.discard("call_3", inputs=True, force=True)
        session.discard("call_4", force=True)
        session.extract("call_5", note="All sixty trays baked.", force=True)
    compress(path, "Why do the loaves", "oven 2 tray")


def restore_all(path):
    """Gives the bytes of the restored file."""
    with steering(path) as session:
        session.restore_all()
    return path.read_bytes()


def texts(path):
    session = open_session(path)
    return [session.show(message.id) for message in session.history.messages]


def context(path):
    session = open_session(path)
    return [(message.role, session.bodies.text(message)) for message in session.history.context]
