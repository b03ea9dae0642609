"""What is worth hiding, and when. It works on drafts, and stores nothing.

proposals       a prune for a person to accept; start here
batches         the automatic policy at work on a live session
preview         what accepting some of a proposal's rows would do
fills           budgets as shares of the window
context         what the policy looks at, and the changes that it suggests
strategies      rules that find what is no longer needed
superseded      those of them that go by a later call
finished_calls  the calls that the strategies look at
stretches       the runs that a block could take, and where to cut them
budget          meeting a budget with the gentlest means that can
reasons         why a budget takes a row
tiers           what a batch takes, and the blocks that it makes
summaries       a model's summaries in the place of the planned digests
timing          when the automatic policy acts
costs           the prompt cache: its terms, what a change loses of it, and payback
bills           what a run of calls adds up to
replay          what a session cost by that model, and would have with the policy
playback        a history played back call by call
hidden_use      how often the real agent used what the policy would have hidden
"""
