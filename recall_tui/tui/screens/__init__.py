"""The whole screens: `picker` lists sessions, `opening` reads one, and `session` steers it."""
