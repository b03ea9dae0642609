"""Measures sessions in another process, which can be ended at any moment.

In a thread, reading would compete with the screen for the interpreter, and a huge session's memory
would stay with the app. The process reads a listing from each line, and answers with a line.
"""

import gc
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

import msgspec
from msgspec import structs

from recall_tui.core.errors import NO_MEMORY, RecallError
from recall_tui.core.terminal import printable
from recall_tui.session.overview import cache
from recall_tui.session.overview.values import Overview, Unreadable
from recall_tui.store.settings import load_settings
from recall_tui.transcript.discovery.listings import Listing

_ENDED = Unreadable("the process that was reading it ended; open it to see why")


class Worker:
    """One thread at a time may `measure`, and any thread may `close`."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
        )  # fmt: skip
        self._busy = threading.Lock()

    def measure(self, listing: Listing, with_prune: bool = False) -> Overview | Unreadable:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        with self._busy, suppress(OSError, ValueError, msgspec.MsgspecError):
            # Unlike msgspec, `json` takes a file name that is not valid UTF-8.
            requests.write(json.dumps([structs.asdict(listing), with_prune]).encode() + b"\n")
            requests.flush()
            answer = msgspec.json.decode(answers.readline(), type=Overview | str)
            return Unreadable(answer) if isinstance(answer, str) else answer
        return _ENDED

    def close(self) -> None:
        """Returns at once. A `measure` that is under way gives up."""
        self._process.terminate()
        threading.Thread(target=self._reap, daemon=True).start()

    def _reap(self) -> None:
        with self._busy, suppress(OSError):
            self._process.communicate()


def main() -> None:
    # Exiting by an exception removes temporary files, and stops a host's export.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    settings = load_settings()
    gc.freeze()
    gc.disable()  # collecting frees nothing while a session is open
    for line in sys.stdin:
        answer: Overview | str
        try:
            fields, with_prune = json.loads(line)
            answer = cache.measure(Listing(**fields), settings, with_prune)
        except (RecallError, OSError) as error:
            answer = printable(str(error))
        except MemoryError:
            answer = NO_MEMORY
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()
        gc.collect()


if __name__ == "__main__":
    try:
        main()
    finally:
        os._exit(0)  # freeing a huge session object by object would take seconds
