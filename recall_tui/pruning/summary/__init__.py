"""What stands in the place of hidden content: blocks' summaries, and extracts' findings.

summariser        the interface of all writers, and the digest as one; start here
digest            the summary that needs no model, and the exact facts added to a model's
account           a range's facts, in weighted pieces
facts             gathering them, with `edit_facts` for files and `run_facts` for commands
reading           the original messages, less what was discarded on purpose
excerpts, cues    a text as pieces to keep or cut; the turns of phrase that rank the agent's
runs, changes     what can be said of a command, and of an edit
skimming          the main facts of a call, without parsing it
standing          where things stand, as data
statement         where things stand, as text, with how to get anything back
recap             the statement and the user's words, for an agent whose host has compacted
whole             what stays whole by default
findings          the lines that matter in an output
names, clipping   the names in a text; a text on one short line
model_summariser  a model as the writer: in parallel, checked, with the digest to fall back on
material          what a model may read of a range
prompt            what it is told
gate, evidence    whether its summary may stand; whether the range holds its paths and quotations
reply_cache       its replies, by their prompt
model, agent      asking the model of the settings, or the session's own host
command           running either as a program
"""
