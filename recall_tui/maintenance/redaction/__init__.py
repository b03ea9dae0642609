"""`redact`: finds every place that has a secret, and destroys it there."""
