"""The Session that every door calls.

    file ─ source ─ unpruning ─ reading ─▶ history ─┐
                                                    ├─ view ─ rendering ─ writing ─▶ file
    door ─ targets ─ draft ─ sealing ─▶ plan ───────┘

session    the facade; start here
reports    the values that it returns
receipts   what a pointer's blob holds
bodies     the text of messages, read on demand
rows       the timeline
counting   the tokenizer and its cache
damage     problems in a file, and which of them can be mended
liveness   whether a host is running on the file

This file imports nothing, so that a command pays only for the modules that it uses.
"""
