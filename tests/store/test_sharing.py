"""Real processes at one plan, and a host that goes on writing."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import pytest

from recall_tui import open_session
from recall_tui.maintenance import inspection
from tests.support import builders
from tests.support.builders import Ask, Step, log
from tests.support.driver import opened
from tests.support.provider.server import ModelServer
from tests.support.shapes import BY_NAME

OVENS = 24
STORY = (
    Ask("Try every oven."),
    *(Step(f"Oven {n}.", f"call_{n}", f"./bake {n}", log(n)) for n in range(OVENS)),
    *[Ask("Anything else?"), Step("No.")] * 6,
    Ask("Sure?"),
)
STEERER = """
import sys
from recall_tui import open_session
path, *calls = sys.argv[1:]
session = open_session(path)
print(flush=True)
input()
for call in calls:
    session.compress(call, summary=f"Ran {call}.")
    session.write(force=True)
"""


@pytest.fixture
def start():
    with ExitStack() as stack:

        def start(*words):
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen([sys.executable, *words], **pipes))
            stack.callback(process.kill)
            return process

        yield start


def test_writers_at_once_lose_no_step_and_share_no_block_number(save, restored, start, home):
    path = save("claude", content=(original := BY_NAME["claude"].content(STORY)))
    calls = [f"call_{n}" for n in range(OVENS)]
    writers = [start("-c", STEERER, path, *calls[at::4]) for at in range(4)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        print(file=writer.stdin, flush=True)
    assert [writer.wait(100) for writer in writers] == [0] * 4
    assert sorted(block.op.number for block in open_session(path).view.blocks) == [
        *range(1, OVENS + 1)
    ]
    sent = BY_NAME["claude"].sent(path)
    assert all(f"Ran {call}." in sent for call in calls)
    assert not inspection.verify(home).faults
    assert restored(path) == original


def ask_mcp(server, id, method, **params):
    message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
    print(json.dumps(message), file=server.stdin, flush=True)
    return json.loads(server.stdout.readline())["result"]


def test_the_tui_cli_proxy_and_mcp_server_share_one_plan(save, restored, start, recall):
    path = save("claude", content=(original := BY_NAME["claude"].content(STORY)))
    request = {"model": "m", "max_tokens": 9, "messages": list(builders.anthropic(STORY))}
    request["tools"] = [{"name": "bash", "input_schema": {"type": "object"}}]
    by_tui, by_cli, by_mcp = ([f"call_{n}" for n in range(at, 12, 3)] for at in (3, 1, 2))

    async def use_tui(begin):
        async with opened(path) as person:
            others = begin()
            for call in by_tui:
                await person.go_to(call)
                await person.press("d")
            await asyncio.gather(*map(asyncio.wrap_future, others))
            await person.until(lambda: len(person.session.view.hidden) == 11)

    with ModelServer() as model, ThreadPoolExecutor() as pool:
        mcp = start("-m", "recall_tui", "mcp", "--session", path)
        proxy = start(
            "-m", "recall_tui", "proxy", "--upstream", model.url, "--session", path, "--json"
        )
        client = {"name": "test", "version": "1"}
        ask_mcp(
            mcp, 0, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=mcp.stdin)
        url = json.loads(proxy.stdout.readline())["url"]

        def send():
            httpx.post(f"{url}/v1/messages", json=request, timeout=60).raise_for_status()

        def use_mcp():
            for id, call in enumerate(by_mcp, 1):
                answer = ask_mcp(
                    mcp, id, "tools/call", name="discard", arguments={"targets": [call]}
                )
                assert not answer.get("isError"), answer
                send()

        def begin():
            return [
                pool.submit(use_mcp),
                *(pool.submit(recall, "discard", path, c, cold=True) for c in by_cli),
            ]

        asyncio.run(use_tui(begin))
        send()
        assert model.last.text.count("[RCL:o:") == 11 and not model.faults
    session = open_session(path)
    assert sorted(step.by for step in session.steps) == ["agent"] * 4 + ["person"] * 7
    assert session.write(force=True).changes == 11
    assert restored(path) == original
