"""What was spent, and why.

charges   a session's calls, as its host recorded them
prices    what a model's tokens cost
totals    calls added up
causes    cache misses, and what each output cost over its lifetime
overhead  what every call carries besides the conversation
report    all of these together, for one session
accounts  every session's priced calls, cached
spending  the sum of those by day, project, model and session, with each call once
"""
