"""Exact solvers and exact policy evaluation for known MDPs.

A `Solver` is a method, such as value iteration. `Equations` are what an objective asks it to solve, and
`equations_for` gives those of each objective.
"""

from policysearch.planning.dispatch import equations_for

__all__ = ["equations_for"]
