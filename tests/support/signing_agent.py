"""An agent whose reasoning is signed, and checked as its provider would check it."""

import json
from contextlib import contextmanager

from recall_tui import open_session
from recall_tui.live.proxy.requests import Conversations, Request
from recall_tui.store.settings import load_settings
from tests.support import hosts_in_miniature as miniature
from tests.support.provider.rules import faults_of
from tests.support.provider.signatures import Signatures

MODEL = "claude-opus-5-5"


class Agent:
    """A host with a Claude Code file, whose every reply thinks and is signed for its request."""

    def __init__(self, path, model=MODEL):
        self.file, self.model = miniature.Claude(path), model
        self.signatures, self.proxy, self.tools = Signatures(), None, []

    def open(self):
        return open_session(self.file.path, count=False)

    @contextmanager
    def steered(self, tools=(), **settings):
        session = open_session(self.file.path, settings=load_settings(None, settings), count=False)
        self.proxy, self.tools = Conversations(session.settings, session), list(tools)
        yield
        self.proxy.close()
        self.proxy, self.tools = None, []

    def request(self):
        messages = []
        for role, blocks in self.file.context():
            if messages and messages[-1]["role"] == role:
                messages[-1]["content"] += blocks
            else:
                messages.append({"role": role, "content": list(blocks)})
        body = {"model": self.model, "tools": self.tools, "messages": messages}
        if self.proxy is None:
            return body
        return json.loads(self.proxy.render(Request("/v1/messages", json.dumps(body).encode())))

    def faults(self):
        return faults_of("anthropic", self.request(), self.signatures)

    def thinking(self):
        blocks = (block for message in self.request()["messages"] for block in message["content"])
        return [block["thinking"].split()[0] for block in blocks if block["type"] == "thinking"]

    def reply(self, name, block):
        body = self.request()
        assert faults_of("anthropic", body, self.signatures) == []
        text = f"{name} {'is worth a thought. ' * 20}"
        signed = {"thinking": text, "signature": self.signatures.issue(text, body)}
        reply = {"id": f"msg_{self.file.count}", "model": self.model}
        for one in ({"type": "thinking", **signed}, block):
            self.file.message("assistant", [one], **reply)

    def turn(self, name, meanwhile=lambda: None):
        """Its thinking is called `name`, and then `name.`; its call is `call(name)`."""
        self.file.ask(f"Please look at {name}.")
        self.reply(name, {"type": "tool_use", "id": call(name), "name": "Bash", "input": {}})
        result = {"type": "tool_result", "tool_use_id": call(name), "content": miniature.log(name)}
        self.file.message("user", [result])
        meanwhile()
        self.reply(f"{name}.", {"type": "text", "text": f"That was {name}."})


def call(name):
    return f"toolu_{name:_>20}"
