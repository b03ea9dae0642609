"""What was spent, and why.

charges  a session's calls, as its host recorded them
prices   what a model's tokens cost
"""
