"""The whole screens: `picker` lists sessions, `loader` reads one, and `session` steers it."""
