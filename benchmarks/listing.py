"""Listing 2,000 sessions, against only reading the two ends of their files.

Run: python benchmarks/listing.py [SESSION...]   (by default, copies of the samples)
"""

import os
import shutil
import sys
import uuid
from pathlib import Path
from tempfile import TemporaryDirectory

from common import cpu_seconds

from recall_tui import open_session
from recall_tui.store import samples
from recall_tui.transcript.discovery.listings import find_sessions
from recall_tui.transcript.discovery.metadata import END_BYTES

SESSIONS = 2000
ROUNDS = 7
TARGET = 3
PLACES = {
    "claude": ".claude/projects/-work-{folder}/{id}.jsonl",
    "pi": ".pi/agent/sessions/--work-{folder}--/2026-03-01T10-00-00-000Z_{id}.jsonl",
    "codex": ".codex/sessions/2026/03/{folder:02}/rollout-2026-03-01T10-00-00-{id}.jsonl",
}


def populate(home: Path, models: list[Path]) -> None:
    """Hard links keep the disk out of it: both sides read from the page cache."""
    copies = [Path(shutil.copyfile(model, home / f"{at}")) for at, model in enumerate(models)]
    hosts = [open_session(copy, count=False).format for copy in copies]
    for number in range(SESSIONS):
        at = number % len(copies)
        path = home / PLACES[hosts[at]].format(folder=number % 25, id=uuid.uuid4())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(copies[at])


def read_ends(home: Path) -> None:
    for path in home.glob(".*/**/*.jsonl"):
        with path.open("rb", buffering=0) as file:
            file.read(END_BYTES)
            file.seek(max(0, os.fstat(file.fileno()).st_size - END_BYTES))
            file.read(END_BYTES)


def main() -> None:
    with TemporaryDirectory() as name:
        home = Path(name)
        for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "DSH_HOME", "XDG_DATA_HOME"):
            os.environ.pop(variable, None)
        os.environ |= {"HOME": name, "RECALL_HOME": f"{name}/store", "RECALL_OFFLINE": "1"}
        os.environ |= dict.fromkeys(["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"], "")
        given = [Path(word) for word in sys.argv[1:]]
        populate(home, given or [samples.scratch_copy(one, home) for one in samples.NAMES])
        first = cpu_seconds(find_sessions)
        assert len(find_sessions()) == SESSIONS
        rounds = [(cpu_seconds(read_ends, home), cpu_seconds(find_sessions)) for _ in range(ROUNDS)]
    ends, listing = map(min, zip(*rounds, strict=True))
    print(
        f"list {SESSIONS:,} sessions: {listing * 1e3:.0f} ms, {listing / ends:.1f}× "
        f"reading their ends ({ends * 1e3:.0f} ms); target {TARGET}×. "
        f"The first time: {first / ends:.1f}×"
    )
    sys.exit(listing / ends > TARGET)


if __name__ == "__main__":
    main()
