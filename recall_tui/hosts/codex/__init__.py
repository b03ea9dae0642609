"""Codex. Beside the modules that hosts have in common:

compression  a rollout that it has compressed
script       which tools the JavaScript of an `exec` calls
"""
