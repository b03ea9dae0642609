"""Why a call failed, in a few of its own lines."""

from recall_tui.core.messages import Part
from recall_tui.pruning.summary.findings import LINE_WIDTH, error_lines
from recall_tui.transcript.bodies import Bodies

_MOST_LINES = 4
_REACH = 500_000  # characters from each end of an output


def failure_lines(bodies: Bodies, output: Part) -> list[str]:
    """Its errors or, if none stands out, its end or its diff's heading. None unless it failed."""
    call = output.call
    if not (call and output.kind == "output" and (output.is_error or call.meaning.failed)):
        return []
    text = call.printed(bodies.content(output).text)
    if len(text) > 2 * _REACH:
        text = f"{text[:_REACH]}\n{text[-_REACH:]}"
    lines = [line[:LINE_WIDTH] for line in text.split("\n") if line.strip()]
    is_diff = lines and lines[0].lower().startswith(("diff ", "--- "))  # as a formatter prints
    return error_lines(text, _MOST_LINES) or (lines[:1] if is_diff else lines[-_MOST_LINES:])
