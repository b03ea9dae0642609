"""How well search finds things: evidence in long conversations, and rare strings in sessions.

    python benchmarks/search_quality.py --locomo DIR [--model FOLDER] --sessions FILE...

Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import random
import re
import string
import sys
from pathlib import Path
from statistics import mean

from common import scratch_store

from recall_tui import open_session
from recall_tui.search.hits import message_document
from recall_tui.search.text import clean
from recall_tui.store.settings import Settings

STRINGS_PER_SESSION = 200
# Paths, file names, identifiers, versions, hashes.
CODE_LIKE = re.compile(
    r"(?<![\w./-])(?=[\w./-]*(?:[a-z][A-Z]|[A-Za-z]\d|\w[_./]\w))[\w./-]{7,59}\w\b"
)


def locomo_recall(folder, settings, scratch):
    """The mean share of a question's evidence that is among the first ten hits."""
    recalls = []
    for file in sorted(folder.glob("*.json")):
        data = json.loads(file.read_text())
        turns = [t for key, held in data.items() if re.fullmatch(r"session_\d+", key) for t in held]
        ids = {turn["dia_id"]: f"m{number}" for number, turn in enumerate(turns, 1)}
        chat = scratch / f"{file.stem}.jsonl"
        with chat.open("w") as lines:
            for turn in turns:
                role = "user" if turn["speaker"] == data["speaker_a"] else "assistant"
                message = {"role": role, "content": f"{turn['speaker']}: {turn['text']}"}
                print(json.dumps(message), file=lines)
        session = open_session(chat, settings=settings, count=False)
        if warning := session.build_index().warning:
            sys.exit(warning)
        for question in data["qa"]:
            named = re.findall(r"D\d+:\d+", " ".join(question["evidence"]))
            evidence = {ids[name] for name in named if name in ids}
            if evidence and question["category"] <= 4:
                found = {hit.id for hit in session.search(question["question"]).hits}
                recalls.append(len(evidence & found) / len(evidence))
    return recalls


def message_texts(session, most=None):
    messages = session.history.messages[:most]
    return {m.id: clean("\n".join(message_document(m, session.bodies).parts)) for m in messages}


def rare_strings(texts, rng, count):
    """Code-like strings that only one message holds, each with that message."""
    candidates = sorted({found for text in texts.values() for found in CODE_LIKE.findall(text)})
    rng.shuffle(candidates)
    rare = []
    for candidate in candidates:
        holders = [id for id, text in texts.items() if candidate in text]
        if len(holders) == 1:
            rare.append((candidate, holders[0]))
        if len(rare) == count:
            break
    return rare


def with_typo(text, rng):
    """One character dropped, added, replaced or swapped with the next, anywhere."""
    at, letter = rng.randrange(len(text) - 1), rng.choice(string.ascii_lowercase)
    head, one, two, tail = text[:at], text[at], text[at + 1], text[at + 2 :]
    typed = head + rng.choice([two, letter + one + two, letter + two, two + one]) + tail
    return typed if typed.lower() != text.lower() else with_typo(text, rng)


def string_results(files, settings):
    rng, firsts, top_fives = random.Random(0), [], []
    for file in files:
        session = open_session(file, settings=settings, count=False)
        session.build_index()
        for rare, holder in rare_strings(message_texts(session), rng, STRINGS_PER_SESSION):
            firsts.append([hit.id for hit in session.search(rare).hits[:1]] == [holder])
            top_fives.append(
                holder in [h.id for h in session.search(with_typo(rare, rng)).hits[:5]]
            )
    return firsts, top_fives


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--locomo", type=Path, help="a folder of LoCoMo conversations")
    parser.add_argument("--sessions", type=Path, nargs="*", default=[], help="coding sessions")
    parser.add_argument("--model", default=os.environ.get("RECALL_TEST_MODEL"))
    options = parser.parse_args()
    variants = [("literal, fuzzy", Settings(semantic=False), 0.62)]
    if options.model:
        variants.append(("all layers", Settings(embedding_model=options.model), 0.74))
    met = []

    def report(name, results, target):
        print(f"{name:48} {mean(results):.3f}  target {target}  {len(results)} queries", flush=True)
        met.append(mean(results) >= target)

    with scratch_store() as scratch:
        for name, settings, target in variants:
            if options.locomo:
                recalls = locomo_recall(options.locomo, settings, scratch)
                report(f"LoCoMo recall@10 ({name})", recalls, target)
            if options.sessions:
                firsts, top_fives = string_results(options.sessions, settings)
                report(f"rare string first ({name})", firsts, 0.99)
                report(f"with a typo, in the top five ({name})", top_fives, 0.95)
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
