"""What is hidden and why: the plan's operations, the summaries, and the policy."""
