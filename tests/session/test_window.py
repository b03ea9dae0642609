import json
from pathlib import Path

import pytest

from recall_tui import open_session
from recall_tui.pruning.policy.fills import parse_fill
from recall_tui.pruning.policy.proposals import policy_context
from recall_tui.pruning.policy.tiers import is_full
from recall_tui.session.overview import cache
from recall_tui.store.settings import load_settings
from recall_tui.transcript.discovery.listings import find_sessions
from tests.support import builders
from tests.support import claude_trees as trees


def claude(tmp_path, model, version="", usage=1000, chosen=""):
    identity = {"type": "model", "identity": {"modelId": chosen}}
    reply = trees.reply(3, 2, model=model, usage={"input_tokens": usage}) | {"version": version}
    records = [trees.ask(1, 0), trees.record(2, 1, "attachment", attachment=identity), reply]
    return trees.write(tmp_path / "s.jsonl", records)


def window(path):
    tokens = open_session(path).tokens()
    return tokens.window, tokens.window_guessed


@pytest.mark.parametrize("model, facts, expected", [
    ("claude-sonnet-4-20250514", {}, (200_000, False)),
    ("claude-sonnet-4-5", {"usage": 250_000}, (1_000_000, False)),
    ("claude-opus-4-6", {}, (200_000, True)),
    ("claude-opus-4-6", {"chosen": "claude-opus-4-6"}, (200_000, False)),
    ("claude-opus-4-6", {"chosen": "claude-opus-4-6[1m]"}, (1_000_000, False)),
    ("claude-opus-5", {"version": "2.1.217"}, (1_000_000, False)),
    ("claude-opus-5", {"version": "2.1.217", "usage": 300_000}, (1_000_000, False)),
    ("claude-opus-5", {"version": "2.1.300"}, (1_000_000, True)),
    ("claude-opus-7-1", {"version": "2.1.358"}, (400_000, False)),
    ("claude-opus-5", {"version": "2.1.358", "usage": 450_000}, (1_000_000, True)),
])  # fmt: skip
def test_claude_codes_window_follows_its_own_rules(model, facts, expected, tmp_path):
    assert window(claude(tmp_path, model, **facts)) == expected


@pytest.mark.parametrize("model, size", [
    ("gpt-5.2", 400_000), ("openai/gpt-5.2", 400_000), ("made-up-9", 200_000),
])  # fmt: skip
def test_a_window_that_only_the_model_gives_is_a_guess(model, size, tmp_path):
    records = list(builders.pi(builders.STORY))
    records[-1]["message"]["model"] = model
    assert window(trees.write(tmp_path / "s.jsonl", records)) == (size, True)


def test_the_hosts_record_comes_before_the_model(copy_of):
    assert window(copy_of("corpus/recent/codex-shell.jsonl")) == (258_400, False)


def test_status_marks_a_guess_and_the_table_of_models_is_loaded_once(tmp_path, recall, monkeypatch):
    records = list(builders.pi(builders.STORY))
    records[-1]["message"]["model"] = "gpt-5.2"
    path = trees.write(tmp_path / "s.jsonl", records)
    assert "of ~400.0K tokens" in recall("status", path).stdout
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    again = recall("status", path, "--json")
    assert json.loads(again.stdout)["tokens"]["window_guessed"] is True
    assert "genai_prices" not in again.stderr


def test_status_says_when_the_last_call_was_far_from_the_file(copy_of, recall):
    shown = recall("status", copy_of("corpus/recent/claude-microcompact.jsonl")).stdout
    assert "the last call reported 136.8K" in shown


def limits(path):
    tokens = open_session(path).tokens()
    return tokens.window, tokens.compacts_at


def put(path, text):
    (file := Path(path).expanduser()).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text if isinstance(text, str) else json.dumps(text))


@pytest.mark.parametrize("env, settings, expected", [
    ({}, {}, (400_000, 367_000)),
    ({}, "{ damaged", (400_000, 367_000)),
    ({}, {"autoCompactWindow": 200_000}, (200_000, 167_000)),
    ({"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "5"}, {"autoCompactWindow": 200_000}, (100_000, 67_000)),
    ({"CLAUDE_CODE_AUTO_COMPACT_WINDOW": "nan"}, {}, (400_000, 367_000)),
    ({"CLAUDE_AUTOCOMPACT_PCT_OVERRIDE": "50"}, {}, (1_000_000, 490_000)),
    ({}, {"env": {"DISABLE_AUTO_COMPACT": "1"}}, (1_000_000, None)),
])  # fmt: skip
def test_claude_codes_settings_and_environment(env, settings, expected, tmp_path, monkeypatch):
    put("~/.claude/settings.json", settings)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert limits(claude(tmp_path, "claude-opus-5", "2.1.358", usage=250_000)) == expected


def test_pis_models_and_reserve(tmp_path):
    records = list(builders.pi(builders.STORY))
    records[-1]["message"] |= {"provider": "p", "model": "m", "usage": {"input": 900}}
    own = {"modelOverrides": {"m": {"contextWindow": 150_000}}}
    put("~/.pi/agent/models.json", {"providers": {"p": own}})
    path = trees.write(tmp_path / "s.jsonl", records)
    assert limits(path) == (150_000, 150_000 - 16_384)
    put("~/.pi/agent/settings.json", {"compaction": {"reserveTokens": 60_000}})
    assert limits(path) == (150_000, 90_000)


def test_opencodes_limits_may_have_comments(copy_of):
    about = open_session(path := copy_of("corpus/recent/opencode-a.json")).history.about
    models = {about.model: {"limit": {"context": 300_000, "output": 8000}}}
    config = json.dumps({"provider": {about.provider: {"models": models}}})
    put("~/.config/opencode/opencode.jsonc", f"// mine\n{config}")
    assert limits(path) == (300_000, 292_000)


def test_the_policy_takes_the_context_as_full_before_the_host_compacts(tmp_path):
    put("~/.claude/settings.json", {"autoCompactWindow": 100_000})
    session = open_session(claude(tmp_path, "claude-opus-5", "2.1.358", usage=64_000))
    assert is_full(policy_context(session.draft("policy")))


def test_codexs_fill_leaves_out_what_its_own_percentage_does(tmp_path, recall, scratch_home):
    info = {"last_token_usage": {"input_tokens": 1}, "model_context_window": 112_000}
    event = {"type": "event_msg", "payload": {"type": "token_count", "info": info}}
    folder = scratch_home / ".codex/sessions/2026/01/01"
    folder.mkdir(parents=True)
    path = trees.write(folder / "rollout-1.jsonl", [*builders.codex(builders.STORY), event])
    tokens = open_session(path).tokens()
    assert [tokens.fill(used) for used in (5000, 62_000, 112_000)] == [0, 0.5, 1]
    assert (parse_fill("50%", tokens), parse_fill("50k", tokens)) == (62_000, 50_000)


def test_the_list_has_an_ended_sessions_fill_while_the_index_does(recall, scratch_home):
    (folder := scratch_home / ".claude/projects/bakery").mkdir(parents=True)
    path = claude(folder, "claude-sonnet-4-5", usage=50_000)

    def fill():
        return json.loads(recall("sessions", "--json").stdout)["sessions"][0]["fill"]

    assert fill() is None
    cache.measure(find_sessions()[0], load_settings())
    assert fill() == pytest.approx(0.25, abs=0.01)
    path.write_text(path.read_text() + json.dumps(trees.ask(4, 3)) + "\n")
    assert fill() is None
