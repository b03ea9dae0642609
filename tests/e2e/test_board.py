"""The board beside a real host, which runs as it is: not installed into, and with no wrapper."""

import re

import pytest

from tests.support.provider.server import Reply
from tests.support.screen import open_screen


@pytest.mark.parametrize("host", ["claude", "pi"], indirect=True)
def test_the_board_sees_a_host_come_work_rest_and_go(host, server):
    with open_screen(host) as screen:
        screen.tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", host.project, "recall-tui")
        board = type(screen)(host, screen._socket, "%1")
        board.wait_for("No sessions")
        screen.start()
        waits = host.shell("sh -c 'until [ -e go ]; do sleep 0.2; done'")
        server.script(Reply(calls=[waits]), Reply("The oven is hot."))
        screen.command("Heat the oven.")
        board.until(lambda: re.search(r"(working|waiting).*\n.*sleep", board.text), "the call")
        (host.project / "go").touch()
        if "◆ waiting" in board.text:
            screen.press("Enter")
        board.until(lambda: re.search(r"○ idle.*\n.*oven is hot", board.text), "the answer")
        board.tmux("resize-window", "-t", "%1", "-x", 170, "-y", 16)
        board.wait_for(" a call · not steered")
        screen.quit()
        board.wait_for("Earlier")
