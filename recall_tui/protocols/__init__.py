"""The protocols in which a host sends its context, each behind the interface in `base`."""
