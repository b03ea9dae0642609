"""Runs the benchmarks, one after another.

    python benchmarks/run.py SHARED [--peers BIN] [--model FOLDER] [--no-gigabyte]

SHARED holds `corpus/` and `tools/judge.py`. See docs/measurements.md. These are run by
themselves: search_all, search_exam, tokens and usage.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("shared", type=Path)
    parser.add_argument("--peers", help="a folder with cozempic and claude-code-log")
    parser.add_argument("--model", help="an embedding model's folder, for the semantic layer")
    parser.add_argument("--no-gigabyte", action="store_true")
    given = parser.parse_args()
    corpus = given.shared / "corpus"
    sessions = sorted([*corpus.glob("pi/*.jsonl"), *corpus.glob("claude/*.jsonl")])
    peers = ["--peers", given.peers] if given.peers else []
    model = ["--model", given.model] if given.model else []
    with tempfile.TemporaryDirectory() as work:
        grown = Path(work, "pi-100.jsonl")  # made by the first benchmark
        benchmarks = {
            "large": [given.shared, "--work", work, *peers, *["--no-gigabyte"] * given.no_gigabyte],
            "tui": [],
            "looking_back": [given.shared],
            "listing": sessions,
            "board": [],
            "proxy": [],
            "service": [],
            "masking": [],
            "statusline": [given.shared],
            "search_speed": [grown],
            "search_quality": ["--locomo", corpus / "locomo", *model, "--sessions", *sessions],
            "replay": [*sessions, *sorted(corpus.glob("recent/*"))],
            "billion": [grown],
        }
        missed = []
        for name, words in benchmarks.items():
            print(f"\n== {name}", flush=True)
            script = Path(__file__).with_name(f"{name}.py")
            if subprocess.run([sys.executable, script, *words]).returncode:
                missed.append(name)
    if missed:
        sys.exit(f"\nMissed a target, or failed: {', '.join(missed)}")


if __name__ == "__main__":
    main()
