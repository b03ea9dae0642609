import shlex
import sys
import threading

import psutil
import pytest

from recall_tui.core.errors import Cancelled, RecallError
from recall_tui.pruning.summary.model import Prompt, ask
from recall_tui.store.settings import ModelSettings
from tests.support.network import Authority
from tests.support.provider.server import ModelServer

PROMPT = Prompt("Be brief.", ["What failed?", "Which run?", "The last."])


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def python(code, **more):
    return ModelSettings(command=shlex.join([sys.executable, "-c", code]), **more)


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/"])
@pytest.mark.parametrize(
    ("api", "path", "header", "value"),
    [
        ("openai", "/v1/chat/completions", "authorization", "Bearer dummy"),
        ("anthropic", "/v1/messages", "x-api-key", "dummy"),
    ],
)
def test_an_endpoint_gets_a_valid_request(server, monkeypatch, ending, api, path, header, value):
    monkeypatch.setenv("SOME_KEY", "dummy")
    model = ModelSettings(server.url + ending, api, "small", "SOME_KEY")
    assert ask(model, PROMPT) == "Noted."
    (request,) = server.requests
    assert (request.path, request.headers[header], request.faults) == (path, value, [])
    assert request.body["model"] == "small"
    assert "The last." in request.text


def test_an_endpoint_may_have_a_private_authority(tmp_path, monkeypatch):
    authority, server = Authority(tmp_path), ModelServer()
    model = ModelSettings(authority.secure(server), "openai")
    with server:
        with pytest.raises(RecallError, match="certificate is refused"):
            ask(model, PROMPT)
        monkeypatch.setenv("NODE_EXTRA_CA_CERTS", authority.file)
        assert ask(model, PROMPT) == "Noted."


def test_a_refusal_by_the_endpoint_is_one_line(server):
    with pytest.raises(RecallError, match=r"^the model's endpoint answered 400: .*$"):
        ask(ModelSettings(server.url, "anthropic"), Prompt("Be brief.", [""]))


def test_an_endpoint_that_is_down_is_a_clear_error():
    with ModelServer() as server:
        pass
    with pytest.raises(RecallError, match="cannot reach the model"):
        ask(ModelSettings(server.url), PROMPT)


def test_a_slow_endpoint_meets_the_time_limit_and_shows_progress(server):
    release, seen = threading.Event(), []
    server.reply_to = lambda request, usual=server.reply_to: release.wait(10) and usual(request)
    server.handle_error = lambda *_: None
    with pytest.raises(RecallError, match=r"did not finish in 0\.5 s"):
        ask(ModelSettings(server.url, timeout_ms=500), PROMPT, progress=seen.append)
    release.set()
    assert seen


def test_a_command_gets_the_prompt_as_text_on_its_input():
    prompt = Prompt("系统", ["$(echo no) `x`"])
    assert ask(python("print(open(0).read())"), prompt) == "系统\n\n$(echo no) `x`"


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (python("exit('not logged in')"), "status 1: not logged in"),
        (python("while True: print('a' * 9999)"), "passed 1,000,000 characters"),
        (ModelSettings(command="no-such-program-here"), "cannot run"),
        (ModelSettings(command="'unclosed"), "cannot run"),
        (ModelSettings(endpoint="no url"), "check model.endpoint"),
        (ModelSettings(), "no model is configured"),
    ],
)
def test_a_model_that_cannot_answer_says_why(model, words):
    with pytest.raises(RecallError, match=words):
        ask(model, PROMPT)


def test_cancelling_ends_the_command():
    cancel, before = threading.Event(), set(psutil.Process().children())
    model = python("import time; print('started', flush=True); time.sleep(60)")
    with pytest.raises(Cancelled):
        ask(model, PROMPT, progress=lambda now: now.characters and cancel.set(), cancel=cancel)
    assert set(psutil.Process().children()) <= before
