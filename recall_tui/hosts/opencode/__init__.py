"""OpenCode. Beside the modules that hosts have in common:

database              its store of sessions
shim.js               what `run` loads into it
plugin.js, status.js  what `install` gives its server and its screen
"""
