"""Questions about coding sessions as queries: do the top five hits hold the answer?

    python benchmarks/search_exam.py EXAM_FOLDER CORPUS_FOLDER [MODEL_FOLDER]

A question with a `needle` counts as found if a hit's text has that string. Other answers are prose,
and count if it has half of their words. Exits with 1 if the evidence questions miss the target.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from common import scratch_store

from recall_tui import open_session
from recall_tui.search.query import parse
from recall_tui.store.settings import Settings

TARGET = 0.8
_STEM = 5  # letters of a word that are compared


def stems(text):
    return {term.lower()[:_STEM] for term in parse(text).terms}


def holds_answer(text, question):
    if needle := question.get("needle"):
        return " ".join(needle.split()) in " ".join(text.split())
    wanted = stems(question["answer"]) - stems(question["question"]) or stems(question["answer"])
    return mean(stem in text.lower() for stem in wanted) >= 0.5


def answered(session, question):
    hits = session.search(question["question"], limit=5).hits
    return any(holds_answer(session.show(hit.target), question) for hit in hits)


def sessions(exams, corpus, scratch, settings):
    for file in sorted(exams.glob("*.json")):
        exam, path = json.loads(file.read_text()), scratch / f"{file.stem}.jsonl"
        lines = (corpus / exam["session"]).read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[: exam["lines"]]))
        yield open_session(path, settings=settings, count=False), exam["questions"]


def main():
    exams, corpus, *model = sys.argv[1:]
    settings = Settings(embedding_model=model[0]) if model else Settings(semantic=False)
    results = defaultdict(list)
    with scratch_store() as scratch:
        for session, questions in sessions(Path(exams), Path(corpus), scratch, settings):
            if warning := session.build_index().warning:
                sys.exit(warning)
            for question in questions:
                kind = question["kind"] if "needle" in question else "prose"
                results[kind].append(answered(session, question))
    for kind, found in results.items():
        print(f"{kind}: {sum(found)} of {len(found)} answered by the top five")
    sys.exit(mean(results.get("evidence", [1])) < TARGET)


if __name__ == "__main__":
    main()
