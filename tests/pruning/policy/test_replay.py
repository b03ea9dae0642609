"""The cost model, the policy's timing, and the replay that is built on both."""

import json
from datetime import UTC, datetime
from functools import partial

import pytest

from recall_tui.live.proxy.batches import batch_is_due, steer
from recall_tui.session.costs import payback_at, replay_policy
from tests.support.story import Story, bulk

RATES = {"input": 10, "cacheRead": 1, "cacheWrite": 12.5, "cacheWrite1h": 20, "output": 50}
START, OVERHEAD = 1_780_000_000, 5000


class BilledStory(Story):
    """Its replies record a usage of four characters a token, of which nothing was ever cached."""

    def __init__(self, path, model="claude-test", written="cacheWrite5m"):
        super().__init__(path)
        self.now, self.size, self.prompts = START, OVERHEAD, []
        self.model, self.written = model, written

    def stamp(self):
        self.now += 1
        return datetime.fromtimestamp(self.now, UTC).isoformat()

    def add(self, role, content, **more):
        if role == "assistant":
            usage = {"cacheWrite": self.size, self.written: self.size, "output": 10}
            more |= {"model": self.model, "usage": usage}
            self.prompts.append(self.size)
        self.size += len(json.dumps(content)) // 4
        return super().add(role, content, **more)

    def compact(self):
        self.count += 1
        links = {"id": f"{self.count:08x}", "parentId": f"{self.count - 1:08x}"}
        record = {"type": "compaction", **links, "timestamp": self.stamp(), "summary": "So far."}
        with self.path.open("a") as file:
            print(json.dumps(record), file=file)
        self.size = OVERHEAD

    def open(self, **overrides):
        return super().open(prices={"claude-test": RATES}, **overrides)


@pytest.fixture
def billed(tmp_path, monkeypatch):
    made = BilledStory(tmp_path / "billed.jsonl")
    monkeypatch.setattr("recall_tui.session.costs.time", lambda: made.now)
    return made


def test_the_flat_runs_price_reads_and_writes_as_the_settings_say(story):
    story.work(3)
    result = replay_policy(story.open(cache__readPrice=0.5, cache__writePrice=2))
    run = result.baseline
    assert result.steered == run and len(run.curve) == 12
    read = sum(run.curve[:-1])
    assert (run.input_tokens, run.peak) == (sum(run.curve), run.curve[-1])
    assert run.cost == round(0.5 * read + 2 * run.peak)
    assert run.cache_hit == round(read / run.input_tokens, 4)
    assert result.usd.recorded is result.usd.modelled is None


def test_replay_charges_a_batch_for_the_cache_that_it_loses_and_stages_nothing(story):
    story.work(30)
    session = story.open()
    result = replay_policy(session)
    curve = result.steered.curve
    free_rewrites = sum(map(min, curve, curve[1:])) / sum(curve)
    assert result.batches and result.steered.cache_hit < free_rewrites
    assert result.steered.cost < result.baseline.cost
    assert session.staged() == []


@pytest.mark.parametrize(
    ("written", "pause", "price", "expires"),
    [
        ("cacheWrite5m", 200, 12.5, False),
        ("cacheWrite5m", 400, 12.5, True),
        ("cacheWrite1h", 400, 20, False),
        ("cacheWrite1h", 4000, 20, True),
    ],
)
def test_the_modelled_bill_goes_by_lifetime_and_not_by_the_recorded_split(
    billed, written, pause, price, expires
):
    billed.written = written
    billed.work(1)
    billed.now += pause
    billed.work(1)
    prompts, usd = billed.prompts, replay_policy(billed.open()).usd
    read = sum(prompts[:-1]) - expires * prompts[3]
    output = len(prompts) * 10 * 50
    assert usd.recorded == pytest.approx((sum(prompts) * price + output) / 1e6, abs=1e-4)
    expected = (read + (sum(prompts) - read) * price + output) / 1e6
    assert usd.modelled == pytest.approx(expected, rel=0.02)
    assert usd.modelled + usd.unforeseen == pytest.approx(usd.recorded, rel=0.02)


def test_a_copy_of_a_call_is_replayed_but_not_paid_for_twice(billed):
    billed.work(1)
    once = replay_policy(billed.open())
    billed.now, billed.size = START, OVERHEAD
    billed.work(1)
    twice = replay_policy(billed.open())
    assert (len(once.steered.curve), len(twice.steered.curve)) == (4, 8)
    assert twice.usd.modelled == pytest.approx(once.usd.modelled, rel=0.01)


def test_a_model_with_no_price_gets_tokens_and_no_money(billed, recall):
    billed.model = "home-made"
    billed.work(2)
    assert json.loads(recall("replay", billed.path, "--json").stdout)["usd"]["steered"] is None
    assert "No money is shown" in recall("replay", billed.path).stdout


@pytest.mark.parametrize(("later_turns", "still_happens"), [(2, 0), (30, 1)])
def test_a_compaction_that_the_window_forced_goes_and_one_that_was_asked_for_stays(
    billed, later_turns, still_happens
):
    billed.work(20)
    billed.compact()
    billed.work(later_turns)
    result = replay_policy(billed.open())
    assert result.compactions == (1, still_happens)
    assert result.modelled.curve[80] < OVERHEAD + 200 < 50_000 < result.baseline.curve[80]
    assert (result.steered.curve[80] < OVERHEAD + 200) == still_happens


def test_replay_decides_each_call_without_knowing_the_later_ones(billed):
    billed.work(20)
    before = replay_policy(billed.open())
    billed.now += 4000
    billed.work(10)
    after = replay_policy(billed.open())
    assert before.batches and after.steered.curve[:80] == before.steered.curve


def test_a_model_that_writes_the_summaries_is_paid_for(billed):
    billed.work(40)
    model = {"model__endpoint": "http://127.0.0.1:1", "model__name": "claude-test"}
    by_digest = replay_policy(billed.open())
    by_model = replay_policy(billed.open(writer="model", **model))
    assert by_digest.usd.summaries == 0 < by_model.batches
    assert by_model.usd.summaries > by_model.batches * 20_000 * 10 / 1e6
    assert by_model.usd.steered > by_digest.usd.steered + by_model.usd.summaries / 2


def test_the_policy_takes_a_small_batch_only_once_the_cache_is_cold(billed):
    billed.work(4)
    session = billed.open()
    assert not steer(session) and not payback_at(session, "m3", 900).cold
    billed.now += 400
    assert not batch_is_due(session, by_model=True)
    payback = payback_at(session, "m3", 900)
    assert (payback.calls, payback.cold) == (0, True)
    assert steer(session)


def test_the_policy_waits_where_a_batch_would_not_pay_back_unless_the_window_is_full(billed):
    billed.work(10)
    assert not batch_is_due(billed.open()), "the prompt is still small"
    billed.work(5)
    assert batch_is_due(billed.open())
    assert not batch_is_due(billed.open(cache__readPrice=0.005))
    assert batch_is_due(billed.open(cache__readPrice=0.005, window=55_000))


def test_an_early_change_takes_longer_to_pay_back(story):
    story.work(10)
    session = story.open()
    total, payback = session.tokens().current, partial(payback_at, session)
    assert payback("m1", 1000).calls == pytest.approx((total - 1000) * 1.15 / 100, abs=1)
    assert payback("m75", 1000).calls < payback("m3", 1000).calls
    assert payback("m1", total).calls == 0
    assert payback("m1", 0).calls is None


def test_without_a_breakpoint_a_deep_change_costs_claudes_cache_all_the_messages(billed):
    billed.work(10)
    payback = partial(payback_at, billed.open())
    assert payback("m43", 1000) == payback("m3", 1000)
    assert payback("m75", 1000).calls < payback("m3", 1000).calls / 5


def edit(story, path, name):
    story.call("edit", "Done.", path=path, oldText=name, newText="other")


def test_the_file_that_is_being_edited_stays_in_sight(story):
    story.ask("Fix the oven.")
    _, oven = story.call("read", bulk("oven"), path="/app/oven.py")
    _, other = story.call("read", bulk("other"), path="/app/other.py")
    story.work(16)
    edit(story, "/app/oven.py", "line")
    session = story.open()
    assert steer(session)
    states = [session.view.state(session.history.message(int(id[1:]))) for id in (oven, other)]
    assert states == ["visible", "compressed"]


def test_replay_counts_the_calls_that_used_what_was_hidden(story):
    story.ask("Look around.")
    story.call("read", f"{bulk('oven')}# see rare_constant\n{bulk('tray')}", path="/app/oven.py")
    story.work(20)
    edit(story, "/app/oven.py", "rare_constant")
    edit(story, "/app/new.py", "never_seen")
    used = replay_policy(story.open()).hidden_use
    assert (used.calls, used.names, used.edits, used.blind_edits) == (63, 1, 2, 1)


def test_replay_of_a_real_session_meets_its_targets(copy_of, recall):
    result = json.loads(
        recall("replay", copy_of("corpus/pi/before-compaction.jsonl"), "--json").stdout
    )
    baseline, steered, usd = result["baseline"], result["steered"], result["usd"]
    assert baseline["input_tokens"] >= 5 * steered["input_tokens"]
    assert baseline["cost"] >= 4 * steered["cost"]
    assert steered["cache_hit"] >= 0.95
    assert usd["modelled"] + usd["unforeseen"] == pytest.approx(usd["recorded"], rel=0.02)
    assert usd["modelled"] > 2 * usd["steered"]
