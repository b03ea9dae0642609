"""The one error type, which every door turns into a message."""


class RecallError(Exception):
    """A refusal or failure, worded as one line: the cause, then the way out."""


class ProtectedError(RecallError):
    """A refusal that a person may overrule, with `force=True` or a confirmation."""
