"""What opens over a session. A dialog asks or shows; the action that opened it does the rest."""
