"""What looks like a credential is listed, and is repeated by nothing that we write."""

import json

import pytest

from recall_tui import open_session
from recall_tui.store.masking.detection import find
from tests.support.builders import Ask, Step, log
from tests.support.leaks import KEY, STORY
from tests.support.shapes import BY_NAME

RANDOM = "q8Zr2mXv91LpTw4kHn7Yc3Bd6Fg0Js5A"
BODY = "\n".join(RANDOM[at:] + RANDOM[:at] + RANDOM[::-1] for at in range(6))
PEM = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n-----END RSA " + "PRIVATE KEY-----"
LONG = "sk-ant-" + f"api03-{(RANDOM * 3)[:93]}AA"


@pytest.fixture
def save(tmp_path):
    def saved(story=STORY):
        (path := tmp_path / "session.jsonl").write_bytes(BY_NAME["pi"].content(story))
        return path

    return saved


@pytest.mark.parametrize(
    ("text", "rule", "value"),
    [
        (f"token: {KEY}", "github-pat", KEY),
        (f"é export KEY={LONG}\n", "anthropic-api-key", LONG),
        (f'DB_PASSWORD = "{RANDOM}"', "generic-api-key", RANDOM),
        ("postgres://baker:Xk29fjq8w@db/loaves", "url-password", "Xk29fjq8w"),
        (PEM, "private-key", PEM),
    ],
    ids=range(5),
)
def test_a_credential_is_found_once_under_its_own_rule(text, rule, value):
    (found,) = find(text)
    assert (found.rule, found.value) == (rule, value)
    assert value[:5] not in f"{found.masked} {found!r}"


def test_ordinary_text_is_no_credential():
    text = """commit 3fa9c1d2e7b43fa9c1d2e7b43fa9c1d2e7b43fa9
        api_key = os.environ["API_KEY"]; token = "${GITHUB_TOKEN}"
        postgres://user:password@localhost:5432/db https://example.org:8080/@me \ud800"""
    assert find(text) == []


def test_secrets_lists_each_with_its_messages_even_when_hidden(save, recall):
    path = save()
    open_session(path).discard("call_2", force=True)
    printed = recall("secrets", path, "--json").stdout
    masked = "ghp_… (40 characters)"
    assert json.loads(printed) == {
        "secrets": [{"rule": "github-pat", "masked": masked, "ids": ["m5", "m9"]}]
    }
    assert masked in recall("secrets", path).stdout


@pytest.mark.parametrize("command", ["secrets", "redact"])
def test_a_secret_in_the_latest_sessions_title_is_not_printed(command, save, scratch_home, recall):
    folder = scratch_home / ".pi/agent/sessions/--bakery--"
    folder.mkdir(parents=True)
    save([Ask(f"Use {KEY}"), *STORY[1:]]).rename(folder / "session.jsonl")
    done = recall(command, "latest", input=KEY)
    assert "latest is" in done.stderr
    assert KEY[:12] not in done.stdout + done.stderr


@pytest.mark.parametrize("secret", [KEY, LONG, PEM], ids=["short", "long", "lines"])
@pytest.mark.parametrize("padding", [0, 7, 15, 24, 33, 44, 300])
def test_no_summary_repeats_a_secret_or_the_start_of_one(secret, padding, save):
    before = "word " * padding
    story = [
        Ask(f"Deploy {before}with {secret} now."),
        Step(f"I use {before}{secret}", "call_1", f"deploy {before}'{secret}'", log(1) * 9),
        Step(
            "Again.", "call_2", "pytest", f"{log(2) * 9}\nERROR {before}bad key {secret}\n1 failed"
        ),
        Step(f"It failed because {before}{secret} is wrong."),
        *STORY[-2:] * 4,
    ]
    session = open_session(save(story))
    texts = [session.handoff.write().text]
    session.extract("call_2", force=True)
    session.compress("m1..m6", force=True)
    texts += [
        session.handoff.write().text,
        session.compaction.recap(),
        repr(session.steps[-1].operations),
        repr(session.steps[0].operations),
    ]
    assert "[secret]" in texts[0]
    assert [text for text in texts if KEY[:10] in text or RANDOM[:8] in text] == []


def test_a_summary_that_someone_gives_is_masked_too(save):
    session = open_session(save())
    session.compress("m2..m7", summary=f"The token is {KEY}.", force=True)
    assert session.view.blocks[0].op.summary == "The token is [secret]."


@pytest.mark.parametrize("form", ["markdown", "html"])
def test_export_masks_on_request(form, save, recall):
    path = save([Ask(f"Push with {KEY} now"), *STORY])
    assert KEY in recall("export", path, "--format", form).stdout
    masked = recall("export", path, "--format", form, "--mask").stdout
    assert KEY[4:12] not in masked and "[secret]" in masked
