"""Chunks, snippets, events, passages and find."""

from recall_tui.search.documents import Snippet
from recall_tui.search.hits import finish
from recall_tui.search.passages import TextSearch, passages
from recall_tui.search.results import Hit, SearchResult
from recall_tui.search.snippets import Occurrence, find, fitted

LOG = "".join(f"compiled module {n}\n" for n in range(1, 700)) + "FAILED test_login: got 401\n"


def test_hits_at_most_five_apart_are_one_event_and_the_best_leads():
    hits = tuple(Hit(f"m{n}", "s", "visible", "", (), "", "user") for n in (40, 10, 15, 21, 20, 46))
    events = finish(SearchResult(hits, (), ()), None).events
    assert [(one.target, one.hits) for one in events] == [
        ("m40..m40", 1),
        ("m10..m21", 4),
        ("m46..m46", 1),
    ]


def test_a_fitted_snippet_keeps_its_match():
    text = "word " * 30 + "NEEDLE" + " word" * 8
    short = fitted(Snippet(text, ((150, 156),)), 10)
    assert [short.text[start:end] for start, end in short.spans] == ["NEEDLE"]
    assert len(short.text.split()) <= 10


def test_find_gives_lines_and_columns_and_case_matters_only_with_a_capital():
    text = "a.b Error\n\nerror a.b axb"
    assert find(text, "a.b") == [Occurrence(1, (0, 3)), Occurrence(3, (6, 9))]
    assert [hit.line for hit in find(text, "error")] == [1, 3]
    assert find(text, "Error") == [Occurrence(1, (4, 9))]


def test_passages_number_lines_as_the_text_does():
    text = LOG + "x" * 3000 + "\n\nlast"
    lines = text.split("\n")
    for passage in passages(text):
        for number, line in enumerate(passage.text.split("\n"), passage.first_line):
            assert line in lines[number - 1]
    assert passages(text)[-1].last_line == len(lines)


def test_the_best_passage_fits_however_little_room_there_is():
    search = TextSearch(LOG)
    for room in (60, 500, 5000):
        (best,) = search.best("which test failed?", room)
        assert "700: " in best.numbered() and "FAILED" in best.text
        assert len(best.numbered()) <= room


def test_the_end_of_a_huge_text_is_searched_too_typos_and_all():
    search = TextSearch(LOG * 40 + "compiled with a segmentation fault\n")
    assert search.best("compiled segmentaton", 500)[0].last_line == 700 * 40 + 1
