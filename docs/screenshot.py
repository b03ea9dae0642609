"""Regenerates screenshot.svg from the demo. Run: python docs/screenshot.py"""

import asyncio
import os
import re
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from recall_tui import open_session
from recall_tui.store.samples import scratch_copy
from tests.support.driver import opened


async def photograph(folder):
    path = scratch_copy("long", folder)
    session = open_session(path)
    session.pin("src/auth/single-flight.ts")
    session.discard("m107")
    session.extract("m110", "m117")
    async with opened(path, (160, 36), "dark") as me:
        await me.go_to("m140")
        me.controller.timeline.scroll_to_line(0)
        await me.settle()
        return me.app.export_screenshot(title="recall-tui demo", simplify=True)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        os.environ.pop("NO_COLOR", None)
        os.environ.update(RECALL_HOME=f"{folder}/home", XDG_CONFIG_HOME=folder, RECALL_OFFLINE="1")
        os.environ["TZ"] = "UTC"
        time.tzset()
        picture = asyncio.run(photograph(Path(folder)))
    # The picture fetches no font, and keeps its spaces in any viewer.
    picture = re.sub(r"\s*@font-face \{[^}]*\}", "", picture)
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    Path(__file__).with_suffix(".svg").write_text(picture, encoding="utf-8")
