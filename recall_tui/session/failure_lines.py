"""Why a call failed, in a few of its own lines."""

from recall_tui.core.messages import Part
from recall_tui.pruning.summary.findings import LINE_WIDTH, error_lines
from recall_tui.transcript.bodies import Bodies

_MOST_LINES = 4
_REACH = 500_000  # characters from each end of an output


def failure_lines(bodies: Bodies, output: Part) -> list[str]:
    """Its errors or, if none stands out, how it ends. Nothing for a call that did not fail."""
    call = output.call
    if not (call and output.kind == "output" and (output.is_error or call.meaning.failed)):
        return []
    text = call.printed(bodies.content(output).text)
    if len(text) > 2 * _REACH:
        text = f"{text[:_REACH]}\n{text[-_REACH:]}"
    ending = [line[:LINE_WIDTH] for line in text.split("\n") if line.strip()][-_MOST_LINES:]
    return error_lines(text, _MOST_LINES) or ending
