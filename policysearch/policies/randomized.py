"""A table that leaves one decision to chance, as the optimum under a limit on risk may."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from policysearch.core.problem import FiniteProblem, Problem
from policysearch.errors import PolicySearchError, check_count, check_number
from policysearch.numerics.compute import Array
from policysearch.policies.table import Table, labelled


class RandomizedTable(Table):
    """`act` gives the plain table's action, and `alternative` the one that may be drawn in its place.

    Args:
        coin: the decision's `state` by its number, its `year` from 1 (which is 1 if one table serves all years), the
            `action` that is taken instead, and the `chance` of that.
    """

    kind = "randomized_table"
    randomized = True

    def __init__(
        self,
        problem: Problem,
        actions: Sequence[str],
        choices: Sequence[Any] | Array,
        coin: Mapping[str, Any],
        states: str | None = None,
    ) -> None:
        super().__init__(problem, actions, choices, states)
        pairs = self.problem.pairs
        self.coin = dict(coin)
        self.state = check_count("The coin's state", coin["state"], 0, pairs.n_states - 1)
        self.year = check_count("The coin's year", coin["year"], 1, len(self.codes))
        check_number("The coin's chance", coin["chance"], 0, 1)
        allowed = pairs.actions[pairs.first_pair[self.state] : pairs.first_pair[self.state + 1]]
        codes = {self.problem.actions.label(int(code)): code for code in allowed}
        if coin["action"] not in codes:
            raise PolicySearchError(
                f"This policy may take {coin['action']!r} in {self.problem.name_state(self.state)}, which "
                f"{self.problem.name} does not allow; give the limits and action names of the run that saved it."
            )
        self._code = codes[coin["action"]]

    @classmethod
    def beside(
        cls, problem: FiniteProblem, pairs: Array, year: int, state: int, pair: int, chance: float
    ) -> "RandomizedTable":
        """The table of these pairs, but that in this year, from 0, this state takes this pair with this chance."""
        actions, choices = labelled(problem, pairs)
        action = problem.actions.label(int(problem.pairs.actions[pair]))
        return cls(
            problem, actions, choices, coin={"year": year + 1, "state": state, "action": action, "chance": chance}
        )

    def alternative(self, states: Array, step: int = 0) -> tuple[Array, Array]:
        indices = self.problem.index(states)
        year = 0 if self.stationary else step
        is_tossed = (indices == self.state) & (year + 1 == self.year)
        codes = np.where(is_tossed, self._code, self.codes[year, indices])
        return self.problem.actions.decode(codes), is_tossed * self.coin["chance"]

    def coin_in_words(self) -> str:
        usual = self.labels[np.atleast_2d(self.choices)[self.year - 1, self.state]]
        when = "" if self.stationary else f"in year {self.year}, "
        return (
            f"{when}where {self.problem.describe_state(self.state)}, draw lots: {self.coin['action']} with a chance "
            f"of {self.coin['chance']:.3g}, and otherwise {usual}"
        )

    def describe(self) -> list[str]:
        lines = super().describe()
        return [*lines, f"but {self.coin_in_words()}"] if lines else []

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"coin": self.coin}
