"""Asking the session's own host, which the user has logged in, as if it were a bare model."""

import asyncio
import shutil
import tempfile
import threading
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.core.wording import one_line
from recall_tui.hosts.writer import HostSummariser, SummariserRequest, unsteered_environment
from recall_tui.pruning.summary import command
from recall_tui.pruning.summary.model import Prompt, supervise


def ask_agent(
    writer: HostSummariser, prompt: Prompt, timeout_ms: int, cancel: threading.Event
) -> str:
    """The reply to a prompt of one turn. Blocks: call it off any event loop."""
    with tempfile.TemporaryDirectory(prefix="recall-", ignore_cleanup_errors=True) as root:
        folder, scratch = Path(root, "empty"), Path(root, "scratch")
        env = unsteered_environment() | {"PWD": str(folder)}
        program = str(Path(shutil.which(writer.program) or writer.program).absolute())
        try:
            folder.mkdir()
            scratch.mkdir()
            start = writer.invocation(
                SummariserRequest(program, prompt.system, folder, scratch, env)
            )
            text = writer.escape("\n\n".join(prompt.turns))
            output = command.run([program, *start.arguments], text, folder, {**env, **start.env})
            return asyncio.run(supervise(_reply(writer, output), timeout_ms, None, cancel))
        except (OSError, UnicodeError) as error:
            raise RecallError(f"cannot run `{writer.program}`: {error}") from error


async def _reply(
    writer: HostSummariser, output: AsyncGenerator[str, None]
) -> AsyncGenerator[str, None]:
    pieces, failure = [], None
    try:
        async with aclosing(output):
            async for piece in output:
                pieces.append(piece)
    except command.CommandFailed as error:
        failure = error
    try:
        reply = writer.reply("".join(pieces))
    except RecallError as error:
        raise RecallError(f"`{writer.program}` failed: {one_line(str(error))}") from None
    if failure:  # hosts give the cause, such as a missing log-in, last and on either stream
        cause = (reply.strip() or failure.complaint.strip()).rpartition("\n")[2]
        raise RecallError(
            f"`{writer.program}` ended with status {failure.status}: {one_line(cause)}"
        )
    yield reply
