"""A host's file to a history, and a view back to the file.

`reader` builds the history, with `restorer` following pointers back to the original records.
`renderer` goes the other way, and always starts from those originals.
"""
