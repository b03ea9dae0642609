"""Which stores are asked for a blob, and in what order."""

from contextlib import suppress
from typing import TYPE_CHECKING

from recall_tui.core.errors import RecallError
from recall_tui.store import samples
from recall_tui.store.blobs import Blobs, LostBlobError
from recall_tui.store.home import Home

if TYPE_CHECKING:
    from recall_tui.store.settings import Settings


def blob_store(settings: "Settings | None") -> Blobs:
    """The stores that the settings name, the user's own, and last that of the shipped samples.

    `git clean -x` erases a store in a repository, so the user's own store has its blobs too.
    """
    own, shipped = Home.locate(), Home(samples.folder() / "store")
    first = Home(settings.store) if settings and settings.store else own
    others = map(Home, settings.project_stores if settings else ())
    homes = dict.fromkeys([first, own, *others])
    for home in homes.keys() - {own}:
        home.check()
        if home.blobs.is_dir() and home.is_exposed_to_git():
            _secure(home, own)
    backup = own if first != own and first.is_in_repository() else None
    return Blobs(*homes, shipped, backup=backup)


def _secure(exposed: Home, own: Home) -> None:
    """Once, for a store that git could commit or erase. If it fails, the store still opens."""
    with suppress(OSError, RecallError):
        with Blobs(own).batch() as batch:
            for file in exposed.blob_files():
                with suppress(LostBlobError):
                    batch.put(Blobs(exposed).load(file.stem))
        exposed.hide_from_git()
