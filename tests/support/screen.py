"""A terminal in a tmux server of its own, in which a real host is used as a person uses it.

with open_screen(host) as screen:       # a shell in the host's project
    screen.start()                      # `host.wrapper`, the host, and a wait for its prompt
    screen.ask("Find the fault.", server)
    screen.command("/clear")
    screen.quit()
"""

import json
import shlex
import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
import pytest

from tests.support.provider.server import Reply

SECONDS = 120
SHELL_PROMPT = "shell>"


class Signs(NamedTuple):
    ready: str  # on the screen once the host takes a prompt
    busy: str  # on the screen while it works
    quit: str


SIGNS = {
    "claude": Signs("for agents", "esc to interrupt", "/exit"),
    "codex": Signs("for shortcuts", "esc to interrupt", "/quit"),
    "opencode": Signs("ctrl+p", "esc interrupt", "/exit"),
    "pi": Signs("%/200k", "Working", "/quit"),
}


class Screen:
    def __init__(self, host, socket, pane="%0"):
        self.host, self._socket, self._pane = host, socket, pane
        self.signs = SIGNS[host.name]

    def tmux(self, *words):
        command = ["tmux", "-u", "-S", self._socket, "-f", "/dev/null", *map(str, words)]
        done = subprocess.run(command, env=self.host.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def panes(self):
        ids = self.tmux("list-panes", "-F", "#{pane_id}").split()
        return [Screen(self.host, self._socket, id) for id in ids]

    @property
    def text(self):
        return self.tmux("capture-pane", "-p", "-J", "-t", self._pane)

    @property
    def look(self):
        """With its colours, which may be all that shows a choice."""
        return self.tmux("capture-pane", "-p", "-e", "-t", self._pane)

    def until(self, condition, what="a condition", seconds=SECONDS):
        """Gives the condition's first true value, or fails with what the screen shows."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"waited in vain for {what}:\n{self.text}"
            time.sleep(0.1)
        return value

    def wait_for(self, text):
        self.until(lambda: text in self.text, repr(text))

    def press(self, *keys):
        """By tmux's names: Enter, Escape, Up, C-c."""
        self.tmux("send-keys", "-t", self._pane, *keys)

    def command(self, text):
        """Types a line. Enter waits for the echo, or a host would take it for part of a paste."""
        before = self.text
        self.press("-l", "--", text)
        self.until(lambda: (now := self.text) != before and text[-20:] in now, repr(text))
        time.sleep(0.2)
        self.press("Enter")

    def shell(self, *words):
        self.command(f"clear; {shlex.join(map(str, words))}")

    def start(self, *arguments):
        self.shell(*self.host.wrapper, self.host.name, *arguments)
        # On a busy machine OpenCode takes over a minute to draw its first screen.
        self.until(lambda: self.signs.ready in self.text, "the host's prompt", 4 * SECONDS)

    def ask(self, prompt, server, *replies):
        """Has the model give these replies and then a last one. Gives the request for that one."""
        last, asked = f"Answer {len(server.requests)} is complete.", []
        server.script(*replies, lambda request: asked.append(request) or Reply(last))
        self.command(prompt)
        self.wait_for(last)
        self.until(lambda: self.signs.busy not in self.text, "the turn's end")
        return asked[0]

    def wait_for_shell(self):
        self.until(lambda: self.text.rstrip().endswith(SHELL_PROMPT), "the shell")

    def quit(self):
        self.command(self.signs.quit)
        self.wait_for_shell()


@contextmanager
def open_screen(host, columns=120, rows=40):
    """All that was started in it ends with the block, a host's daemon included."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    _answer_first_questions(host)
    with TemporaryDirectory() as folder:  # pytest's paths are too long for a socket
        screen = Screen(host, f"{folder}/tmux")
        shell = ["env", f"PS1={SHELL_PROMPT} ", f"TEST_SCREEN={folder}", "bash", "--norc"]
        screen.tmux("new-session", "-d", "-x", columns, "-y", rows, "-c", host.project, *shell)
        try:
            screen.wait_for_shell()
            yield screen
        finally:
            screen.tmux("kill-server")
            for process in psutil.process_iter():
                with suppress(psutil.Error):
                    if process.environ().get("TEST_SCREEN") == folder:
                        process.kill()


def _answer_first_questions(host):
    """The key and the folder are trusted already, so that the first screen is the prompt."""
    if host.name == "claude":
        state = json.loads((host.home / ".claude.json").read_text())
        state["customApiKeyResponses"] = {"approved": ["dummy"], "rejected": []}
        state["projects"] = {str(host.project): {"hasTrustDialogAccepted": True}}
        state |= {"hasSeenAutoDefaultNudge": True, "hasSeenAutoDefaultNotice": True}
        host.put(".claude.json", json.dumps(state))
    elif host.name == "codex":
        host.put(".codex/auth.json", json.dumps({"OPENAI_API_KEY": "dummy"}))
        config = (host.home / ".codex/config.toml").read_text()
        if (table := f'[projects."{host.project}"]') not in config:
            host.put(".codex/config.toml", f'{config}\n{table}\ntrust_level = "trusted"\n')
