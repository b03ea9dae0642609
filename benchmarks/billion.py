"""The automatic policy over a billion input tokens, on a very long session.

    python benchmarks/billion.py SESSION

SESSION should have some 20,000 calls: for instance a real one repeated to 100 MB with fresh ids.
It is replayed in memory, and then a scratch copy is steered for real to get its first message back.
"""

import argparse
import os
import tempfile
from pathlib import Path

from common import exit_with

from recall_tui import open_session
from recall_tui.live.proxy.batches import steer
from recall_tui.session.costs import replay_policy
from recall_tui.store.settings import load_settings

SETTINGS = {"window": 1_000_000, "semantic": False}
LINES_PER_APPEND = 100


def steered_copy(source, folder, settings):
    """Feed the session to a copy bit by bit, as its host would, with the policy at work."""
    copy, session = folder / "steered.jsonl", None
    with source.open("rb") as lines, copy.open("wb") as file:
        for number, line in enumerate(lines, 1):
            file.write(line)
            if number % LINES_PER_APPEND == 0:
                file.flush()
                session = session or open_session(copy, settings=settings, count=False)
                session.refresh()
                steer(session)
    session.refresh()
    return session


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("session", type=Path)
    source = parser.parse_args().session
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["RECALL_HOME"] = str(folder / "home")
        settings = load_settings(folder, SETTINGS)
        result = replay_policy(open_session(source, settings=settings, count=False))
        run = result.steered
        print(f"settings {SETTINGS}")
        print(f"{len(run.curve):,} calls, {result.batches} batches, blocks by tier {result.tiers}")
        print(f"input tokens {run.input_tokens:,} (baseline {result.baseline.input_tokens:,})")
        print(
            f"p50 {run.p50:,}, p95 {run.p95:,}, peak {run.peak:,}, cache hits {run.cache_hit:.1%}"
        )

        session = steered_copy(source, folder, settings)
        first, text = session.history.message(1), session.show("m1")
        tier = session.view.block_around(first).op.tier
        hits = session.search(text[:60], limit=1000, layers=("literal",)).hits
        session.restore("m1")
        written = open_session(session.write(folder / "written.jsonl").path, count=False)
        checks = {
            "past a billion input tokens": run.input_tokens > 1e9,
            "p95 under 150K": run.p95 < 150_000,
            "all three tiers": set(result.tiers) == {1, 2, 3},
            f"m1 found inside a tier-{tier} block": any(hit.id == "m1" for hit in hits),
            "m1 restored": written.view.state(written.history.message(1)) == "visible",
        }
    exit_with(checks)


if __name__ == "__main__":
    main()
