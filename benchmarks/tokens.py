"""How well token counts agree with what providers recorded.

Usage: python -m benchmarks.tokens SESSION...

growth  From each call, the growth over the next 50 as we predict it, against the recorded one.
        The prediction is made from a history that has no usage record after that call.
output  A tool's output of over 1,000 tokens, which is what hiding it saves, against the recorded
        growth from the call before it to the call after, less our count of the rest.
"""

import statistics
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from msgspec import structs

from recall_tui import Session, open_session
from recall_tui.core.history import History
from recall_tui.core.messages import Message, tally
from recall_tui.core.usage import ScaleFitter

CALLS_AHEAD = 50
STARTS = 40  # at most so many starting calls in a session, evenly spread
LARGE_OUTPUT = 1000


def growth_errors(session: Session) -> list[float]:
    """Only stretches in which the host neither compacted nor cleared outputs have a growth."""
    history = session.history
    stretches = [
        (calls[at], calls[at + CALLS_AHEAD])
        for calls in _runs(history)
        for at in range(len(calls) - CALLS_AHEAD)
    ]
    errors = []
    for first, last in stretches[:: len(stretches) // STARTS + 1]:
        predicted = _predicted(session, last, first) - _predicted(session, first, first)
        errors.append(abs(predicted / (last.usage - first.usage) - 1))
    return errors


def output_errors(session: Session) -> list[float]:
    history, errors = session.history, []
    for before, after in (pair for calls in _runs(history) for pair in pairwise(calls)):
        between = _sent(history.between(before.number, after.number - 1))
        added = tally(between)
        if added.outputs > LARGE_OUTPUT and all(m.role != "user" for m in between):
            scale = replace(ScaleFitter(_known_at(session, before, before)).scale(()), overhead=0)
            rest = replace(scale, counts_thinking=True)(added._replace(outputs=0))
            recorded = after.usage - before.usage - rest
            errors.append(abs(added.outputs * scale.per_output / max(1, recorded) - 1))
    return errors


def _runs(history: History) -> Iterator[list[Message]]:
    """The calls, split wherever the context lost a tenth of its size or was compacted."""
    run: list[Message] = []
    for message in _sent(history.messages):
        if run and (message.role == "summary" or 0 < message.usage < 0.9 * run[-1].usage):
            yield run
            run = []
        if message.usage:
            run.append(message)
    yield run


def _predicted(session: Session, call: Message, known_through: Message) -> int:
    """Our count of the conversation before a call."""
    known = _known_at(session, call, known_through)
    fitter = ScaleFitter(known)
    scale = fitter.scale(())
    return scale(known.total._replace(unlisted=fitter.turn_thinking))


def _known_at(session: Session, call: Message, known_through: Message) -> History:
    """The history before a call, with no usage record later than `known_through`."""
    history, known = session.history, History()
    known.about, known.model_since = history.about, min(history.model_since, known_through.number)
    known.messages = history.messages[: known_through.number]
    later = history.messages[known_through.number : call.number - 1]
    known.context = _sent(history.messages[: call.number - 1][: known_through.number])
    known.context += [_without_usage(session, message) for message in _sent(later)]
    return known


def _without_usage(session: Session, message: Message) -> Message:
    """A usage record can also give the size of reasoning, so that is read anew."""
    parts = [
        structs.replace(part, fixed_tokens=session.bodies.content(part).fixed_tokens)
        if part.kind == "thinking"
        else part
        for part in message.parts
    ]
    return structs.replace(message, usage=0, parts=parts)


def _sent(messages: list[Message]) -> list[Message]:
    return [message for message in messages if message.place != "abandoned"]


def main(paths: list[str]) -> None:
    for path in paths:
        with open_session(path, count=True) as session:
            figures = {"growth": growth_errors(session), "output": output_errors(session)}
        cells = (
            f"{name} {statistics.median(errors):5.1%} of {len(errors):<3}"
            for name, errors in figures.items()
            if errors
        )
        print(f"{Path(path).name[:28]:30}", *cells, sep="  ")


if __name__ == "__main__":
    main(sys.argv[1:])
