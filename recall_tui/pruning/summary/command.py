"""Running a program that answers the text on its standard input."""

import asyncio
import codecs
import tempfile
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

_COMPLAINT_BYTES = 4000


class CommandFailed(Exception):
    def __init__(self, status: int, complaint: str) -> None:
        super().__init__(status)
        self.status, self.complaint = status, complaint


async def run(
    command: Sequence[str], text: str, folder: Path, env: Mapping[str, str] | None = None
) -> AsyncGenerator[str, None]:
    """Its output as it comes. Closing the generator ends the program and its children."""
    with tempfile.TemporaryFile() as question, tempfile.TemporaryFile() as complaints:
        question.write(text.encode(errors="replace"))
        question.seek(0)
        process = await asyncio.create_subprocess_exec(
            *command,
            stdin=question,
            stdout=asyncio.subprocess.PIPE,
            stderr=complaints,
            cwd=folder,
            env=env,
        )
        try:
            decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
            while process.stdout and (chunk := await process.stdout.read(65536)):
                yield decoder.decode(chunk)
            if status := await process.wait():
                complaints.seek(0)
                complaint = complaints.read(_COMPLAINT_BYTES).decode(errors="replace")
                raise CommandFailed(status, complaint)
        finally:
            if process.returncode is None:
                _end_with_children(process.pid)
                with suppress(TimeoutError):
                    await asyncio.wait_for(process.communicate(), 1)


def _end_with_children(pid: int) -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for process in (*parent.children(recursive=True), parent):
            with suppress(psutil.Error):
                process.kill()
