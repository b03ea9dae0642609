"""What stands in the place of hidden content: blocks' summaries, and extracts' findings.

`facts` turns a range's events into weighted facts, and `digest` chooses among them. A model writes
through `model_summariser`. `statement` says where things stand after the last block. Both it and
`facts` learn from `ledger` what became of edits and commits.
"""
