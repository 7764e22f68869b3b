"""`advise`: this year's work plan for the states in a survey, from a run's policy and a check of it."""

from policysearch.commands.advise.advice import Advice, advise

__all__ = ["Advice", "advise"]
