"""A made-up conversation as a host's file and as the requests that its host would send."""

import json
from pathlib import Path

from recall_tui import open_session
from recall_tui.live.proxy.requests import Conversations, Request
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.provider.protocols import sign
from tests.support.provider.rules import faults_of
from tests.support.provider.server import texts_in

ROUTES = {"anthropic": "/v1/messages", "chat": "/v1/chat/completions", "responses": "/v1/responses"}
BUILDERS = {
    "anthropic": builders.anthropic,
    "chat": builders.openai_chat,
    "responses": builders.responses,
}


def output(number, lines=60):
    return "\n".join(
        f"batch_{number} tray {tray}: baked at {170 + tray} degrees" for tray in range(lines)
    )


def step(number, lines=60):
    call = f"call_{number:024}"
    return Step(
        f"Baking {number}.", call, f"./bake {number}", output(number, lines), f"Try {number}."
    )


def story(steps=8, lines=60):
    """With Claude Code's file, step n is the messages 2n and 2n+1."""
    return [Ask("Why do the loaves burn?"), *(step(n, lines) for n in range(1, steps + 1))]


def save(path: Path, talk, builder=builders.claude):
    """Appends, as a host does, whatever the file lacks."""
    lines = [json.dumps(record) + "\n" for record in builder(talk)]
    known = len(path.read_text().splitlines()) if path.exists() else 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(lines[known:])
    return path


def write(path: Path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def records_in(path: Path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def messages_of(protocol, talk):
    messages = list(BUILDERS[protocol](talk))
    for message in messages:
        if message.get("type") == "reasoning":
            message["encrypted_content"] = sign(message["summary"][0]["text"])
        for block in message["content"] if isinstance(message.get("content"), list) else ():
            if block["type"] == "thinking":
                block["signature"] = sign(block["thinking"])
    return messages


def field(protocol):
    return "input" if protocol == "responses" else "messages"


def text(messages):
    return "\n".join(texts_in(messages))


class Steered:
    """A proxy's engine on one session, and the session as another process would have it."""

    def __init__(self, path, protocol="anthropic", settings=None):
        self.protocol = protocol
        self.session = open_session(path, settings=settings)
        own = open_session(path, settings=settings)
        self.conversations = Conversations(own.settings, own)

    def send(self, talk, route=""):
        return self.render(messages_of(self.protocol, talk), route)

    def render(self, messages, route=""):
        body = json.dumps({field(self.protocol): messages}).encode()
        sent = json.loads(self.conversations.render(Request(ROUTES[self.protocol] + route, body)))
        assert faults_of(self.protocol, sent) == []
        self.session.refresh()
        return sent[field(self.protocol)]
