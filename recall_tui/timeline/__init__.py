"""What a person looks at.

rows        the timeline's rows
outline     the timeline as arranged: blocks opened, sorted, filtered
selections  what an operation on chosen lines means, and would save
insights    tokens by file and by tool, what pins hold, and what is out of sight
watching    following a session that others change
"""
