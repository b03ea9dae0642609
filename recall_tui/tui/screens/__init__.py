"""The whole screens: `picker` lists sessions, `loader` reads one, and `session` steers it.

`waiting` stands in while a run's host is on a session that has no messages yet.
"""
