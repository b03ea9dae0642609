"""Claude Code's `/rewind` restores files from a snapshot, which it finds by its prompt's id.

A snapshot lists a backup of each file edited so far. A file's first edit adds its backup to the
running turn's snapshot, by a delta record or, in older versions, by the whole snapshot again.
"""

from collections.abc import Sequence
from contextlib import suppress

import orjson

from recall_tui.core.content import Json
from recall_tui.core.json_values import object_of, text_of
from recall_tui.hosts.appearance import Appearance

_SNAPSHOT, _DELTA = "file-history-snapshot", "file-history-delta"


class ClaudeAppearance(Appearance):
    def checkpoint_of(self, record: bytes) -> str:
        with suppress(ValueError):
            data = object_of(orjson.loads(record)) if b'"file-history-' in record else {}
            if data.get("type") == _DELTA:
                return text_of(data.get("snapshotMessageId"))
            if data.get("type") == _SNAPSHOT:
                return text_of(object_of(data.get("snapshot")).get("messageId"))
        return ""

    def merged_checkpoint(self, records: Sequence[Json], id: str) -> tuple[int, Json] | None:
        """It takes the last snapshot's place, since of two for one prompt the later counts."""
        snapshots = [at for at, record in enumerate(records) if record["type"] == _SNAPSHOT]
        if not snapshots:
            return None
        earliest: Json = {}
        for record in records:
            earliest = _backups(record) | earliest
        snapshot = records[snapshots[0]]["snapshot"] | {"messageId": id}
        changes = {"messageId": id, "snapshot": snapshot | {"trackedFileBackups": earliest}}
        return snapshots[-1], records[snapshots[-1]] | changes | {"isSnapshotUpdate": False}


def _backups(record: Json) -> Json:
    if record["type"] == _DELTA:
        return {text_of(record.get("trackingPath")): record.get("backup")}
    return object_of(record["snapshot"].get("trackedFileBackups"))
