"""What is kept on disk, under `RECALL_HOME`.

home    the folders, and the store's version
atomic  replacing a file so that a kill leaves the old one or the new one
blobs   originals, compressed and named by their hash
ledger  one session's plan
"""
