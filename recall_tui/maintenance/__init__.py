"""Looking after the store, across all sessions."""
