"""Under a limit on risk: lists of rules that lie between a search's result and one that may be safer."""

from collections.abc import Iterator

import numpy as np

from policysearch.optimizers.rule_search.moves import Moves
from policysearch.optimizers.rule_search.situations import Situations
from policysearch.policies.rules import RuleList

CONCESSIONS = (0.08, 0.18, 0.3, 0.45, 0.6)  # of the decisions in which the two differ
DRAWS = 60


def retreats(
    bold: RuleList, haven: RuleList, situations: Situations, generator: np.random.Generator
) -> Iterator[RuleList]:
    """Move the bold list's limits one at a time, so that about each of `CONCESSIONS` goes the haven's way."""
    safe_actions = situations.actions(haven)

    def disputed(policy: RuleList) -> int:
        return int(np.count_nonzero(situations.actions(policy) != safe_actions))

    at_first = disputed(bold)
    for concession in CONCESSIONS:
        moves = Moves(bold, situations, generator)
        shifted = dict.fromkeys(moves.draw_shift() for _ in range(DRAWS))
        candidates = [bold.with_rules(rules) for rules in shifted if rules]
        counts = np.array([disputed(candidate) for candidate in candidates])
        concedes = counts < disputed(bold)
        if not concedes.any():
            return
        misses = abs(counts - (1 - concession) * at_first)
        bold = candidates[np.where(concedes, misses, np.inf).argmin()]
        yield bold
