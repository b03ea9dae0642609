"""`Session`: a host's file, its plan and their lock, as the one interface of the doors."""
