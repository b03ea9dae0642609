"""Looking after the store, across all sessions.

references    the sessions that may point into the store, and the blobs that they name
sizes         how much the store holds
verification  whether all in it is whole
cleanup       removing what nothing points to
stale         what is cached of sessions that are gone
redaction     destroying a secret wherever it is
bundles       a session with its blobs, for another machine
restore_all   restoring every session
"""
