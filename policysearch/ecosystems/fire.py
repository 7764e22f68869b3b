"""Burning habitat for a threatened species, after Possingham and Tuck (1997)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

from policysearch.ecosystems.case import Case
from policysearch.errors import check_count, check_numbers
from policysearch.problems.tabular.function import from_function
from policysearch.problems.tabular.model import TabularProblem


@dataclass(kw_only=True)
class Fire(Case):
    """When to burn a habitat that is at its best some years after a fire.

    The state is an abundance class n, of which 0 is extinction, and the years F since the last fire. Each year:

    1. n stays as it is with probability s. It rises by one with probability (1 - s) q(F), up to `max_abundance`, and
       otherwise falls by one.
    2. A burn costs one more class, and sets F to 0. Waiting adds one to F, up to the last entry of q.

    Attributes:
        habitat_quality: q(F), from 0 to 1, for F = 0, 1, ...
        stay_chance: s.
        yearly_reward: paid for each year that starts with n > 0.
        terminal_reward: paid if n > 0 at the horizon.

    >>> problem = ps.Fire().build()
    >>> problem.actions.options
    ('wait', 'burn')
    >>> round(ps.solve(problem).value, 2)
    20.82
    """

    rule_words: ClassVar = {"never_burn": "never burn"}

    name: str = "fire"
    discount: float = 0.96
    horizon: int | None = 50
    start_abundance: int = 6
    start_years_since_fire: int = 0
    max_abundance: int = 6
    habitat_quality: Sequence[float] = (0, 0.2, 0.4, 0.6, 0.8, 1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.5, 0.5)
    stay_chance: float = 0.5
    yearly_reward: float = 1.0
    terminal_reward: float = 0.0

    def _tabulate(self) -> TabularProblem:
        self.check(0, 1, "stay_chance")
        self.check(-1e15, 1e15, "yearly_reward", "terminal_reward")
        self.max_abundance = check_count("problem.max_abundance", self.max_abundance, 1, 1000)
        qualities = check_numbers("problem.habitat_quality", self.habitat_quality, None, 0, 1)
        ages = len(qualities)
        abundance = check_count("problem.start_abundance", self.start_abundance, 0, self.max_abundance)
        age = check_count("problem.start_years_since_fire", self.start_years_since_fire, 0, ages - 1)
        return from_function(
            self._outcomes,
            ("wait", "burn"),
            states=product(range(self.max_abundance + 1), range(ages)),
            variables=("abundance", "years_since_fire"),
            start=(abundance, age),
            terminal_reward=lambda state: self.terminal_reward * (state[0] > 0),
            rules={"never_burn": lambda state: "wait"},
            idle_action="wait",
            **self.common,
        )

    def _outcomes(self, state: tuple[int, int], action: str) -> Iterator[tuple[float, tuple[int, int], float]]:
        """Each outcome's probability, next state and reward."""
        abundance, age = state
        burnt = action == "burn"
        oldest = len(self.habitat_quality) - 1
        next_age = 0 if burnt else min(age + 1, oldest)
        if abundance == 0:
            yield 1, (0, next_age), 0
            return

        quality = self.habitat_quality[age]
        move_chance = 1 - self.stay_chance
        chance_of_change = {0: self.stay_chance, 1: move_chance * quality, -1: move_chance * (1 - quality)}
        for change, chance in chance_of_change.items():
            next_abundance = min(abundance + change, self.max_abundance)
            if burnt:
                next_abundance -= 1
            yield chance, (max(next_abundance, 0), next_age), self.yearly_reward
