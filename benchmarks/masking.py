"""Whether masking takes linear time: the CPU time for 1 MB against that for a quarter of it.

Usage: python benchmarks/masking.py
"""

import random
import string

from common import cpu_seconds, exit_with

from recall_tui.store.masking import masked

SIZE = 1_000_000
MOST_RATIO = 6  # linear time gives 4, and quadratic 16
_random = random.Random(1)


def word(length):
    return "".join(_random.choices(string.ascii_letters + string.digits, k=length))


PIECES = {
    "tokens": lambda: f"ghp_{word(36)}\n",
    "tokens in one word": lambda: f"sk-{word(36)}-",
    "passwords": lambda: f"DB_PASSWORD={word(12)} ",
    "coloured tokens": lambda: f"\x1b[31mghp_\x1b[0m{word(36)} ",
    "base64": lambda: word(64),
    "keywords": lambda: "curl mysql api1key secret=password:",
    "private keys with no end": lambda: "-----BEGIN " + f"PRIVATE KEY-----\n{word(64)}\n",
}


def main():
    checks = {}
    for name, piece in PIECES.items():
        text = "".join(piece() for _ in range(SIZE // len(piece())))
        masked(text[: SIZE // 8])  # compiles the rules that it needs
        quarter, whole = cpu_seconds(masked, text[: SIZE // 4]), cpu_seconds(masked, text)
        print(f"{name:26} {whole:5.2f} s for 1 MB, {whole / quarter:.1f} times a quarter's")
        checks[f"{name}: linear"] = whole / quarter < MOST_RATIO
    exit_with(checks)


if __name__ == "__main__":
    main()
