"""What was spent, and why: `report` for one session, `spending` for all of them."""
