"""What the picker says of a session that is not open: its fill, cost, state and last exchange.

values  `Overview`, and how an open session gives one
cache   keeps each on disk for as long as nothing that it rests on has changed
worker  the process that opens sessions, so that their memory and CPU time are not the screen's
"""
