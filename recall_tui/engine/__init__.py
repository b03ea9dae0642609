"""The Session that every door calls.

    file ─ source ─ unpruning ─ reading ─▶ history ─┐
                                                    ├─ view ─ rendering ─ writing ─▶ file
    door ─ targets ─ draft ─ sealing ─▶ plan ───────┘

session       the facade; start here
opening       `open_session`;  status_cache  spares a large session a second reading
reports       the values that a session returns
samples       the made-up sessions

file/         a host's file to a history, and a view back to the file
planning/     the operations, and the plan that they make
browsing/     the timeline and the figures that a person looks at
recalling/    search and explore
live/         a running agent: its requests and its tools
locating/     the sessions on this machine, and whether a host is running on one
keeping/      the store, across all sessions
exporting/    Markdown and HTML

No package here imports its modules, so that a command pays only for those that it uses.
"""
