"""What the TUI shows of a session, worked out with no screen."""
