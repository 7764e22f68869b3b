"""`gp_ei` beside scikit-optimize at several settings: 150 evaluations, on one thread and equal seeds."""

import time
import warnings
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import skopt
from skopt.utils import cook_estimator

import policysearch as ps
from policysearch.numerics.compute import use_threads
from policysearch.optimizers.blackbox import RACE_SHARE
from policysearch.simulation.evaluator import Evaluator

EVALUATIONS, STEPS = 150, 10_000_000
SEEDS = range(3)
RIVER = ps.Tamarisk()

# As gp_ei: 60 points before the first fit, and Expected Improvement over sampled candidates.
LEAN = {"n_initial_points": 60, "acq_func": "EI", "acq_optimizer": "sampling", "n_points": 1000}
SETTINGS = {  # for each, the restarts of a fit of the kernel, and the arguments of gp_minimize
    "defaults": (2, {}),
    "one start for each fit, gradient search": (0, LEAN | {"acq_optimizer": "lbfgs", "n_restarts_optimizer": 1}),
    "one start for each fit, sampled candidates": (0, LEAN),
}


def with_gp_ei(seed: int) -> tuple[float, float]:
    found = ps.search(RIVER, None, ps.GPEI(EVALUATIONS), max_steps=STEPS, seed=seed, threads=1)
    return found.seconds, found.summary()["searched_regret_percent"]


def with_skopt(restarts: int, arguments: dict[str, Any], seed: int) -> tuple[float, float]:
    """Its evaluations have the episodes of ours, which spends the rest of the budget on its final race."""
    policy, evaluator = ps.Priority(RIVER), Evaluator(RIVER, seed, STEPS)
    episodes = evaluator.new_episodes(evaluator.affordable(STEPS * (1 - RACE_SHARE) / EVALUATIONS))
    space = list(zip(*(bound.tolist() for bound in policy.bounds), strict=True))
    model = cook_estimator("GP", space, noise="gaussian", n_restarts_optimizer=restarts, random_state=seed)

    def loss(theta: list[float]) -> float:
        return -evaluator.mean_return(policy.with_theta(np.array(theta)), episodes)

    start = time.perf_counter()
    with use_threads(1):
        found = skopt.gp_minimize(loss, space, model, n_calls=EVALUATIONS, random_state=seed, **arguments)
    seconds = time.perf_counter() - start
    return seconds, ps.evaluate(RIVER, policy.with_theta(np.array(found.x))).regret_percent


def main() -> None:
    warnings.simplefilter("ignore")
    ps.search(RIVER, None, ps.GPEI(10), max_steps=10_000)  # compiles the kernels
    optimizers: dict[str, Callable[[int], tuple[float, float]]] = {"gp_ei": with_gp_ei}
    optimizers |= {f"skopt, {name}": partial(with_skopt, *setting) for name, setting in SETTINGS.items()}
    medians = []
    for name, optimize in optimizers.items():
        seconds, regrets = zip(*map(optimize, SEEDS), strict=True)
        medians.append(median(seconds))
        each = ", ".join(f"{regret:.2f}" for regret in regrets)
        print(f"{name:<52}regret {each} %; {medians[-1]:.1f} s, {medians[-1] / medians[0]:.1f} x gp_ei's", flush=True)


if __name__ == "__main__":
    main()
