"""`Session`, the one interface of the doors, and its parts.

session        the operations, and what can be asked of a session; start here
loader         `open_session`, and a preview to show while a large file is read
paths          from a path, an id or "latest" to the session's file
state          the file and the plan, kept in step under one lock
window         the context window, by the host or the model
forks          what a fork inherits from another file
writer         writing the view into the host's file
sent           the text of the next request
diagnosis      its problems
policy         `session.policy`: proposals, automatic batches, replay
summaries      `session.summaries`: who writes them, and the gate
index          `session.index`: search and explore
lineage        `session.lineage`: the plan through forks and rewinds
compaction     `session.compaction`: a recap after the host's, or blocks in its place
usage          `session.usage`: what was spent, and why
waste          what the strategies would hide, by kind
caveat         what the host's own screen loses by a write
scopes         a search of other sessions too
archive        a search of every session, and their indexing, with none open
secrets        `session.secrets`: what looks like a credential
redaction      destroying one in the file and the plan
handoff        `session.handoff`: a handover, and the new session that starts from it
rows           the timeline's rows
file_contents  the blobs that the file needs
"""

from recall_tui.session.loader import open_session
from recall_tui.session.session import Session

__all__ = ["Session", "open_session"]
