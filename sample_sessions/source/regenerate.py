"""Writes the sample sessions again: `python sample_sessions/source/regenerate.py [FOLDER]`."""

import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from recall_tui import open_session
from recall_tui.maintenance.bundles import bundle

import debugging
import long
import translation

# Copies of the demo that an earlier release made still point to these.
RELEASED = Path(__file__).with_name("released_blobs.txt").read_text().split()


def main(folder: Path) -> None:
    with TemporaryDirectory() as scratch:
        os.environ["RECALL_HOME"] = scratch
        os.environ["CLAUDE_CONFIG_DIR"] = str(Path(scratch, "claude"))
        for sample in (debugging, long, translation):
            sample.record(folder / f"{sample.__name__}.jsonl")
        keep_blobs(Path(scratch), folder)


def keep_blobs(home: Path, folder: Path) -> None:
    """Only those that the finished file needs, which are those that its bundle holds."""
    packed = bundle(open_session(folder / "long.jsonl"), home / "long.zip").path
    with ZipFile(packed) as archive:
        needed = {Path(name).name for name in archive.namelist()}
    for blob in (file for file in home.glob("blobs/*/*.zst") if file.stem in needed):
        target = folder / "store" / blob.relative_to(home)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(blob, target)
    for blob in list(folder.glob("store/blobs/*/*.zst")):  # last, so that a failure deletes none
        if blob.stem not in RELEASED and blob.stem not in needed:
            blob.unlink()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])
