"""A user's own simulator of a whole system."""
