"""How well replay models real bills, and what the automatic policy saves against that.

Usage: python benchmarks/replay.py SESSION...

error       the modelled bill against the recorded one
explained   the same, with the recorded misses that the model cannot foresee added to it
cheaper     the modelled bill over the steered one
"""

import os
import sys
import tempfile
from pathlib import Path
from statistics import median

from common import exit_with

from recall_tui import open_session
from recall_tui.session.costs import replay_policy

CHECKED_FROM, LONG_FROM = 100, 200  # calls: for the error to count, and for the saving to


def replayed(paths):
    for path in paths:
        with open_session(path) as session:
            result, estimated = replay_policy(session), session.tokens().estimated
        usd, used, calls = result.usd, result.hidden_use, len(result.steered.curve)
        if usd.recorded:
            print(
                f"{Path(path).name[:24]:24} {calls:4} calls{' ~'[estimated]} ${usd.recorded:6.2f}  "
                f"error {error(usd):+6.1%}  explained {explained(usd):+6.1%}  "
                f"cheaper {cheaper(usd):.2f}×  hidden names {used.names}/{used.calls}  "
                f"blind edits {used.blind_edits}/{used.edits}"
            )
            yield calls, result


def error(usd):
    return usd.modelled / usd.recorded - 1


def explained(usd):
    return (usd.modelled + usd.unforeseen) / usd.recorded - 1


def cheaper(usd):
    return usd.modelled / usd.steered


def main(paths):
    with tempfile.TemporaryDirectory() as home:
        os.environ["RECALL_HOME"] = home
        results = list(replayed(paths))
    checked = [result.usd for calls, result in results if calls >= CHECKED_FROM]
    long = [result for calls, result in results if calls >= LONG_FROM]
    if not long:
        sys.exit(f"no session has {LONG_FROM} priced calls")
    errors, rests = ([abs(measure(usd)) for usd in checked] for measure in (error, explained))
    ratios = [cheaper(result.usd) for result in long]
    names, calls, blind, edits = (
        sum(getattr(result.hidden_use, count) for result in long)
        for count in ("names", "calls", "blind_edits", "edits")
    )
    print(f"\nexplained: median {median(rests):.1%}, at most {max(rests):.1%}")
    print(f"long sessions: hidden names {names / calls:.0%}, blind edits {blind / edits:.0%}")
    least = min(cheaper(result.usd) for _, result in results)
    checks = {
        f"every error within 10%: at most {max(errors):.1%}": max(errors) <= 0.1,
        f"the median error within 5%: {median(errors):.1%}": median(errors) <= 0.05,
        f"never dearer: at least {least:.2f}× on {len(results)} sessions": least >= 1,
        f"long sessions 2× cheaper: median {median(ratios):.2f}×, "
        f"from {min(ratios):.2f}× to {max(ratios):.2f}×": median(ratios) >= 2,
    }
    exit_with(checks)


if __name__ == "__main__":
    main(sys.argv[1:])
