"""search, index and explore on the command line."""

import json
import re
from pathlib import Path

import pytest

from tests.support.hosts_in_miniature import Pi


@pytest.fixture
def path(tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn(ask="my puppy needs a vet")
    return host.turn(output="ok\n\x1b[2J\x1b]0;title\x07run -hello --no-verify\n").path


def test_search_prints_the_contracts_json(recall, path):
    found = json.loads(recall("search", path, "puppy", "--json").stdout)
    (hit,) = found.pop("hits")
    assert found == {"events": [{"range": ["m1", "m1"], "hits": 1}], "layers": ["literal", "fuzzy"]}
    assert (hit["id"], hit["session"], hit["hidden"]) == ("m1", str(path), False)
    assert (hit["snippet"], hit["spans"]) == ("my puppy needs a vet", [[3, 8]])
    api = (Path(__file__).parents[2] / "docs/api.md").read_text()
    assert set(hit) == set(re.findall(r"`(\w+)`", re.search(r"\| `Hit` \|(.*)", api)[1])) - {
        "show", "restore",
    }  # fmt: skip


def test_an_exact_hit_stands_alone_with_its_values_and_no_footer(recall, tmp_path):
    filler = "".join(f"other line {number}\n" for number in range(200))
    output = f"{filler}maxDiffSize = 100 * 1024\n{filler}if n > maxDiffSize {{ cut(77) }}\n"
    host = Pi(tmp_path / "s.jsonl").turn(ask="what max size has the diff?", output=output)
    host.turn(output=output)
    done = recall("search", host.path, "maxDiffSize")
    (line,) = done.stdout.splitlines()
    assert "= 100 * 1024" in line
    assert "cut(77)" in line
    assert ", also m" in line
    assert not done.stderr


def test_exact_regex_and_order_by_time(recall, tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn(ask="Ran 12 tests").turn(ask="tests ran, all 12")
    host.turn(ask="Ran 340 tests")

    def found(*words):
        hits = json.loads(recall("search", host.path, *words, "--json").stdout)["hits"]
        return [hit["snippet"] for hit in hits]

    assert found("12 tests", "--exact") == ["Ran 12 tests"]
    assert found(r"Ran \d+", "--regex") == ["Ran 340 tests", "Ran 12 tests"]
    assert found(r"Ran \d+", "--regex", "--sort", "time") == ["Ran 12 tests", "Ran 340 tests"]
    assert "more matches" in recall("search", host.path, "e", "--exact").stderr
    assert "not valid" in recall("search", host.path, "(", "--regex", expect=1).stderr


def test_a_question_that_names_a_command_finds_its_result(recall, tmp_path):
    host = Pi(tmp_path / "s.jsonl").turn(ask="which toolchain is this?").turns(3)
    command = {"command": "print the toolchain of the machine"}
    host.message(
        "assistant", [{"type": "toolCall", "id": "c", "name": "bash", "arguments": command}]
    )
    result = [{"type": "text", "text": "version 1.26.5"}]
    host.message("toolResult", result, toolCallId="c", toolName="bash")
    printed = recall("search", host.path, "which toolchain version has the machine?").stdout
    assert "1.26.5" in printed.splitlines()[0]


def test_show_prints_an_edit_as_a_diff_and_the_outline_sizes_it(recall, tmp_path):
    host = Pi(tmp_path / "s.jsonl")
    host.ask("go")
    edit = {"path": "a.py", "oldText": "a\nb\n", "newText": "a\n" + "longer line\n" * 200}
    host.message("assistant", [{"type": "toolCall", "id": "c", "name": "edit", "arguments": edit}])
    host.message("toolResult", [{"type": "text", "text": "ok"}], toolCallId="c", toolName="edit")
    assert recall("show", host.path, "m2").stdout.startswith("edit a.py\n a\n-b\n+longer line\n")
    assert recall("show", host.path, "m2", "--lines", "3").stdout == "-b\n"
    assert re.search(r"a.py \(\d{3}→1\)", recall("show", host.path, "m1..m3", "--outline").stdout)


def test_a_pipe_gets_the_original_text_from_show(recall, path):
    text = json.loads(recall("show", path, "m7", "--json").stdout)["text"]
    assert "\x1b[2J" in text and recall("show", path, "m7").stdout.rstrip("\n") == text.rstrip("\n")


@pytest.mark.parametrize("query", ["-hello", "--no-verify"])
def test_a_query_may_begin_with_a_dash_and_no_escape_is_printed(recall, path, query):
    printed = recall("search", path, query).stdout
    assert printed.splitlines()[0] == "m7 edit src/file_6_0.py, visible: ok run -hello --no-verify"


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
