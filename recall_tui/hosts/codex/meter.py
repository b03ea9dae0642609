"""Codex follows each call with an event that has its usage and the running total."""

from recall_tui.core.charges import Charge
from recall_tui.core.content import Json
from recall_tui.core.json_values import count_of, object_of, objects_of, text_of
from recall_tui.core.times import seconds
from recall_tui.hosts.meter import Meter
from recall_tui.hosts.providers.preamble import Preamble, PreambleKind

_OPENING_CHARS = 24


class CodexMeter(Meter):
    markers = (b'"token_count"', b'"turn_context"')
    preamble_markers = (b'"session_meta"', b'"developer"', b"# AGENTS.md")

    def __init__(self) -> None:
        self._model = self._turn = ""
        self._total: Json = {}

    def read(self, record: Json) -> list[Charge]:
        payload = object_of(record.get("payload"))
        if record.get("type") == "turn_context":
            self._model = text_of(payload.get("model")) or self._model
            self._turn = text_of(payload.get("turn_id") or payload.get("cwd"))
        info = object_of(payload.get("info")) if payload.get("type") == "token_count" else {}
        usage, total = (object_of(info.get(f"{kind}_token_usage")) for kind in ("last", "total"))
        if not usage or (total and total == self._total):  # it is repeated with new rate limits
            return []
        self._total = total
        # A fork copies the events with new time stamps, so the turn and the totals name a call.
        so_far = [total.get(f"{kind}_tokens") for kind in ("input", "cached_input", "output")]
        id = f"{self._turn} {so_far if total else record.get('timestamp')}"
        prompt = count_of(usage.get("input_tokens"))
        read = min(prompt, count_of(usage.get("cached_input_tokens")))
        written = min(prompt - read, count_of(usage.get("cache_write_input_tokens")))
        time, output = seconds(record.get("timestamp")), count_of(usage.get("output_tokens"))
        return [Charge(id, time, self._model, prompt - read - written, read, written, 0, output)]

    def read_preamble(self, record: Json, preamble: Preamble) -> None:
        """A text is said again after a compaction, so its opening words are its key."""
        payload = object_of(record.get("payload"))
        if record.get("type") == "session_meta":
            prompt = text_of(object_of(payload.get("base_instructions")).get("text"))
            preamble.add_prompt(prompt[:_OPENING_CHARS], prompt)
            preamble.add_tools(payload.get("dynamic_tools"))
        elif record.get("type") == "response_item":
            preamble.add_tools(payload.get("tools") if "role" in payload else None)
            for block in objects_of(payload.get("content")):
                text, is_prompt = text_of(block.get("text")), payload.get("role") == "developer"
                kind: PreambleKind = "prompt" if is_prompt else "message"
                preamble.add_prompt(text[:_OPENING_CHARS], text, kind)
