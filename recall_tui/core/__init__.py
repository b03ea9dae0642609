"""What a session is and what can be done to it, with no I/O.

A `history` holds every message, `operations` say what is hidden, and `view` folds the two into what
the model sees.
"""
