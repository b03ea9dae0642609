"""Mistral refuses a user's message directly after a tool's result, whoever serves the model."""

import re

BRIDGE = "Noted."  # the shortest reply that can stand between the two

_MODELS = re.compile(r"(?i)(mis|devs|codes|magis|minis|pix|mix)tral")


def is_model(model: str) -> bool:
    return bool(_MODELS.search(model))
