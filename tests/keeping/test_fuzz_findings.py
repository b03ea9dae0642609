"""Inputs of `fuzz.py` that once failed."""

import pytest

from tests.keeping.fuzz import exercise

FINDINGS = {
    "an OpenCode message with no session id": "1a43b7cf0c",
    "an OpenCode export whose header is a message": "04d6d6d600",
    "a Codex header with no payload": "5b757569644ea3f95dd233ff1e43e5b3c8",
}


@pytest.mark.parametrize("data", FINDINGS.values(), ids=FINDINGS)
def test_an_odd_session_is_refused_or_restores_exactly(data, tmp_path):
    exercise(bytes.fromhex(data), tmp_path)
