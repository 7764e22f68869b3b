"""The `policysearch` command."""
