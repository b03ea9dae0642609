"""What the second version of the stored formats added to operations.

It is apart from `operations`, so that a blob can be read without loading that.
"""

# Stored only where they are set, so that all else keeps the bytes and hashes of version 1.
NEWER_FIELDS = frozenset({"renames", "omits", "by_policy", "outlined"})
