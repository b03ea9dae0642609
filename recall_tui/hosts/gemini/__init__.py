"""Gemini CLI. Beside the modules that hosts have in common:

log           a `.jsonl` session as a container: reading it, and appending our updates
conversation  the messages that such a log's updates add up to
parts         the parts of Gemini's API
"""
