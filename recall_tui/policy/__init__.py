"""What is worth hiding, and what to say in its place. Only `model` does any I/O.

wording     sentences, and the names in a text that nobody could guess
calls       what a tool call does, whatever its host calls the tool
findings    the lines that matter in an output
handover    the facts of a stretch of work, each with a weight
digest      those facts as a summary that fits a budget
model       asking the user's own model
"""
