"""Summaries by a model: in parallel, through the gate, and with the digest to fall back on."""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import orjson

from recall_tui.core.errors import Cancelled, RecallError
from recall_tui.core.fencing import fenced, unfenced
from recall_tui.core.terminal import printable
from recall_tui.pruning.summary.digest import essential_tokens, exact_facts
from recall_tui.pruning.summary.facts import gather
from recall_tui.pruning.summary.gate import Evidence, objection, strike_unfounded
from recall_tui.pruning.summary.model import Prompt
from recall_tui.pruning.summary.prompt import summary_prompt
from recall_tui.pruning.summary.reading import lead_in, shown_passages
from recall_tui.pruning.summary.summariser import (
    Summariser,
    Summary,
    SummaryRequest,
    Watch,
    WritingProgress,
)
from recall_tui.pruning.summary.verbatim import verbatim_parts
from recall_tui.store import index
from recall_tui.store.home import Home
from recall_tui.store.settings import Writer

Ask = Callable[[Prompt, threading.Event], str]

AT_ONCE = 4
APPENDIX_SHARE = 0.3  # of the room, for the exact facts below the model's text
_MOST_FOR_WORDS = 0.6  # of the room, if the user's words need more than that share
CUT_MARK = "[… cut to fit …]"
_MOST_CUT = 0.5  # of a summary's lines
_TICK_SECONDS = 0.1
_CODE_BLOCK = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)


class ReplyCache:
    """Replies that passed the gate, by their prompt, so that no block is paid for twice."""

    def __init__(self, home: Home, session: Path, model: str, afresh: bool = False) -> None:
        """`model` tells one model from another. With `afresh`, nothing is found."""
        self._home, self._model, self._afresh = home, model, afresh
        self._session = index.key_of(session)

    def get(self, prompt: Prompt) -> str | None:
        kept = {} if self._afresh else index.entries(self._home, self._kind(prompt))
        return next((entry.value.decode(errors="replace") for entry in kept.values()), None)

    def put(self, prompt: Prompt, reply: str) -> None:
        entry = index.Entry(index.Basis(), reply.encode(errors="replace"))
        index.keep(self._home, self._kind(prompt), {self._session: entry})

    def _kind(self, prompt: Prompt) -> str:
        """The prompt is all that a reply depends on, so the entry is never stale."""
        texts = (self._model, prompt.system, *prompt.turns)
        key = orjson.dumps([text.encode(errors="replace").decode() for text in texts])
        return f"summary {hashlib.sha256(key).hexdigest()[:32]}"


class ModelSummariser(Summariser):
    def __init__(
        self, writer: Writer, ask: Ask, cache: ReplyCache, most_characters: int, watch: Watch
    ) -> None:
        self.writer = writer
        self._ask, self._cache, self._most_characters = ask, cache, most_characters
        self._watch = watch
        self._failures: list[RecallError] = []  # since the last answer

    def write(self, requests: Sequence[SummaryRequest]) -> list[Summary]:
        progress, cancel = self._watch.progress, self._watch.cancel or threading.Event()
        start, stop = time.monotonic(), threading.Event()
        pool = ThreadPoolExecutor(AT_ONCE, "summary")
        try:
            futures = [pool.submit(self._write_one, request, stop) for request in requests]
            waiting = set(futures)
            while waiting:
                if cancel.is_set():
                    raise Cancelled("cancelled")
                waiting = wait(waiting, _TICK_SECONDS).not_done
                if progress:
                    done = len(futures) - len(waiting)
                    progress(WritingProgress(done, len(futures), time.monotonic() - start))
            return [future.result() for future in futures]
        finally:  # on Ctrl+C too, no request or program is left running
            stop.set()
            pool.shutdown(cancel_futures=True)

    def _write_one(self, request: SummaryRequest, stop: threading.Event) -> Summary:
        try:
            return self._by_model(request, stop)
        except Cancelled:
            raise
        except RecallError as error:
            notice = f"used the digest, not the {self.writer}: {error}"
            return Summary(request.digest, "digest", notice)

    def _by_model(self, request: SummaryRequest, stop: threading.Event) -> Summary:
        reading, count = request.reading, request.count
        passages = list(shown_passages(reading, request.items))
        account = gather(reading, reading.view.originals(request.items), verbatim_parts(reading))
        for_words = min(essential_tokens(account), request.aim * _MOST_FOR_WORDS)
        facts = exact_facts(account, int(max(request.aim * APPENDIX_SHARE, for_words)))
        before = lead_in(reading, request.first)
        prompt = summary_prompt(before, passages, request.aim - count(facts), self._most_characters)
        cached = self._cache.get(prompt)
        reply = cached or self._answer(prompt, stop)
        evidence = Evidence([*before, *passages])
        summary, struck = strike_unfounded(_tidied(reply), evidence)
        if fault := objection(summary, passages, request.size, evidence):
            raise RecallError(fault)
        summary = fenced(
            _cut_to_fit(summary, lambda text: count(f"{fenced(text)}\n{facts}") <= request.most)
        )
        if not cached:
            self._cache.put(prompt, reply)
        # The room that the model left goes to more of the facts.
        text = f"{summary}\n{exact_facts(account, request.aim - count(summary))}"
        if len(text) < len(summary) + len(facts) or count(text) > request.most:
            text = f"{summary}\n{facts}"
        notice = struck and f"left out the lines that give what the range does not hold: {struck}"
        return Summary(text.strip(), self.writer, notice)

    def _answer(self, prompt: Prompt, stop: threading.Event) -> str:
        """A model that only fails, for want of a log-in say, is not tried for every block."""
        if len(failures := self._failures) >= AT_ONCE:
            raise RecallError(str(failures[-1]))
        try:
            reply = self._ask(prompt, stop)
        except RecallError as error:
            self._failures.append(error)
            raise
        self._failures = []
        return reply


def _tidied(reply: str) -> str:
    text = unfenced(printable(reply)).strip()
    code = _CODE_BLOCK.fullmatch(text)
    title, *lines = (code[1].strip() if code else text).split("\n")
    return "\n".join((title.strip("#* "), *filter(str.strip, lines)))


def _cut_to_fit(summary: str, fits: Callable[[str], bool]) -> str:
    """Whole lines go from the end, where the prompt puts what matters least."""
    if fits(summary):
        return summary
    lines = summary.split("\n")
    for kept in range(len(lines) - 1, int(len(lines) * (1 - _MOST_CUT)), -1):
        text = "\n".join((*lines[:kept], CUT_MARK))
        if not lines[kept - 1].endswith(":") and fits(text):
            return text
    raise RecallError("the summary is far longer than was asked for")
