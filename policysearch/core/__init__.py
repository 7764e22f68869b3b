"""The contract between problems, policies and methods."""
