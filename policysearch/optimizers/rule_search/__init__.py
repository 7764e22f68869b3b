"""A search of lists of rules by rollouts alone.

search       the optimizer
situations   states that a policy meets, on which rules are compared without simulating
moves        the changes that are tried
simplify     changes that make rules easier to read
retreat      safer lists to fall back on, under a limit on risk
race         which change is best, from as few episodes as will tell
"""

from policysearch.optimizers.rule_search.search import RuleSearch

__all__ = ["RuleSearch"]
