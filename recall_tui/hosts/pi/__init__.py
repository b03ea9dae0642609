"""pi. Beside the modules that hosts have in common:

shim.js       what `run` loads into it
extension.js  what `install` gives it
tools.js      the agent's tools, for both of those
"""
