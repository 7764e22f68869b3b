"""Exact solvers and exact policy evaluation for known MDPs."""
