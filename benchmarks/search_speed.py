"""A warm literal and fuzzy query, against one bare orjson pass over the same file.

    python benchmarks/search_speed.py SESSION

No query is timed twice. Times are CPU times. Exits with 1 if a kind's median is over a tenth.
"""

import argparse
import random
import sys
from pathlib import Path
from statistics import median, quantiles

import orjson
from common import cpu_seconds, scratch_store
from search_quality import message_texts, rare_strings, with_typo

from recall_tui import open_session
from recall_tui.store.settings import Settings

QUERIES_PER_KIND = 60
TARGET = 0.1


def parse(path):
    with path.open("rb") as lines:
        for line in lines:
            orjson.loads(line)


def queries(session):
    rng, texts = random.Random(0), message_texts(session, most=3000)
    rare = [text for text, _ in rare_strings(texts, rng, 2 * QUERIES_PER_KIND)]
    wordy = [words for text in texts.values() if len(words := text.split()) > 8]

    def runs(length):
        starts = ((words, rng.randrange(len(words) - length)) for words in rng.sample(wordy, 200))
        distinct = dict.fromkeys(" ".join(words[at : at + length]) for words, at in starts)
        return list(distinct)[:QUERIES_PER_KIND]

    return {
        "a rare string": rare[:QUERIES_PER_KIND],
        "with a typo": [with_typo(text, rng) for text in rare[QUERIES_PER_KIND:]],
        "any word": runs(1),
        "three words": runs(3),
        "six words": runs(6),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("session", type=Path)
    path = parser.parse_args().session
    with scratch_store() as scratch:
        session = open_session(path, settings=Settings(semantic=False), count=False)
        unit = median(cpu_seconds(parse, path) for _ in range(5))
        print(f"orjson pass    {unit * 1000:.0f} ms")
        building = cpu_seconds(session.build_index)
        size = sum(file.stat().st_size for file in scratch.rglob("*.sqlite"))
        share = size / path.stat().st_size
        print(f"indexing       {building / unit:.0f}× the pass, {share:.1f}× the file")
        session.search("warm")
        medians = []
        for kind, typed in queries(session).items():
            ratios = [cpu_seconds(session.search, query) / unit for query in typed]
            medians.append(median(ratios))
            slow = quantiles(ratios, n=10)[-1]
            print(f"{kind:14} median {medians[-1]:.3f}×  90th percentile {slow:.3f}×")
    sys.exit(max(medians) > TARGET)


if __name__ == "__main__":
    main()
