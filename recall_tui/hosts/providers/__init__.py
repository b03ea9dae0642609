"""What the providers take: their protocols behind `base.Wire`, their limits, and the way there."""
