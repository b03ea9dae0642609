"""Finds text again. `searcher` searches one history; start there."""
