import json

import pytest

from recall_tui.core.alerts import Outlook, Quota, alerts, needs_prune_figure

NOW = 1_800_000_000
CACHED = Outlook("idle", used=330_000, lifetime=3600, usd_per_token=1e-5, pruned=40_000)
PRICES = "330K, $3.30; a prune makes that $0.40"


def said(outlook, muted=()):
    return [alert.text for alert in alerts(outlook, NOW, muted)]


@pytest.mark.parametrize("changes, expected", [
    ({"cold_at": NOW + 1000}, []),
    ({"cold_at": NOW + 170}, [f"cache cold in 3 min: resuming then resends {PRICES}"]),
    ({"cold_at": NOW - 1}, [f"cache cold: resuming resends {PRICES}"]),
    ({"cold_at": NOW - 1, "lifetime_known": False},
     [f"cache may be cold: resuming resends {PRICES}"]),
    ({"cold_at": NOW - 1, "pruned": 329_000}, ["cache cold: resuming resends 330K, $3.30"]),
    ({"cold_at": NOW - 1, "usd_per_token": None, "pruned": None},
     ["cache cold: resuming resends 330K"]),
    ({"cold_at": NOW + 170, "lifetime": 300}, []),
    ({"cold_at": NOW + 60, "warmed_until": NOW + 600}, []),
    ({"cold_at": NOW - 1, "warmed_until": NOW + 600}, [f"cache cold: resuming resends {PRICES}"]),
    ({"cold_at": NOW - 1, "used": 5000}, []),
    ({"cold_at": NOW - 1, "state": "working"}, []),
])  # fmt: skip
def test_the_cache(changes, expected):
    assert said(CACHED._replace(**changes)) == expected


def test_they_come_by_urgency_and_each_can_be_switched_off():
    quotas = [Quota(300, 93.5, NOW + 2400), Quota(10080, 100, NOW - 5)]
    outlook = CACHED._replace(
        state="waiting", waits_for="git push", compacts_at=367_000, calls_left=4,
        compacted=NOW - 60, cold_at=NOW - 1, quotas=quotas,
    )  # fmt: skip
    every = said(outlook)
    assert every == [
        "waiting for you: git push", "compacts in ~4 calls", "the host has compacted",
        f"cache cold: resuming resends {PRICES}", "5 h quota 93% used, resets in 40 min",
    ]  # fmt: skip
    for at, kind in enumerate(("waiting", "compacting", "compacted", "cache", "quota")):
        assert said(outlook, [kind]) == every[:at] + every[at + 1 :]
    assert Outlook.from_json(json.loads(json.dumps(outlook))) == outlook
    assert said(outlook._replace(state="ended")) == every[3:]


def test_a_prune_is_worked_out_only_for_an_alert_that_shows_it():
    cold = CACHED._replace(cold_at=NOW - 1, pruned=None)
    assert needs_prune_figure(cold, NOW, ())
    assert not needs_prune_figure(cold, NOW - 2000, ())
    assert not needs_prune_figure(cold, NOW, ["cache"])
