"""Questions about coding sessions as queries: do the top five hits hold the answer?

    python benchmarks/search_exam.py EXAM_FOLDER CORPUS_FOLDER [MODEL_FOLDER]

Answers are prose, so this is a proxy: one hit's text has half of the answer's own words.
"""

import json
import os
import sys
import tempfile
from pathlib import Path
from statistics import mean

from recall_tui import open_session
from recall_tui.search.query import parse
from recall_tui.settings import Settings

_STEM = 5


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
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"RECALL_HOME": scratch, "RECALL_OFFLINE": "1"}
        for session, questions in sessions(Path(exams), Path(corpus), Path(scratch), settings):
            if warning := session.index.build().warning:
                sys.exit(warning)
            results += [answered(session, question) for question in questions]
    print(f"{sum(results)} of {len(results)} answered by the top five; target 80%")


if __name__ == "__main__":
    main()
