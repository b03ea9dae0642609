"""Questions about coding sessions as queries: do the top five hits hold the answer?

    python benchmarks/search_exam.py EXAM_FOLDER CORPUS_FOLDER [MODEL_FOLDER]

Answers are prose, so one counts as found if a hit's text has half of its words.
"""

import json
import sys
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


def answered(session, question):
    wanted = stems(question["answer"]) - stems(question["question"]) or stems(question["answer"])
    hits = session.search(question["question"], limit=5).hits
    texts = (session.show(hit.target).lower() for hit in hits)
    return any(mean(stem in text for stem in wanted) >= 0.5 for text in texts)


def sessions(exams, corpus, scratch, settings):
    for file in sorted(exams.glob("*.json")):
        exam, path = json.loads(file.read_text()), scratch / f"{file.stem}.jsonl"
        lines = (corpus / exam["session"]).read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join(lines[: exam["lines"]]))
        yield open_session(path, settings=settings, count=False), exam["questions"]


def main():
    exams, corpus, *model = sys.argv[1:]
    settings = Settings(embedding_model=model[0]) if model else Settings(semantic=False)
    results = []
    with scratch_store() as scratch:
        for session, questions in sessions(Path(exams), Path(corpus), scratch, settings):
            if warning := session.build_index().warning:
                sys.exit(warning)
            results += [answered(session, question) for question in questions]
    print(f"{sum(results)} of {len(results)} answered by the top five; target {TARGET:.0%}")
    sys.exit(mean(results) < TARGET)


if __name__ == "__main__":
    main()
