"""A host's file to a history, and a view back to the file.

containers     opens a session's bytes, wherever its host keeps them
source         reads the file, notices that it has changed, and replaces it
reader         builds the history
restorer       follows the pointers in a pruned file back to the original records
excerpts       a history from a stretch of a file, for listings and previews
bodies         the text of messages, read on demand
meanings       what each call did, read on demand
call_titles    what its row is titled
call_outcomes  what came of it, in a few cells
outlines       messages at one line each
token_counter  exact token counts
damage         the problems of the file and of its next request, and which of them can be repaired

blob_format    what a pointer's blob holds
blob_writer    stores the originals behind an operation
originals      reads them with no session
renderer       turns a view into the bytes of the file
layout         the file's records while they are being rendered
adjustments    the edits that keep the file valid around our pointers
repairs        those that repair its damage
last_usage     those that lower its last usage record
appearance     those that keep its title and checkpoints in the host
receipts       those that keep its bill
redaction      the original records without a secret, or the reasoning that followed it
"""
