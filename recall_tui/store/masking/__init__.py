"""Secrets in text and in files. Nothing here knows what a session is.

detection  what looks like a credential, and masking it
texts      `SecretTexts`: given texts, in every spelling that a file may have for them
erasure    finding those in files and SQLite databases, and overwriting them there
"""


def masked(text: str) -> str:
    """The text without what looks like a credential."""
    if not text:
        return text
    from recall_tui.store.masking import detection  # its rules are slow to load

    return detection.mask(text)
