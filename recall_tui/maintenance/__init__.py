"""Looking after the store, across all sessions.

known     the sessions that may point into the store, and the blobs that they name
checking  the store's size, and whether all in it is whole
cleaning  removing what nothing points to
bundles   a session with its blobs, for another machine
leaving   restoring every session
"""
