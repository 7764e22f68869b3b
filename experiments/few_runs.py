"""`gp_ei` beside Optuna, scikit-optimize and random search, where a search has only 60 or 600 runs of a model.

    python -m experiments.few_runs [--keep FILE] [--methods NAME ...] [--runs N ...]

It takes over an hour on one core. With `--keep`, finished searches are added to that file, and are not done again.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import differential_evolution
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

import policysearch as ps
from experiments.whole_runs import MODELS, WholeRun

SEEDS = range(11)
SCORING_SEEDS = range(10**9, 10**9 + 2000)
Parameters = dict[str, Any]
Method = Callable[[WholeRun, int, int, int], Parameters]  # from a model, the runs, those of a candidate and a seed


def model_seeds(seed: int, count: int) -> list[int]:
    """Those that every method meets, in this order. With so few runs, their luck decides much of a shortfall."""
    return np.random.default_rng(seed).integers(10**9, size=count).tolist()


class OnModelSeeds:
    """A model's `run`, in which the first seed that a search names is the first of the `model_seeds`, and so on."""

    def __init__(self, model: WholeRun, seeds: list[int]) -> None:
        self.model = model
        self.seeds = seeds
        self.positions: dict[int, int] = {}

    def run(self, parameters: Parameters, seed: int) -> float:
        return self.model.run(parameters, self.seeds[self.positions.setdefault(seed, len(self.positions))])


def with_gp_ei(model: WholeRun, runs: int, _: int, seed: int) -> Parameters:
    """With its defaults, by which it shares out the runs itself."""
    problem = ps.from_program(model.bounds, OnModelSeeds(model, model_seeds(seed, runs)).run, scoring_runs=2)
    return ps.search(problem, optimizer=ps.GPEI(), max_steps=runs, seed=seed, threads=1).policy.named_theta


def shared_mean(model: WholeRun, replicates: int, seed: int) -> Callable[[Parameters], float]:
    """A peer's objective. All candidates meet the same seeds, without which the best score would be mere luck."""
    seeds = model_seeds(seed, replicates)
    return lambda parameters: float(np.mean([model.run(parameters, each) for each in seeds]))


def with_optuna(sampler: str) -> Method:
    def optimize(model: WholeRun, runs: int, replicates: int, seed: int) -> Parameters:
        import optuna

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        mean = shared_mean(model, replicates, seed)

        def objective(trial: Any) -> float:
            suggest = {int: trial.suggest_int, float: trial.suggest_float}
            return mean({name: suggest[type(low)](name, low, high) for name, (low, high) in model.bounds.items()})

        study = optuna.create_study(direction="maximize", sampler=getattr(optuna.samplers, sampler)(seed=seed))
        study.optimize(objective, n_trials=runs // replicates)
        return study.best_params

    return optimize


def with_skopt(model: WholeRun, runs: int, replicates: int, seed: int) -> Parameters:
    import skopt

    def named(values: list[Any]) -> Parameters:
        return dict(zip(model.bounds, map(float, values), strict=True))

    mean = shared_mean(model, replicates, seed)
    space = [tuple(limits) for limits in model.bounds.values()]
    found = skopt.gp_minimize(lambda x: -mean(named(x)), space, n_calls=runs // replicates, random_state=seed)
    return named(found.x)


# Each method, and for each budget the runs of a candidate that it is tried with. Its best setting counts.
METHODS: dict[str, tuple[Method, dict[int, tuple[int, ...]]]] = {
    "gp_ei": (with_gp_ei, {60: (0,), 600: (0,)}),
    "TPESampler": (with_optuna("TPESampler"), {60: (1, 2, 3), 600: (3, 6, 12)}),
    "GPSampler": (with_optuna("GPSampler"), {60: (1, 2), 600: (3, 6)}),
    "random": (with_optuna("RandomSampler"), {60: (1, 2), 600: (3, 6)}),
    "gp_minimize": (with_skopt, {60: (1,)}),
}
PEERS = ["TPESampler", "GPSampler"]


def searches(methods: list[str], budgets: list[int], keep: Path | None) -> Iterator[dict[str, Any]]:
    """A record of each search: its case, what it recommended, and its time."""
    kept = [json.loads(line) for line in keep.read_text().splitlines()] if keep and keep.exists() else []
    yield from kept
    done = {tuple(record["case"]) for record in kept}
    for runs, method, name in product(budgets, methods, MODELS):
        optimize, settings = METHODS[method]
        for replicates, seed in product(settings.get(runs, ()), SEEDS):
            case = name, runs, method, replicates, seed
            if case in done:
                continue
            started = time.perf_counter()
            parameters = optimize(MODELS[name], runs, replicates, seed)
            record = {"case": case, "parameters": parameters, "seconds": time.perf_counter() - started}
            if keep:
                with keep.open("a") as file:
                    print(json.dumps(record), file=file)
            yield record


def returns_of(model: WholeRun, values: np.ndarray, seeds: range = SCORING_SEEDS) -> np.ndarray:
    return np.array([model.simulate(values, seed) for seed in seeds])


@cache
def best_returns(name: str) -> np.ndarray:
    """On the scoring seeds, of the parameters that a long search finds on 200 others."""
    model = MODELS[name]
    bounds = list(model.bounds.values())
    found = differential_evolution(
        lambda values: -returns_of(model, values, range(200)).mean(),
        bounds,
        integrality=[isinstance(low, int) for low, _ in bounds],
        popsize=8,
        maxiter=80,
        tol=1e-5,
        polish=False,
        rng=0,
    )
    return returns_of(model, found.x)


def shortfalls(records: list[dict[str, Any]]) -> pd.DataFrame:
    """A row for each search. Its shortfall from the best known counts as at least its own standard error."""
    table = pd.DataFrame([record["case"] for record in records], columns=["model", "runs", "method", "each", "seed"])
    table["seconds"] = [record["seconds"] for record in records]
    for name, rows in table.groupby("model"):
        model = MODELS[name]
        found = [[records[row]["parameters"][key] for key in model.bounds] for row in rows.index]
        returns = np.array([returns_of(model, np.array(values, float)) for values in found])
        best = max([best_returns(name), *returns], key=np.mean)
        losses = best - returns
        errors = losses.std(axis=1, ddof=1) / np.sqrt(len(best))
        table.loc[rows.index, "shortfall"] = np.maximum(losses.mean(axis=1), errors)
        print(f"{name}: the best known is {best.mean():.5g}, and a run's standard deviation is {best.std():.3g}")
    return table


def report(table: pd.DataFrame) -> None:
    medians = table.groupby(["runs", "model", "method", "each"])[["shortfall", "seconds"]].median().reset_index()
    best_settings = medians.sort_values("shortfall").drop_duplicates(["runs", "model", "method"])
    for runs, rows in best_settings.groupby("runs"):
        by_method = rows.pivot(index="model", columns="method", values="shortfall")
        print(f"\n{runs} runs: the median shortfall of {len(SEEDS)} seeds, at each method's best setting")
        print(by_method.to_string(float_format="{:.3g}".format))
        print("Median seconds:", rows.groupby("method")["seconds"].median().round(1).to_dict())
        if {"gp_ei", *PEERS} <= set(by_method):
            ratios = by_method["gp_ei"] / by_method[PEERS].min(axis=1)
            print(f"gp_ei against the better of Optuna's two: {ratios.round(2).to_dict()}")
            print(f"That is {gmean(ratios):.2f} in geometric mean, and at worst {ratios.max():.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--runs", nargs="+", type=int, choices=(60, 600), default=[60, 600])
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        report(shortfalls(list(searches(options.methods, options.runs, options.keep))))


if __name__ == "__main__":
    main()
