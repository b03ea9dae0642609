"""After `install`, hosts whose requests we cannot change get restores and notes from hooks."""

import json

import pytest

from recall_tui.hosts.codex.installer import _EVENTS, _fingerprint
from tests.e2e.scenes import closing, make_log, next_request, reading, recall
from tests.support.provider.server import Reply

NOTE = "Look at this entry again."
pytestmark = pytest.mark.parametrize("host", ["claude", "codex"], indirect=True)


@pytest.fixture
def appending(host):
    recall(host, "install", host.name)
    if host.name == "codex":  # as its screen records trust, which `test_installed` goes through
        file = host.home / ".codex/hooks.json"
        with (host.home / ".codex/config.toml").open("a") as config:
            for event, recorded in _EVENTS.values():
                trusted = _fingerprint(json.loads(file.read_text())["hooks"][event][0], recorded)
                print(f'\n[hooks.state."{file}:{recorded}:0:0"]', file=config)
                print(f'trusted_hash = "{trusted}"', file=config)
    else:  # with a Team log-in, Claude Code keeps a user's mod from its requests
        login = {
            "accessToken": "dummy", "refreshToken": "dummy", "expiresAt": 2**42,
            "scopes": ["user:inference", "user:profile"], "subscriptionType": "team",
        }  # fmt: skip
        host.put(".claude/.credentials.json", json.dumps({"claudeAiOauth": login}))
        del host.env["ANTHROPIC_API_KEY"]
    return host


def test_a_restore_arrives_once_in_mid_turn_and_a_hide_waits(appending, server):
    host, seen = appending, []
    oven, mixer = make_log(host, "oven", lines=200), make_log(host, "mixer")
    server.script(reading(oven), reading(mixer), *closing(host))
    session = host.start("Find the fault.")
    recall(host, "discard", session, oven.call.id, "--write")

    def look(_):
        status = recall(host, "status", session)
        seen.append([status[name] for name in ("steering", "staged", "waiting", "sent")])
        return Reply(calls=[host.shell("false"), host.shell("echo going on")])

    def change(request):
        recall(host, "restore", session, oven.call.id)
        recall(host, "discard", session, mixer.call.id)
        return look(request)

    server.script(change, look, look, Reply("Done."))
    host.resume(session, "Go on.")

    assert [request.text.count(oven.line) for request in server.turns[-4:]] == [0, 1, 1, 1]
    assert mixer.line in server.last.text
    assert (seen[0], seen[2]) == (["append", 1, 1, 0], ["append", 1, 0, 1])
    pieces = server.last.text.split("<recall-restored ")[1:]
    assert len(pieces) == 2, "it is longer than Claude Code lets one hook's text be"
    assert all(piece.count("<data>") == piece.count("</data>") == 1 for piece in pieces)
    assert next_request(host, server, session).text.count(oven.line) == 1


def test_an_excerpt_and_its_note_arrive_once_with_the_next_prompt(appending, server):
    host, oven = appending, make_log(appending, "oven")
    server.script(reading(oven), *closing(host))
    session = host.start("Find the fault.")
    recall(host, "discard", session, oven.call.id, "--write")
    recall(host, "restore", session, oven.call.id, "--grep", "entry 50:", "--note", NOTE)

    for _ in range(2):
        text = next_request(host, server, session).text
        assert (text.count(oven.line), text.count(NOTE)) == (1, 1)
        assert recall(host, "write", session)["changes"] == 0, "the host's file has it"
    assert text.index("<data>") < text.index(oven.line) < text.rindex("</data>") < text.index(NOTE)
    assert recall(host, "status", session)["problems"] == []
