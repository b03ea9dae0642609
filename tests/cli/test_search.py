"""search, index and explore on the command line."""

import json

import pytest

from tests.support.hosts_in_miniature import Pi


@pytest.fixture
def path(tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn(ask="my puppy needs a vet")
    return host.turn(output="ok\n\x1b[2J\x1b]0;title\x07run -hello --no-verify\n").path


def test_search_prints_the_contracts_json(recall, path):
    assert json.loads(recall("search", path, "puppy", "--json").stdout) == {
        "hits": [
            {"id": "m1", "session": str(path), "hidden": False, "snippet": "my puppy needs a vet"}
        ],
        "events": [{"range": ["m1", "m1"], "hits": 1}],
        "layers": ["literal", "fuzzy"],
    }


@pytest.mark.parametrize("query", ["-hello", "--no-verify"])
def test_a_query_may_begin_with_a_dash_and_no_escape_is_printed(recall, path, query):
    printed = recall("search", path, query).stdout
    assert printed.splitlines()[0] == "m7 edit, visible: ok run -hello --no-verify"


def test_each_line_of_standard_input_gets_one_line_back(recall, path):
    queries = '\ufeffpuppy\r\n\n"*\nproblem\n' + "x" * 10_000
    lines = recall("search", path, "-", "--json", input=queries).stdout.splitlines()
    assert [bool(json.loads(line)["hits"]) for line in lines] == [True, False, False, True, False]
    assert len(recall("search", path, "-", input=queries).stdout.splitlines()) == 5


def test_an_unknown_layer_is_wrong_usage(recall, path):
    assert "literal,fuzzy,semantic" in recall("search", path, "x", "--layers", "x", expect=2).stderr


def test_index_without_a_model_succeeds_and_says_what_is_left_out(recall, path):
    done = recall("index", path, "--json")
    assert json.loads(done.stdout) == {"messages": 8, "blocks": 0, "layers": ["literal", "fuzzy"]}
    assert "RECALL_OFFLINE" in done.stderr


def test_index_adds_search_by_meaning_with_the_model_in_the_settings(
    recall, path, scratch_home, model_folder
):
    settings = scratch_home / ".config/recall-tui/settings.jsonc"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"embeddingModel": str(model_folder)}))
    assert "semantic" in recall("index", path).stdout
    found = json.loads(
        recall("search", path, "dog doctor", "--layers", "semantic", "--json").stdout
    )
    assert (found["hits"][0]["id"], found["layers"]) == ("m1", ["semantic"])


def test_explore_prints_passages_and_refuses_a_wrong_target(recall, path):
    assert recall("explore", path, "m7", "verify?").stdout == "1: ok\n2: run -hello --no-verify\n"
    assert "there is no m99" in recall("explore", path, "m99", "x", expect=1).stderr
