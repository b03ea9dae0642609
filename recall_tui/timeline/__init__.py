"""What the TUI shows of a session, worked out with no screen.

outline     the timeline as arranged: blocks opened, sorted, filtered
selections  what an operation on chosen lines means, and would save
insights    tokens by file and by tool, what pins protect, and what is hidden
watcher     follows a session that a host, the proxy or another process changes
"""
