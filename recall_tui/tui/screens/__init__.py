"""The whole screens: the picker, a session while it loads, and the session itself."""
