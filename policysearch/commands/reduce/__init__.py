"""`reduce`: a model of at most K states, and what its policy loses in the original."""

from policysearch.commands.reduce.command import reduce
from policysearch.commands.reduce.result import Reduced

__all__ = ["Reduced", "reduce"]
