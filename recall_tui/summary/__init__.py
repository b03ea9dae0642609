"""What stands in the place of hidden content: blocks' summaries, and extracts' findings.

summariser        the interface of all writers, and the digest as one; start here
digest            the summary that needs no model
facts             what a digest is made from
findings          the lines that matter in an output
sentences, cues   sentences and names, and the turns of phrase that say what a sentence is for
model_summariser  a model as the writer: in parallel, checked, with the digest to fall back on
material          what a model may read of a range
prompt            what it is told
appendix          the exact facts that are added to its summary
gate, evidence    whether its summary may stand; whether the range holds its paths and quotations
reply_cache       its replies, by their prompt
model, agent      asking the model of the settings, or the session's own host
command           running either as a program
"""
