"""Mistral refuses a user's message directly after a tool's result, whoever serves the model."""

import re
from collections.abc import Collection

BRIDGE = "Noted."  # the shortest reply that can stand between the two

_MODELS = re.compile(r"(?i)(mis|devs|codes|magis|minis|pix|mix)tral")
_CALL_ID = re.compile(r"[A-Za-z0-9]{9}")


def is_model(model: str) -> bool:
    return bool(_MODELS.search(model))


def is_session(model: str, call_ids: Collection[str]) -> bool:
    """A plain log names no model, but Mistral's call ids have a shape of their own."""
    return is_model(model) if model else bool(call_ids) and all(map(_CALL_ID.fullmatch, call_ids))
