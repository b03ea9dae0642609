"""What the proofs share: a little work for a host to do, and recall-tui run as a person runs it."""

import json
import random
import re
import subprocess
from dataclasses import dataclass

from tests.e2e.harness import SECONDS
from tests.support.provider.server import Call, Reply

# Neither the example in a tool's description, nor the statement that follows the last block.
POINTER = re.compile(r"\[RCL:([a-z]):[0-9a-f]{12}\](?!, or an id| Where things stood)")
WORDS = re.findall(r"\w+", "the request cache worker retried opened closed after before queue slow")


@dataclass(frozen=True)
class Log:
    """A file in the host's project, the call that prints it, and a line from its middle."""

    name: str
    call: Call
    line: str


def make_log(host, name, lines=100):
    choose = random.Random(name).choices
    text = [f"{name} entry {n}: {' '.join(choose(WORDS, k=10))}" for n in range(lines)]
    (host.project / f"{name}.log").write_text("\n".join(text))
    return Log(name, host.shell(f"cat {name}.log"), text[lines // 2])


def reading(*logs):
    names = " and ".join(log.name for log in logs)
    return Reply(f"Reading {names}.", [log.call for log in logs], f"The cause may be in {names}.")


def closing(host):
    """Enough small steps that all before them is old enough to be pruned without --force."""
    return [*(Reply(calls=[host.shell(f"echo step {n}")]) for n in range(4)), Reply("All read.")]


def tool(host, name, **arguments):
    return Reply(calls=[host.recall_tool(name, **arguments)])


def steer(host, mode="manual"):
    """Has the host start under `recall-tui run` from now on or, with no mode, by itself."""
    host.wrapper = ["recall-tui", "run", "--mode", mode, "--"] if mode else []


def meanwhile(host, verb, *words):
    """A reply for which the host waits while another process changes the plan."""

    def reply(_):
        session = host.sessions()[-1]
        recall(host, verb, session, *(word(session) if callable(word) else word for word in words))
        return Reply(calls=[host.shell("echo going on")])

    return reply


def attempt(host, *arguments):
    command = ["recall-tui", *map(str, arguments), "--json"]
    return subprocess.run(
        command, env=host.env, cwd=host.project, capture_output=True, text=True, timeout=SECONDS
    )


def recall(host, *arguments):
    done = attempt(host, *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def write(host, session):
    """Writes. An exact restore can leave later reasoning invalid, and then offers this repair."""
    if recall(host, "write", session).get("warning"):
        recall(host, "doctor", session, "--fix", "--write")


def restore_all(host, session):
    recall(host, "restore", session, "--all")
    write(host, session)


def row_of(host, session, words):
    """The id of the first row of the timeline whose title has these words."""
    rows = recall(host, "timeline", session)["rows"]
    return next(row["id"] for row in rows if words in row["title"])


def expected_tokens(host, session):
    tokens = recall(host, "status", session)["tokens"]
    return tokens["current"] + tokens["overhead"]


def next_request(host, server, session, prompt="Go on."):
    """Resumes the host, and gives what it sent, which a provider would have accepted."""
    host.resume(session, prompt)
    assert server.faults == []
    assert prompt in server.last.text
    return server.last
