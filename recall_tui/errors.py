"""The one error type, which every door turns into a message."""


class RecallError(Exception):
    """A refusal or failure, worded as one line: the cause, then the way out."""

    def __init__(self, cause: str, advice: str = "") -> None:
        """Give `advice` apart where a door may offer a way out of its own."""
        super().__init__(f"{cause}; {advice}" if advice else cause)
        self.cause, self.advice = cause, advice


class ProtectedError(RecallError):
    """A refusal that a person may overrule, with `force=True` or a confirmation."""
