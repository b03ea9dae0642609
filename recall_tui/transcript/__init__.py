"""A host's file to a history, and a view back to the file.

source      the bytes on disk;  containers  those of compressed logs and of OpenCode's store
reading     builds the history, while  unpruning  follows pointers back to the originals
bodies      the text of messages, read on demand;  counting  their tokens
damage      the file's problems, and which of them can be mended

receipts    what a pointer's blob holds;  sealing  writes one, and  originals  reads one
rendering   puts pointers and blocks into a  layout  of records;  adjusting  keeps that valid
writing     the one step that touches the host's file
"""
