"""What is worth hiding, and when. It works on drafts, and stores nothing.

proposals       a proposal for a person, and a batch for a live session; start here
context         what the policy looks at, and the changes that it suggests
strategies      rules that find what is no longer needed
superseded      those of them that go by a later call
finished_calls  the calls that the strategies look at
stretches       the runs that a block could take, and where to cut them
budget          meeting a budget with the gentlest means that can
tiers           the automatic policy, in batches
summaries       a model's summaries in the place of the planned digests
costs           the price of calls under a prompt cache
replay          what a session would have cost with and without the policy
"""
