"""Estimating a model from a simulator or from field records, and how far its advice can be trusted."""
