from dataclasses import replace

from recall_tui import open_session
from recall_tui.store.samples import scratch_copy
from recall_tui.tui.timeline.watcher import COMPACTS_AT, pace


def test_compaction_is_foretold_only_when_it_is_near(tmp_path):
    session = open_session(scratch_copy("debugging", tmp_path), count=False)
    tokens = session.tokens()
    growth = pace(session, tokens).growth

    def calls_left(room):
        window = (tokens.current + tokens.overhead + room * growth) / COMPACTS_AT
        return pace(session, replace(tokens, window=round(window))).calls_left

    assert (calls_left(40.5), calls_left(40_000)) == (40, None)
