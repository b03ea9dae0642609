"""Asking the user's own model: at an OpenAI-compatible or Anthropic endpoint, or by a command."""

import asyncio
import os
import shlex
import tempfile
import threading
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import orjson

from recall_tui.core.errors import Cancelled, RecallError
from recall_tui.core.wording import one_line
from recall_tui.hosts.providers.network import Upstream, cause_of
from recall_tui.hosts.writer import unsteered_environment
from recall_tui.pruning.summary import command
from recall_tui.store.settings import ModelSettings

LONGEST_REPLY = 1_000_000
_TICK_SECONDS = 0.1


@dataclass(frozen=True)
class ReplyProgress:
    seconds: float
    characters: int


@dataclass(frozen=True)
class Prompt:
    system: str
    turns: Sequence[str]  # the user's and the model's by turns, the user's first and last
    max_tokens: int = 2000
    effort: str | None = None


def ask(
    model: ModelSettings,
    prompt: Prompt,
    *,
    progress: Callable[[ReplyProgress], None] | None = None,
    cancel: threading.Event | None = None,
) -> str:
    """The model's reply, within `model.timeout_ms`. Blocks: call it off any event loop."""
    if not model.configured:
        raise RecallError("no model is configured; set model.endpoint or model.command")
    reply = _run(model.command, prompt) if model.command else _request(model, prompt)
    return asyncio.run(supervise(reply, model.timeout_ms, progress, cancel or threading.Event()))


async def supervise(
    reply: AsyncGenerator[str, None],
    timeout_ms: int,
    progress: Callable[[ReplyProgress], None] | None,
    cancel: threading.Event,
) -> str:
    """The whole of a streamed reply, unless it is cancelled or takes too long."""
    pieces: list[str] = []
    characters = 0

    async def collect() -> None:
        nonlocal characters
        async with aclosing(reply):
            async for piece in reply:
                pieces.append(piece)
                if (characters := characters + len(piece)) > LONGEST_REPLY:
                    raise RecallError(f"the model's reply passed {LONGEST_REPLY:,} characters")

    # On leaving, asyncio.run cancels this task, which closes the connection or ends the command.
    task, start = asyncio.create_task(collect()), time.monotonic()
    while not cancel.is_set():
        if (await asyncio.wait([task], timeout=_TICK_SECONDS))[0]:
            task.result()
            return "".join(pieces).rpartition("</think>")[2].strip()
        if (seconds := time.monotonic() - start) * 1000 > timeout_ms:
            limit = f"{timeout_ms / 1000:g} s"
            raise RecallError(f"the model did not finish in {limit}; raise timeoutMs")
        if progress:
            progress(ReplyProgress(seconds, characters))
    raise Cancelled("cancelled")


async def _request(model: ModelSettings, prompt: Prompt) -> AsyncGenerator[str, None]:
    import aiohttp  # slow to load, and a command needs none

    url, headers, body = _request_parts(model, prompt)
    try:
        async with (
            Upstream.at(url).client(
                timeout=aiohttp.ClientTimeout(total=None), read_bufsize=LONGEST_REPLY
            ) as client,
            # A redirect would take the key and the session's text to another address.
            client.post(url, headers=headers, json=body, allow_redirects=False) as response,
        ):
            if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                reason = (await response.read()).decode(errors="replace")
                reason = one_line(reason.replace(_key(model) or "\0", "…"))
                raise RecallError(f"the model's endpoint answered {response.status}: {reason}")
            async for raw in response.content:
                line = raw.decode(errors="replace")
                if line.startswith("data:") and line[5:].strip() not in ("", "[DONE]"):
                    yield _text_of(line[5:])
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, ValueError) as error:
        reason = cause_of(error)
        raise RecallError(f"cannot reach the model ({reason}); check model.endpoint") from error


def _request_parts(
    model: ModelSettings, prompt: Prompt
) -> tuple[str, dict[str, str], dict[str, Any]]:
    messages = [
        {"role": ("user", "assistant")[number % 2], "content": text}
        for number, text in enumerate(prompt.turns)
    ]
    body: dict[str, Any] = {"model": model.name or "default", "stream": True}
    key, base = _key(model), (model.endpoint or "").rstrip("/")
    if model.api == "anthropic":
        path = "/messages"
        headers = {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}
        body |= {"system": prompt.system, "messages": messages, "max_tokens": prompt.max_tokens}
        body |= {"output_config": {"effort": prompt.effort}} if prompt.effort else {}
    else:
        path = "/chat/completions"
        headers = {"authorization": f"Bearer {key}"} if key else {}
        body["messages"] = [{"role": "system", "content": prompt.system}, *messages]
        # OpenAI's newer models refuse the old name, and many compatible servers know no other.
        renamed = base.startswith("https://api.openai.com")
        body["max_completion_tokens" if renamed else "max_tokens"] = prompt.max_tokens
        body |= {"reasoning_effort": prompt.effort} if prompt.effort else {}
    base = base.removesuffix(path)
    # Anthropic base URLs are given without the version, OpenAI's with it.
    unversioned = not base.endswith("/v1") if model.api == "anthropic" else base.count("/") < 3
    return base + ("/v1" if unversioned else "") + path, headers, body


def _key(model: ModelSettings) -> str | None:
    if model.api_key_env and not os.environ.get(model.api_key_env):
        raise RecallError("the variable that model.apiKeyEnv names is not set; export it")
    return os.environ[model.api_key_env].strip() if model.api_key_env else None


def _text_of(data: str) -> str:
    try:
        event = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise RecallError("the model's endpoint sent no valid events; check model.api") from error
    match event:
        case {"choices": [{"delta": {"content": str(text)}}, *_]} | {"delta": {"text": str(text)}}:
            return text
        case {"error": problem} if problem:
            raise RecallError(f"the model's endpoint failed: {one_line(str(problem))}")
    return ""


async def _run(line: str, prompt: Prompt) -> AsyncGenerator[str, None]:
    # An empty folder keeps an agent's command away from the project's files and settings.
    with tempfile.TemporaryDirectory() as folder:
        try:
            program, *arguments = shlex.split(line) or [line]
            program = os.path.expanduser(program)  # noqa: PTH111 (a bare name must stay bare)
            output = command.run(
                [program, *arguments], _as_text(prompt), Path(folder), unsteered_environment()
            )
            async with aclosing(output):
                async for piece in output:
                    yield piece
        except (OSError, ValueError) as error:
            raise RecallError(f"cannot run model.command: {error}") from error
        except command.CommandFailed as failure:
            reason = one_line(failure.complaint)
            raise RecallError(
                f"model.command ended with status {failure.status}: {reason}"
            ) from None


def _as_text(prompt: Prompt) -> str:
    turns = (
        f"You replied:\n{text}" if number % 2 else text for number, text in enumerate(prompt.turns)
    )
    return "\n\n".join((prompt.system, *turns))
