"""What `solve` does and returns where the problem has a limit on risk."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.commands.scoring import Scorer, exact_score, is_optimum
from policysearch.core.problem import KnownProblem, risk_limit
from policysearch.core.text import plain_number
from policysearch.planning.constrained import solve_constrained
from policysearch.planning.solver import Solver
from policysearch.policies import RandomizedTable, Table, save_policy
from policysearch.runs.identity import Identity
from policysearch.runs.results import Result, Searched

PLAIN_FILE = "plain_policy.json"


@dataclass(kw_only=True, repr=False)
class SolvedWithinLimit(Result):
    """The optimum under a limit on risk.

    Attributes:
        plain: the best policy that was found within the limit that leaves nothing to chance, and its score.
    """

    plain: Searched

    def remarks(self) -> list[str]:
        lines = []
        price = self.details["risk_price"]
        if self.best is None:
            most = plain_number(self.value + self.details["error_bound"])
            lines.append(
                f"This is not shown to be the optimum: a policy that changes over time, or draws lots more often, may "
                f"earn up to {most} within the limit."
            )
        elif price:
            lines.append(
                f"The limit binds: near it, each further 0.001 of risk buys {plain_number(price / 1000)} of value."
            )
        elif risk_limit(self.policy.problem) is not None:
            lines.append("The limit does not bind: the best policy without it is within it.")
        if isinstance(self.policy, RandomizedTable):
            lines.append(f"The optimum leaves one decision to chance: {self.policy.coin_in_words()}.")
            loss = plain_number(self.value - self.plain.score.value)
            lines.append(f"The best plain policy that was found loses {loss}. It is {PLAIN_FILE} in the run folder.")
        return lines + super().remarks()

    def write_files(self, folder: Path) -> None:
        if self.plain.policy is not self.policy:
            save_policy(self.plain.policy, folder / PLAIN_FILE)

    def policy_table(self, year: int = 1) -> pd.DataFrame | None:
        """With the columns `or_action` and `or_chance`, where a decision is left to chance."""
        table = super().policy_table(year)
        assert table is not None
        return self._with_coin(table, first_row=(year - 1) * len(table))

    def yearly_table(self) -> pd.DataFrame | None:
        table = super().yearly_table()
        return None if table is None else self._with_coin(table, first_row=0)

    def _with_coin(self, table: pd.DataFrame, first_row: int) -> pd.DataFrame:
        """`first_row` is the number of the table's first row among those of all years."""
        policy = self.policy
        if not isinstance(policy, RandomizedTable):
            return table
        row = (policy.year - 1) * policy.problem.pairs.n_states + policy.state - first_row
        is_tossed = np.arange(len(table)) == row
        actions = np.where(is_tossed, policy.coin["action"], "")
        return table.assign(or_action=actions, or_chance=np.where(is_tossed, policy.coin["chance"], np.nan))


def solve_within_limit(problem: KnownProblem, solver: Solver, scorer: Scorer, identity: Identity) -> SolvedWithinLimit:
    started = time.perf_counter()
    found = solve_constrained(problem, solver)
    seconds = time.perf_counter() - started
    table = Table.from_pairs(problem, found.plain.policy_pairs)
    policy = table
    if found.coin:
        policy = RandomizedTable.beside(problem, found.solution.policy_pairs, *found.coin)
    score = exact_score(problem, found.solution)
    plain = exact_score(problem, found.plain)
    details = {
        "error_bound": found.solution.error_bound,
        "iterations": found.solution.iterations,
        "risk_price": found.price,
        "randomizes": policy.coin_in_words() if isinstance(policy, RandomizedTable) else None,
        "plain_value": plain.value,
        "plain_risk": found.plain.risk,
    }
    return SolvedWithinLimit(
        command="solve",
        method=solver.name,
        identity=identity,
        policy=policy,
        score=score,
        best=score if is_optimum(problem, score) else None,
        rules=scorer.rules(),
        seed=scorer.seed,
        seconds=seconds,
        details=details,
        plain=Searched(table, plain),
    )
