"""`estimate`: a model from a simulator, from field records or from both, and its optimal policy."""

from policysearch.commands.estimate.command import estimate
from policysearch.commands.estimate.result import Estimated

__all__ = ["Estimated", "estimate"]
