"""What is worth hiding, and what to say in its place. Only `model` does any I/O.

wording     sentences, and the names in a text that nobody could guess
cues        the turns of phrase that say what a sentence is for
calls       what a tool call does, whatever its host calls the tool
findings    the lines that matter in an output
handover    the facts of a stretch of work, each with a weight
digest      those facts as a summary that fits a budget
gate        whether a model's summary may stand for its range
briefing    what a model is told when it is asked for one
scene       what the policy looks at, and the changes that it suggests
strategies  rules that find what is no longer needed
stretches   the runs that a block could take, and where to cut them
budget      meeting a budget with the gentlest means that can
tiers       the automatic policy, in batches
costs       the price of calls under a prompt cache
model       asking the user's own model
"""
