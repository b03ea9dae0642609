"""What a session is and what can be done to it, with no I/O.

A `History` holds every message. Operations add up to a `Steering`, and folding the two gives the
`View` that the model sees.
"""
