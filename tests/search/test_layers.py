"""What each layer finds, and how the three are ranked."""

from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recall_tui.search import postings, vectors
from recall_tui.search.documents import Document
from recall_tui.search.model import local_model
from recall_tui.search.ranking import rank
from recall_tui.search.strings import EXACT_PIECE, NEAR
from recall_tui.search.text import CHUNK_SIZE
from recall_tui.store.index import Index
from tests.support.lookups import lookup_of

STORY = (
    "The login page times out after the deploy.",
    "\x1b[31mError\x1b[0m: ECONNRESET in src/auth/session.ts:42",
    "function refreshAccessToken(user) { return retry_with_backoff(user) }",
    "I bought a puppy and took him to the vet.",
    "修复数据库连接超时的问题，然后重新部署服务",
    "commit 9f3c2ab17de44 moved the café menu to Übersicht.md",
    "const double = (x) => x * 2; // 100% of cases",
    "データベースの接続に失敗しました",
)


def found(index, query, **options):
    return [match.place.document for match in rank(index, query, **options).matches]


def marked(match):
    return [match.snippet.text[start:end] for start, end in match.snippet.spans]


@pytest.mark.parametrize(
    ("query", "document", "mark"),
    [
        ("ECONNRESET", 2, "ECONNRESET"),
        ("error: econnreset", 2, "Error: ECONNRESET"),
        ("src/auth/session.ts", 2, "src/auth/session.ts"),
        ("uth/sessi", 2, "uth/sessi"),
        ("9f3c2ab", 6, "9f3c2ab"),
        ("c2ab17d", 6, "c2ab17d"),
        ("übersicht", 6, "Übersicht"),
        ("deploying", 1, "deploy"),
        ("=>", 7, "=>"),
        ("100%", 7, "100%"),
        ("超时", 5, "超时"),
        ("数据库连接", 5, "数据库连接"),
        ("修", 5, "修"),
        ("接続", 8, "接続"),
    ],
)
def test_the_literal_layer_finds_and_marks(indexed, query, document, mark):
    first = rank(indexed(*STORY), query, layers=["literal"]).matches[0]
    assert (first.place.document, marked(first)) == (document, [mark])


@pytest.mark.parametrize(
    ("query", "document"),
    [
        ("ECONRESET", 2),
        ("ECONNRSEET", 2),
        ("refreshAcessToken", 3),
        ("refresh token", 3),
        ("refresh_access_token", 3),
        ("retryWithBackoff", 3),
        ("retry_withbackoff", 3),
        ("acess", 3),
        ("pupy", 4),
        ("pup", 4),
        ("log in page", 1),
        ("数据库链接超时", 5),
    ],
)
def test_the_fuzzy_layer_forgives(indexed, query, document):
    first = rank(indexed(*STORY), query).matches[0]
    assert first.place.document == document
    assert marked(first)


def test_a_name_made_of_common_words_is_found_with_a_typo(indexed):
    index = indexed(*["reviews by marmalade"] * 60, "see marmalade_reviews")
    assert found(index, "maramalade_reviews")[0] == 61


@pytest.mark.parametrize(
    "typed",
    [
        "entire/clijcheckpornt",
        "enntire/cli/checkpont",
        "etnire/cli/checkpiont",
        "tire/cli/chekpoint",
    ],
)
def test_a_string_with_two_typos_comes_before_its_scattered_words(indexed, typed):
    index = indexed(*["checkpoint: the entire cli"] * 20, "in refs/entire/cli/checkpoint, we keep")
    first = rank(index, typed).matches[0]
    assert first.place.document == 21 and NEAR <= first.score < EXACT_PIECE


def test_the_count_of_a_very_common_word_is_estimated_from_its_first_chunks(monkeypatch):
    monkeypatch.setattr(postings, "_MOST_COUNTED", 20)
    with closing(Index()) as index:
        ids = [index.session_id(name) for name in "abcd"]
        for id, texts in zip(
            ids, [["x y", "x"] * 15, ["y"] * 500, *[["x y", "x"] * 50] * 2], strict=True
        ):
            postings.Writer(index).add(
                id, (Document(at, (one,)) for at, one in enumerate(texts, 1))
            )
        lookup = postings.Lookup(index, [ids[0], *ids[2:]], lambda _: "")
        assert lookup.count("x") == 230
        assert lookup.count("y") == pytest.approx(115, rel=0.05)
        assert postings.Lookup(index, ids[:1], lambda _: "").count("y") == 15


def test_the_literal_layer_alone_forgives_no_typo(indexed):
    ranking = rank(indexed(*STORY), "ECONRESET", layers=["literal"])
    assert (ranking.matches, ranking.layers) == ((), ("literal",))


@pytest.mark.parametrize("query", ["zzqqxx", "login_zzqqxx_wwvvkk", "火箭", "@@@", "", "  "])
def test_what_was_never_said_is_not_found(indexed, query):
    assert found(indexed(*STORY), query) == []


def test_an_exact_string_comes_before_any_amount_of_its_words(indexed):
    index = indexed(*["pool size; pool.size; max pool size"] * 400, "noise " * 150 + "pool->size")
    assert found(index, "pool->size")[0] == 401


def test_the_same_case_and_whole_words_come_first(indexed):
    index = indexed("TimeoutErrors", "timeouterror", "filler " * 50 + "TimeoutError")
    assert found(index, "TimeoutError") == [3, 2, 1]


def test_a_distinctive_string_inside_a_question_comes_first(indexed):
    index = indexed("the nightly build failed again", "so the nightly build failed", "code E4711")
    assert found(index, "why did the nightly build fail with E4711?")[0] == 3


def test_a_string_is_found_wherever_a_long_text_is_cut(indexed):
    needle = "cannot read property of undefined at line 7"
    texts = ["ab " * padding + needle + " cd" * 400 for padding in range(250, 400, 3)]
    matches = rank(indexed(*texts), needle, limit=len(texts)).matches
    assert [marked(match) for match in matches] == [[needle]] * len(texts)


def test_a_quotation_longer_than_a_chunk_is_found(indexed):
    long = " ".join(f"word{number}" for number in range(CHUNK_SIZE))
    assert found(indexed(" ".join(reversed(long.split())), long), long[900:3000])[0] == 2


def test_a_match_names_its_part_and_line(indexed):
    log = "".join(f"step {number} ok\r\n" for number in range(1, 900)) + "PANIC_77\r\n"
    index = indexed(("thinking", log))
    (match,) = rank(index, "PANIC_77").matches
    assert (match.place.part, match.line, match.exact) == (1, 900, True)


def test_the_neighbour_of_a_good_match_comes_before_a_lone_one(indexed):
    index = indexed("port 80", *["other"] * 5, "what about the staging proxy?", "port 81")
    assert found(index, "staging proxy port") == [7, 8, 1]


def test_a_filter_applies_before_the_limit(indexed):
    index = indexed(*["the same words"] * 500)
    assert found(index, "same words", limit=1, accept=lambda place: place.document > 499) == [500]


@pytest.mark.parametrize(
    "query",
    ['"', '"a" OR', "*", "a*", "AND", "NOT x", "NEAR(a b)", "%", "_", "-x", "text:x", "^a", "'; --",
     "\\", "!", "(", "\0", "\ud800", "x" * 10_000,
     "the word " * 1100, "超" * 10_000, "İß", "\u0301"],
    ids=lambda query: ascii(query[:12]),
)  # fmt: skip
def test_a_query_is_only_text(indexed, query):
    blank = query in ("\0", "\ud800")
    assert found(indexed("unrelated", f"before {query} after"), query) == ([] if blank else [2])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.text(max_size=60), st.text(max_size=20))
def test_any_query_on_any_text_gives_spans_inside_a_printable_snippet(text, query):
    with closing(Index()) as index:
        lookup = lookup_of(index, [text + query + text, f"{text} {query} {text}"])
        matches = rank(lookup, query).matches
    if query.isprintable() and any(map(str.isalnum, query)):
        assert matches
    for match in matches:
        assert not {"\n", "\x1b"} & set(match.snippet.text)
        assert all(
            0 <= start < end <= len(match.snippet.text) for start, end in match.snippet.spans
        )


def test_the_semantic_layer_finds_what_shares_no_word(indexed, model):
    index = indexed(*STORY)
    vectors.embed(index, model)
    assert found(index, "new dog, animal doctor") == []
    ranking = rank(index, "new dog, animal doctor", model=model)
    assert ranking.matches[0].place.document == 4
    assert ranking.layers == ("literal", "fuzzy", "semantic")


def test_the_semantic_layer_joins_at_nine_tenths(indexed, model):
    index = indexed(*(f"note number {number}" for number in range(10)))
    steps = []
    vectors.embed(index, model, lambda *step: steps.append(step), cancel=lambda: bool(steps))
    assert steps == [("embed", 8, 10)]
    assert "semantic" not in rank(index, "note", model=model).layers
    vectors.embed(index, model)
    assert "semantic" in rank(index, "note", model=model).layers


def test_openings_are_embedded_first_and_repeats_once(indexed, model):
    long = " ".join(f"w{number}" for number in range(300))
    backlog = vectors.backlog(indexed(long, "short", "short"), model)
    assert [chunk.document for chunk in backlog] == [1, 2, 1]


def test_a_model_that_stops_working_is_left_out(indexed, model, tmp_path):
    index = indexed(*STORY)
    vectors.embed(index, model)
    twin = tmp_path / model.folder.name
    twin.mkdir()
    (twin / "tokenizer.json").write_text("{")
    (twin / "model.onnx").symlink_to(model.weights)
    ranking = rank(index, "puppy", model=local_model(str(twin), tmp_path))
    assert (ranking.matches[0].place.document, ranking.layers) == (4, ("literal", "fuzzy"))
