"""`gp_ei` beside `skopt.gp_minimize` with its defaults: 150 evaluations of one objective on one thread."""

import time
import warnings
from statistics import median

import numpy as np
import skopt

import policysearch as ps
from policysearch.core.compute import use_threads
from policysearch.optimizers.blackbox import RACE_SHARE
from policysearch.simulation.evaluator import Evaluator

EVALUATIONS, STEPS, SEEDS = 150, 10_000_000, 2
RIVER = ps.Tamarisk()


def with_skopt(seed: int) -> tuple[float, float]:
    """Its evaluations have the episodes of ours, which spends the rest of the budget on its final race."""
    policy, evaluator, start = ps.Priority(RIVER), Evaluator(RIVER, seed, STEPS), time.perf_counter()
    episodes = evaluator.new_episodes(evaluator.affordable(STEPS * (1 - RACE_SHARE) / EVALUATIONS))
    with use_threads(1):
        found = skopt.gp_minimize(
            lambda theta: -evaluator.mean_return(policy.with_theta(np.array(theta)), episodes),
            list(zip(*(bound.tolist() for bound in policy.bounds), strict=True)),
            n_calls=EVALUATIONS,
            random_state=seed,
        )
    return time.perf_counter() - start, ps.evaluate(RIVER, policy.with_theta(np.array(found.x))).regret_percent


def main() -> None:
    warnings.simplefilter("ignore")
    ps.search(RIVER, None, ps.GPEI(10), max_steps=10_000)  # compiles the kernels
    ours, theirs = [], []
    for seed in range(SEEDS):
        found = ps.search(RIVER, None, ps.GPEI(EVALUATIONS), max_steps=STEPS, seed=seed, threads=1)
        ours.append((found.seconds, found.regret_percent))
        theirs.append(with_skopt(seed))
        print("gp_ei {:.1f} s, {:.2f} %; skopt {:.0f} s, {:.2f} %".format(*ours[-1], *theirs[-1]), flush=True)
    print(f"gp_ei is {median(t for t, _ in theirs) / median(t for t, _ in ours):.1f} x as fast.")


if __name__ == "__main__":
    main()
