"""What `policy=rules` reaches at the default budget, beside the optimum or beside `priority`.

python -m experiments.short_rules [CASE ...]
"""

import sys
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np

import policysearch as ps
from experiments.site_models import FROGS, WILDFIRE

SEEDS = range(5)


def uneven_river(seed: int, reaches: int = 36) -> ps.Tamarisk:
    """Its reaches differ in size, price and damage, and the budget treats about a quarter of them."""
    rng = np.random.default_rng(seed)
    flows_into = (-1, *(int(rng.integers(max(0, reach - 4), reach)) for reach in range(1, reaches)))
    constants = {
        "slots": rng.integers(1, 9, reaches).astype(float),
        "eradicate_cost": rng.choice([0.3, 0.5, 1.0], reaches),
        "invaded_reach_cost": rng.choice([5.0, 10.0, 25.0], reaches),
    }
    river = ps.River(tuple(f"reach {reach}" for reach in range(reaches)), flows_into, constants)
    return ps.Tamarisk(network=river, max_treated=reaches, budget=10)


class Wolves:
    """Wolves that are worth their number while that is from 50 to 200. The action is a rate: 0, 0.05, ..., 1."""

    def step(self, states: np.ndarray, actions: np.ndarray, draws: ps.Draws) -> tuple[np.ndarray, np.ndarray]:
        mean = 1.25 * states[0] * (1 - actions / 20)
        return np.minimum(draws.generator().poisson(mean), 400)[None], np.where((mean >= 50) & (mean <= 200), mean, 0)


def harvest_rates() -> ps.Problem:
    """Its optimum is 1,831."""
    rates = [f"{step / 20:.2f}" for step in range(21)]
    return ps.from_simulator(Wolves, {"wolves": [0, 400]}, rates, 0.9, start={"wolves": 100})


# Each case's problem, its k, and whether it is set beside `priority`.
CASES: dict[str, tuple[Callable[[], ps.Problem], int, bool]] = {
    "tamarisk": (ps.Tamarisk, 5, False),
    "tamarisk_large": (partial(ps.Tamarisk, slots=4), 3, False),
    "harvest_rates": (harvest_rates, 5, False),
    "wildfire": (WILDFIRE.problem, 5, True),
    "frogs": (FROGS.problem, 5, True),
    **{f"river_{seed}": (partial(uneven_river, seed), 5, True) for seed in range(1, 6)},
}


def main(names: list[str]) -> None:
    for name in names or CASES:
        make, k, beside_priority = CASES[name]
        problem = make()
        episodes = 100_000 if name == "tamarisk_large" else 5000
        found = [ps.search(problem, ps.RuleList(problem, k), seed=seed, episodes=episodes) for seed in SEEDS]
        found.sort(key=lambda result: result.searched.score.value)
        middle = found[len(found) // 2]
        value = middle.searched.score.value
        values = ", ".join(f"{result.searched.score.value:.5g}" for result in found)
        print(f"{name}, k={k}: {values}, in {median(result.seconds for result in found):.0f} s")
        if middle.optimum is not None:
            print(f"  the median regret is {middle.summary()['searched_regret_percent']:.2f} %")
        if beside_priority:
            fixed = max(rule.value for rule in middle.rules.values())
            weights = ps.search(problem, episodes=episodes).value
            share = (value - fixed) / (weights - fixed)
            print(f"  the best fixed rule has {fixed:.5g} and priority {weights:.5g}; the median gets {share:.0%}")
        print(*(f"  {line}" for line in middle.describe()), sep="\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
