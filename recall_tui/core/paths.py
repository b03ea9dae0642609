"""Paths as a session records them, which may have been on another system than this."""

import re

_CASELESS_ROOT = re.compile(r"/Users/|[A-Za-z]:/")  # macOS and Windows


def file_key(path: str) -> str:
    """The same for every spelling of one file, on a system that ignores the case of names."""
    return path.casefold() if _CASELESS_ROOT.match(path) else path


def relative(path: str, folder: str) -> str:
    """The path as it reads from the folder. One outside of it is returned as it is."""
    prefix = folder.replace("\\", "/").rstrip("/") + "/"
    slashed = path.replace("\\", "/") if prefix[1:3] == ":/" else path
    inside = folder and file_key(slashed[: len(prefix)]) == file_key(prefix)
    return slashed[len(prefix) :] if inside else path
