"""`reduce` on a sparse model of 100,000 states, against the time to solve it."""

import tracemalloc
from functools import partial

import policysearch as ps
from experiments.random_models import random_model
from experiments.timing import best_times
from policysearch.abstraction.base import Abstraction
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.numerics.compute import use_threads
from policysearch.runs.optimum import optimal_solution

STATES, SIZES = 100_000, (10, 100)


def main() -> None:
    problem = random_model(STATES)
    with use_threads(None):
        optimum = optimal_solution(problem, None)

        def reduce(method: Abstraction, k: int) -> None:
            method.reduce(SolvedModel(problem, optimum), k, 0)

        methods = ps.QD(), ps.AStarD(), ps.KMeans(), ps.MinGap()
        work = {f"{method.name}, k={k}": partial(reduce, method, k) for method in methods for k in SIZES}
        seconds = best_times({"solve": partial(ps.AutoSolver().solve, problem.mdp, problem.objective)} | work, 2)
        for name, run in work.items():
            tracemalloc.start()
            run()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{name:<16}{seconds[name] / seconds['solve']:6.1f} x the solve, and {peak / 1e6:,.0f} MB")
    print(f"The solve takes {seconds['solve']:.2f} s. A dense matrix would take {8 * STATES**2 / 1e6:,.0f} MB.")


if __name__ == "__main__":
    main()
