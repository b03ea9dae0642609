"""`run`: a host started with live steering."""
