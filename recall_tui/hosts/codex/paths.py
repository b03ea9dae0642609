"""Where Codex keeps its files, and what a rollout's name says."""

from pathlib import Path
from typing import NamedTuple

from recall_tui.hosts.folders import from_environment

SUFFIXES = (".jsonl", ".jsonl.zst")
_ID_LENGTH = 36


class RolloutName(NamedTuple):
    thread: str
    rollout: str  # the same as the thread's id, until a revert starts another file


def home() -> Path:
    return from_environment("CODEX_HOME", "~/.codex")


def parse_name(name: str) -> RolloutName:
    """`rollout-<time>-<thread>.jsonl` or, after a revert, `…-<thread>_<rollout>.jsonl`."""
    stem, _, rollout = name.partition(".jsonl")[0].partition("_")
    return RolloutName(stem[-_ID_LENGTH:], rollout or stem[-_ID_LENGTH:])
