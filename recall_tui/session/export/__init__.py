"""A session as a document, of its context or of its whole history."""

from collections.abc import Iterator
from typing import Literal

from recall_tui.session.export import markdown, page
from recall_tui.session.export.sections import sections
from recall_tui.session.secrets import masker_for
from recall_tui.session.session import Session

Form = Literal["markdown", "html"]


def export(
    session: Session, form: Form = "markdown", whole_history: bool = False, mask: bool = True
) -> Iterator[str]:
    """The document in pieces, so that a huge session is never held whole."""
    render = page.render if form == "html" else markdown.render
    title, parts = session.title, sections(session, whole_history)
    if mask:
        masker = masker_for(session)
        title, parts = masker(title), (section.edited(masker) for section in parts)
    return render(session, title, whole_history, parts)
