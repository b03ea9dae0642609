"""Every host's records give the same calls, and the same money."""

import pytest

from recall_tui import open_session
from recall_tui.core.charges import Charge
from recall_tui.hosts.claude.format import ClaudeMeter
from recall_tui.store.settings import load_settings
from recall_tui.usage.charges import gather
from recall_tui.usage.prices import Prices
from tests.support.builders import SEQUEL, STORY, Step
from tests.usage.billed import FRESH, MODEL, OUTPUT, READ, WRITTEN


def test_each_reply_is_one_call_with_its_message(shape, path):
    session = open_session(path)
    calls = session._state.charges()
    assert len(calls) == sum(isinstance(step, Step) for step in STORY)
    assert {(c.model, c.prompt, c.cache_read, c.output) for c in calls} == {
        (MODEL, FRESH + READ + WRITTEN, READ, OUTPUT)
    }
    replies = [session.history.message(call.message) for call in calls]
    assert {m.role for m in replies} == {"assistant"} and len(set(replies)) == len(calls)
    assert [c.time for c in calls] == sorted({c.time for c in calls})

    path.write_bytes(shape.grown(path.read_bytes()))
    session.refresh()
    assert len(session._state.charges()) == sum(isinstance(step, Step) for step in STORY + SEQUEL)


def test_a_streamed_reply_counts_once_with_its_last_figures_and_an_advisor_apart():
    lifetimes = {
        "cache_creation_input_tokens": 9,
        "cache_creation": {"ephemeral_1h_input_tokens": 7},
    }
    advice = {"type": "advisor_message", "model": "wise", "input_tokens": 5}
    known = {}
    for usage in ({"output_tokens": 1}, {"output_tokens": 80, "iterations": [advice]}):
        message = {"id": "a", "model": MODEL, "usage": lifetimes | usage}
        gather(known, ClaudeMeter().read({"type": "assistant", "message": message}))
    assert list(known.values()) == [
        Charge("a 9", 0, MODEL, cache_write_5m=2, cache_write_1h=7, output=80),
        Charge("a 9:0", 0, "wise", input=5, aside=True),
    ]


@pytest.mark.parametrize(
    ("model", "counts", "usd"),
    [
        ("claude-opus-4-5", (1000, 10_000, 2000, 4000, 100), 0.065),
        ("anthropic/claude-sonnet-4-5", (200_000, 0, 0, 0, 0), 0.6),
        ("claude-sonnet-4-5", (100_000, 200_000, 0, 0, 0), 0.72),  # a long prompt costs double
        ("home-made-7b", (1000, 0, 0, 0, 0), None),
    ],
)
def test_prices_go_by_model_lifetime_and_length(model, counts, usd):
    assert Prices({}).usd(Charge("", 1_765_000_000, model, *counts)) == pytest.approx(usd)


def test_the_settings_override_a_price():
    own = {"prices": {"claude-*": {"input": 2, "output": 10, "cacheRead": 1}}}
    prices = Prices(load_settings(overrides=own).prices)
    assert prices.usd(Charge("", 0, MODEL, 10**6, 10**6, 10**6, 10**6, 10**6)) == pytest.approx(17)
