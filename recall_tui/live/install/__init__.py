"""`install`: our tools and hooks in a host's own settings."""
