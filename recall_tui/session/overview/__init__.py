"""What the picker says of a session that is not open: its fill, cost, state and last exchange."""

OVERVIEW = "overview"  # the kind of its entries in the index
