"""Random plans rendered into random requests. `check` is driven by seeds, or by a fuzzer:

pip install atheris && python -m tests.live.fuzzer -max_total_time=60
"""

import copy
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from recall_tui import RecallError, open_session
from recall_tui.core import pointers
from recall_tui.core.messages import Message
from recall_tui.core.view import Block
from recall_tui.live.proxy.matcher import FingerprintCache, match
from recall_tui.live.proxy.renderer import RequestRenderer
from recall_tui.live.proxy.requests import wire_of
from recall_tui.store.settings import Settings
from tests.support import builders
from tests.support.builders import Ask, Step
from tests.support.provider.rules import faults_of
from tests.support.talk import ROUTES, messages_of, output, save, step, text

TALK = [
    Ask("Why do the loaves burn? " * 30), step(1, 12), replace(step(2, 12), command="./bake " * 90),
    Step("Done."), Ask("Go on."), step(3, 12), Step("Done."), Ask("Go on."), step(4, 12),
    Step("Oven two runs hot. " * 30), Ask("Fix it."), step(5, 12), step(6, 12), Step("Done."),
]  # fmt: skip
OPERATIONS = (
    "compress", "compress", "discard range", "discard", "pin",
    "restore range", "restore", "restore block",
)  # fmt: skip
ODD = [
    None,
    0,
    "",
    "text",
    "tool",
    "user",
    "assistant",
    "message",
    [],
    {},
    [None],
    [{}],
    {"type": []},
    step(1).call,
]


def sessions(folder):
    """One for each kind of file: a message to a step, to a block, or to a whole exchange."""
    kinds = (builders.claude, builders.codex, builders.opencode)
    files = [save(folder / f"{kind.__name__}.jsonl", TALK, kind) for kind in kinds]
    return [open_session(file, settings=Settings(), count=False) for file in files]


def check(sessions, choose):
    """`choose(n)` gives a number below n. Returns the operations that changed the plan."""
    session, protocol = sessions[choose(len(sessions))], list(ROUTES)[choose(len(ROUTES))]
    draft, wire = session.draft(force=True), wire_of(ROUTES[protocol])
    succeeded = operate(draft, choose)
    written = draft.view.copy() if choose(2) else session.view
    succeeded += operate(draft, choose)
    messages = messages_of(protocol, as_sent(written))
    notes = {m.key: "A note." for m in session.history.context if choose(12) == 11}

    def render(messages):
        before, pieces, fingerprints = (
            copy.deepcopy(messages),
            wire.pieces(messages),
            FingerprintCache(session.bodies),
        )
        found = match(wire, pieces, written, fingerprints)
        edits = RequestRenderer(pieces, found, draft.view, written, fingerprints, notes).edits
        sent = orjson.loads(orjson.dumps(wire.edited(messages, pieces, edits)))
        assert messages == before
        return sent

    def faults(messages):
        return faults_of(protocol, {wire.field: messages})

    sent = render(messages)
    assert faults(sent) == []
    wanted = messages_of(protocol, as_sent(draft.view))
    assert draft.view.quotes or landmarks(text(sent)) == landmarks(text(wanted))
    for _ in range(choose(4)):
        disorder(messages, choose)
        assert not messages or faults(messages) or faults(render(messages)) == []
    for _ in range(choose(4)):
        corrupt(messages, choose)
        render(messages)
    return succeeded


def operate(draft, choose):
    """Tries a few random operations, and counts those that changed the plan."""
    succeeded = Counter()
    for _ in range(choose(5)):
        first, last = sorted(1 + choose(draft.now) for _ in range(2))
        one, span = f"m{first}", f"m{first}..m{last}"
        before = draft.view.tally, len(draft.view.steering.pins)
        with suppress(RecallError):
            match name := OPERATIONS[choose(len(OPERATIONS))]:
                case "compress":
                    draft.compress(span, f"Summary {first}-{last}.")
                case "discard range":
                    draft.discard(span, inputs=bool(choose(2)))
                case "discard":
                    draft.discard(one)
                case "pin":
                    draft.pin(one)
                case "restore range":
                    draft.restore(span)
                case "restore":
                    draft.restore(one)
                case "restore block":
                    draft.restore(f"b{1 + choose(3)}")
            succeeded[name] += before != (draft.view.tally, len(draft.view.steering.pins))
    return succeeded


def as_sent(view):
    """The talk as a host would have it, had this view been written."""
    starts = list(dict.fromkeys(message.exchange for message in view.history.context))
    assert len(starts) == len(TALK)
    talk, places = [], {}
    for item in view.items():
        if isinstance(item, Block):
            talk.append(Ask(pointers.block_text(item.op)))
        if not isinstance(item, Message):
            continue
        if item.exchange not in places:
            places[item.exchange] = len(talk)
            talk.append(TALK[starts.index(item.exchange)])
        for part in item.parts:
            if (hide := view.hidden.get(part)) and part.kind != "input":
                name, at = {"text": "text", "output": "output"}[part.kind], places[item.exchange]
                talk[at] = replace(talk[at], **{name: pointers.hide_text(hide)})
    return talk


def landmarks(said):
    marks = ("Summary ", "Baking ", "Done.", "Go on.", "Fix it.", "Why do", "Oven two")
    lasts = [output(n, 12).splitlines()[-1] for n in range(1, 7)]
    return [line for line in said.splitlines() if line.startswith(marks) or line in lasts]


def disorder(messages, choose):
    """What a host may do that its file does not show."""
    at = choose(len(messages) + 1)
    match choose(5):
        case 0:
            del messages[at:]
        case 1:
            del messages[at : at + 1 + choose(4)]
        case 2:
            messages.insert(
                at, {"role": ("user", "assistant", "system")[choose(3)], "content": "Go on."}
            )
        case 3:
            messages += copy.deepcopy(messages[at : at + 1 + choose(4)])
        case 4:
            moved = [messages.pop(at) for _ in range(min(1 + choose(4), len(messages) - at))]
            to = choose(len(messages) + 1)
            messages[to:to] = moved


def corrupt(value, choose):
    keys = list(value) if isinstance(value, dict) else range(len(value))
    if keys:
        key = keys[choose(len(keys))]
        if isinstance(value[key], dict | list) and choose(4):
            corrupt(value[key], choose)
        elif choose(4):
            value[key] = copy.deepcopy(ODD[choose(len(ODD))])
        else:
            del value[key]


if __name__ == "__main__":
    import atheris

    for name, module in list(sys.modules.items()):
        if name.startswith(("recall_tui.hosts.providers.", "recall_tui.live.")):
            for owner in (v for v in vars(module).values() if isinstance(v, type)):
                for method in vars(owner).values() if owner.__module__ == name else ():
                    if hasattr(method, "__code__"):
                        atheris.instrument_func(method)
    with TemporaryDirectory() as folder:
        opened = sessions(Path(folder))

        def fuzz(data):
            numbers = iter(data)
            check(opened, lambda below: next(numbers, 0) % below)

        atheris.Setup([*sys.argv, "-len_control=0", "-max_len=160"], fuzz)
        atheris.Fuzz()
