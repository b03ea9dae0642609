"""Finding and reading anything that a session ever held, with the `search` package.

searching  one session's history;  scopes  a workspace's, or all
indexing   keeps the index up with the history
exploring  reads around a hit, by the page, or with a question
"""
