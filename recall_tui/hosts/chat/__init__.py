"""Plain chat logs, as any program may write them."""
