"""DeepSeek Harness. Beside the modules that hosts have in common:

frames   its compressed log
shim.js  what `run` loads into it
"""
