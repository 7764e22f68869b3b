"""The time of each solver by model and discount, as a multiple of the fastest that can be chosen by name."""

from functools import partial

import policysearch as ps
from experiments.random_models import random_model
from experiments.timing import best_times
from policysearch.core.objective import Objective
from policysearch.numerics.compute import use_threads

SOLVERS = ps.ValueIteration(), ps.ModifiedPolicyIteration(), ps.PolicyIteration(), ps.AutoSolver()


def main() -> None:
    cases = [case().build() for case in (ps.SeaOtter, ps.Wolves, ps.Reserve, ps.Fishery)]
    for problem in (*cases, ps.Tamarisk(), random_model(100_000)):
        for discount in (0.9, 0.96, 0.99, 0.999):
            objective = Objective.of(discount)
            with use_threads(1):
                seconds = best_times({s.name: partial(s.solve, problem.mdp, objective) for s in SOLVERS})
            fastest = min(time for name, time in seconds.items() if name != "auto")
            ratios = ", ".join(f"{name} {time / fastest:.1f}" for name, time in seconds.items())
            print(f"{problem.name:<10}{discount:<6} {1000 * fastest:5.0f} ms; {ratios}")


if __name__ == "__main__":
    main()
