"""The made-up sessions that ship with the program."""

from pathlib import Path

from recall_tui.core.errors import RecallError
from recall_tui.store import atomic
from recall_tui.store.blobs import Blobs
from recall_tui.store.home import Home

NAMES = ("long", "debugging", "translation")


def folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    shipped = package / "sample_sessions"
    return shipped if shipped.is_dir() else package.parent / "sample_sessions"


def blob_names() -> set[str]:
    return {file.stem for file in (folder() / "store").glob("blobs/*/*.zst")}


def scratch_copy(name: str | None = None, into: Path | None = None) -> Path:
    """A copy to play with. The originals behind its blocks are put into the user's store."""
    import shutil  # slow to load
    from tempfile import mkdtemp  # slow to load

    name = (name or NAMES[0]).removesuffix(".jsonl")
    if name not in NAMES:
        raise RecallError(f"there is no sample {name!r}; the samples are {', '.join(NAMES)}")
    shipped = Blobs(Home(folder() / "store"))
    with Blobs(Home.locate()).batch() as batch:
        for blob in blob_names() if name == "long" else ():
            batch.put(shipped.load(blob))
    with atomic.explained("copy the sample", "free some space, or set TMPDIR"):
        copy = (into or Path(mkdtemp(prefix="recall-demo-"))) / f"{name}.jsonl"
        return Path(shutil.copyfile(folder() / copy.name, copy))
