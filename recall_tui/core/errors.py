"""The one error type, which every door turns into a message."""

NO_MEMORY = "there is not enough memory"
MORE_MEMORY = "close other programs or raise the limit, and try again"


class RecallError(Exception):
    """A refusal or failure, worded as one line: the cause, then the way out."""

    def __init__(self, cause: str, advice: str = "") -> None:
        """Give `advice` apart where a door may offer a way out of its own."""
        super().__init__(f"{cause}; {advice}" if advice else cause)
        self.cause, self.advice = cause, advice


class ProtectedError(RecallError):
    """A refusal that a person may overrule, with `force=True` or a confirmation."""


class Cancelled(RecallError):
    """The person stopped a request to a model: no fallback should take its place."""


def raise_if_out_of_memory(error: Exception) -> None:
    """orjson and zstd report a lack of memory with the same error as bad input."""
    if "not enough memory" in str(error).lower():
        raise MemoryError from error
