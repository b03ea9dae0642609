"""What the TUI shows of a session, worked out with no screen.

turns       rows grouped by the request that they answer
outcomes    what came of a turn: files, tests, commits
lines       the kinds of line in the timeline, and their keys
outline     the timeline as arranged: folded by turn or flat, opened, sorted, filtered
context_map what lies where in the context
selections  what an operation on chosen lines means, and would save
checklist   a prune proposal, as the person ticks and edits it
insights    tokens by file and by tool, what pins protect, and what is hidden
watcher     follows a session that a host, the proxy or another process changes
"""
