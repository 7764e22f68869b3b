"""What a limit on risk, the average reward and a report cost, beside a plain solve of the same model."""

import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
from scipy import sparse

import policysearch as ps
from experiments.random_models import random_arrays
from experiments.timing import best_times

STATES = 100_000
Arrays = tuple[sparse.csr_array, np.ndarray]


def harvested_stock(can_die_out: bool, rates: int = 5, outcomes: int = 9) -> Arrays:
    """A logistic stock on a fine grid under harvest rates from 0 to 0.4. It mixes slowly, unlike a random model."""
    stocks = np.linspace(0, 1, STATES)[:, None]
    catches = stocks * np.linspace(0, 0.4, rates)
    left = (stocks - catches).reshape(-1, 1)
    grown = (left + 0.35 * left * (1 - left / 0.8)) * np.exp(np.linspace(-0.25, 0.25, outcomes))
    successors = np.rint(grown * (STATES - 1)).clip(0 if can_die_out else 100, STATES - 1).astype(np.int32)
    starts = np.arange(len(left) + 1) * outcomes
    matrix = sparse.csr_array((np.full(successors.size, 1 / outcomes), successors.ravel(), starts), (len(left), STATES))
    matrix.sum_duplicates()
    return matrix, 100 * catches


def compare_solves(name: str, arrays: Arrays) -> None:
    def model(discount: float, horizon: int | None = None) -> ps.Problem:
        states = {"x": np.arange(STATES)}
        return ps.from_arrays(*arrays, discount, horizon=horizon, states=states, layout="from_action_to")

    yearly, endless = model(0.95, horizon=20), model(0.99)
    free = ps.solve(yearly, risk=ps.RiskLimit("x", below=0.4 * STATES)).risk
    risk = ps.RiskLimit("x", below=0.4 * STATES, limit=0.7 * free)
    work = {
        "plain": partial(ps.solve, yearly),
        "limited": partial(ps.solve, yearly, risk=risk),
        "discounted": partial(ps.solve, endless),
        "average": partial(ps.solve, endless, objective="average"),
    }
    whole = best_times(work)
    solver = {key: min(solve().seconds for _ in range(2)) for key, solve in work.items()}
    for question, plain in (("limited", "plain"), ("average", "discounted")):
        print(
            f"{name:<24}{question:<9}{whole[question]:6.2f} s, {whole[question] / whole[plain]:4.1f} times the {plain} "
            f"solve; {solver[question] / solver[plain]:4.1f} times in the solver alone"
        )


def time_report() -> None:
    with TemporaryDirectory() as folder:
        run = ps.save_run(ps.solve(ps.Tamarisk()), folder)
        ps.sync(folder)
        python = partial(subprocess.run, check=True, capture_output=True)
        seconds = best_times(
            {
                "ps.report": partial(ps.report, run),
                "the command": partial(python, [sys.executable, "-m", "policysearch", "report", str(run)]),
                "import mlflow": partial(python, [sys.executable, "-c", "import mlflow"]),
            }
        )
    for name in ("ps.report", "the command"):
        print(f"{name:<14}{seconds[name]:5.2f} s, {seconds[name] / seconds['import mlflow']:.1f} times `import mlflow`")


def main() -> None:
    compare_solves("random", random_arrays(STATES))
    compare_solves("stock", harvested_stock(can_die_out=False))
    compare_solves("stock that can die out", harvested_stock(can_die_out=True))
    time_report()


if __name__ == "__main__":
    main()
