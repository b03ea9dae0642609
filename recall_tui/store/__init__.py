"""What is kept on disk, under `RECALL_HOME`.

home        the folders, and the versions of the stored formats
atomic      replacing a file so that a kill leaves the old one or the new one
lock        keeps a clean-up apart from other work
blobs       originals, compressed and named by their hash
ledger      one session's plan
live_state  what a proxy and the other doors tell each other
runs        the processes and sessions of each `run`, while it lasts
bindings    what the thinking that passed through a proxy is bound to
versions    whether a file has changed since a cache's entry was made
handoffs    the handovers given to new sessions
"""
