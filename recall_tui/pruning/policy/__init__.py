"""What is worth hiding, and when. It works on drafts, and stores nothing.

`proposals` makes a prune for a person to accept, and `batches` prunes a live session by itself.
"""
