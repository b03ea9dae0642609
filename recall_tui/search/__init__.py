"""Finds text again. Start at `ranking.rank`; `session.search` runs it over sessions."""
