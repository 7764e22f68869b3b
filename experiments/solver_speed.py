"""Solving to 1e-6 at discount 0.96, beside the best setting of QuantEcon, mdpsolver and pymdptoolbox.

Only the solve is timed, as the best of up to ten, so that none includes compiling.
A setting counts if all its values are within 1e-6.
"""

import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import mdpsolver
import numpy as np
from mdptoolbox import mdp as toolbox
from quantecon.markov import DiscreteDP
from scipy import sparse
from scipy.stats import gmean

import policysearch as ps
from experiments.random_models import random_model
from policysearch.core.mdp import TabularMDP
from policysearch.numerics.compute import use_threads
from policysearch.problems.tabular.model import TabularProblem

DISCOUNT, ACCURACY, LARGE = 0.96, 1e-6, 10_000
PATIENCE = 12  # seconds for a setting
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
Setting = tuple[str, Callable[[], Callable[[], object]]]  # a name, and what prepares one solve


def models() -> Iterator[TabularProblem]:
    """The published matrices where they are at hand, and else the built-in models."""
    if DATA.is_dir():
        otter = DATA / "sea_otter" / "SONA_P_500_sim.mat", DATA / "sea_otter" / "SONA_R_500_sim.mat"
        yield ps.from_files(*otter, discount=DISCOUNT, name="published sea otter")
        yield ps.from_files(DATA / "reserve/P.mat", DATA / "reserve/R.mat", discount=DISCOUNT, name="published reserve")
    else:
        yield from (ps.SeaOtter().build(), ps.Reserve().build())
    yield ps.Wolves(discount=DISCOUNT).build()
    yield random_model(100_000, DISCOUNT, actions=5)


def quantecon(mdp: TabularMDP, discount: float = DISCOUNT) -> Iterator[Setting]:
    filled = mdp.n_states < LARGE and bool(mdp.transitions.nnz > 0.05 * np.prod(mdp.transitions.shape))
    for dense in (False, True)[: 1 + filled]:
        matrix = mdp.transitions.toarray() if dense else sparse.csr_matrix(mdp.transitions)
        model = DiscreteDP(mdp.rewards, matrix, discount, mdp.states, mdp.actions)
        factorable = mdp.n_states < LARGE and dense == filled  # a sparse LU of a filled matrix takes minutes
        for method, k in [("mpi", 5), ("mpi", 20), ("mpi", 60)] + [("pi", 0)] * factorable:
            solve = partial(
                model.solve, method, epsilon=2 * ACCURACY, max_iter=1000 if k else 20, k=k
            )  # pi cycles on ties
            yield f"{'dense ' * dense}{method} {k or ''}", lambda solve=solve: lambda: solve().v


def mdp_solver(mdp: TabularMDP) -> Iterator[Setting]:
    matrix, owned = mdp.transitions, [range(*ends) for ends in zip(mdp.first_pair, mdp.first_pair[1:], strict=False)]
    lists = {
        name: [[part[matrix.indptr[p] : matrix.indptr[p + 1]].tolist() for p in pairs] for pairs in owned]
        for name, part in (("tranMatProbs", matrix.data), ("tranMatColumns", matrix.indices))
    }
    rewards = [mdp.rewards[pairs].tolist() for pairs in owned]

    def prepare(**settings: object) -> Callable[[], object]:
        (model := mdpsolver.model()).mdp(discount=DISCOUNT, rewards=rewards, **lists)  # anew, since it starts warm
        return lambda: model.solve(tolerance=ACCURACY, makeFinalCheck=False, **settings) or model.getValueVector()

    settings = [("mpi", 100, True), ("mpi", 100, False), ("mpi", 10, True)]
    for algorithm, sweeps, parallel in settings + [("vi", 0, True)] * (
        mdp.n_states > LARGE
    ):  # vi takes minutes on wolves
        name = f"{algorithm} {sweeps or ''}{' on threads' * parallel}"
        yield name, partial(prepare, algorithm=algorithm, parIterLim=sweeps or 100, parallel=parallel)


def pymdptoolbox(mdp: TabularMDP) -> Iterator[Setting]:
    """It has no forbidden actions, so they are costly. Its checks of a large model need a dense matrix."""
    if mdp.n_states < LARGE:
        states = np.arange(mdp.n_states)
        pairs = np.array([mdp.find(states, np.full_like(states, action)) for action in mdp.action_codes])
        rewards = np.where(pairs < 0, -1e6, mdp.rewards[pairs]).T
        matrices = np.array([mdp.transitions[rows].toarray() for rows in pairs])
        matrices /= matrices.sum(axis=2, keepdims=True)  # it insists on the last digit

        def prepare(kind: Callable[..., toolbox.MDP]) -> Callable[[], object]:
            model = kind(matrices, rewards, DISCOUNT)
            return lambda: model.run() or model.V

        yield "pi", partial(prepare, toolbox.PolicyIteration)
        yield "mpi", partial(prepare, partial(toolbox.PolicyIterationModified, epsilon=ACCURACY))


def best_time(prepare: Callable[[], Callable[[], object]], truth: np.ndarray) -> float:
    times: list[float] = []
    while not times or (len(times) < 10 and sum(times[1:]) < 1 and times[0] < 3):
        solve, start = prepare(), time.perf_counter()
        values = solve()
        times.append(time.perf_counter() - start)
    return min(times) if np.abs(np.array(values) - truth).max() <= ACCURACY else np.inf


def fastest(settings: Iterator[Setting], truth: np.ndarray) -> tuple[float, str]:
    """Each runs in a process of its own, since some never end."""
    found, context = [(np.inf, "no setting")], multiprocessing.get_context("fork")
    for name, prepare in settings:
        seconds = context.Value("d", np.inf)
        process = context.Process(target=lambda s=seconds, p=prepare: setattr(s, "value", best_time(p, truth)))
        process.start()
        process.join(PATIENCE)
        process.kill()
        found += [(seconds.value, name.strip())] * (seconds.value < np.inf)
    return min(found)


def ours(problem: ps.Tamarisk | TabularProblem) -> tuple[float, np.ndarray]:
    def solve() -> np.ndarray:
        return ps.AutoSolver().solve(problem.mdp, problem.objective).values

    with use_threads(None):
        truth = ps.PolicyIteration(tolerance=0).solve(problem.mdp, problem.objective).values
        return best_time(lambda: solve, truth), truth


def main() -> None:
    warnings.simplefilter("ignore")
    ratios = []
    for problem in models():
        seconds, truth = ours(problem)
        peers = {peer.__name__: fastest(peer(problem.model), truth) for peer in (quantecon, mdp_solver, pymdptoolbox)}
        ratios.append(min(peers.values())[0] / seconds)
        listed = "; ".join(f"{name} {1000 * time:.1f} ms ({setting})" for name, (time, setting) in peers.items())
        print(f"{problem.name}: {1000 * seconds:.1f} ms, {ratios[-1]:.1f} x the fastest of {listed}", flush=True)
    print(f"Geometric mean: {gmean(ratios):.1f} x")


if __name__ == "__main__":
    main()
