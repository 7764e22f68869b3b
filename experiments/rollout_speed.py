"""Rollouts of tamarisk_large, against plain NumPy vectorised over 2,000 episodes, and pyRDDLGym for scale."""

from functools import partial

import policysearch as ps
from experiments.numpy_tamarisk import NumpyTamarisk
from experiments.timing import best_times
from policysearch.core.policy import Policy
from policysearch.core.random import Stream
from policysearch.numerics.compute import use_threads
from policysearch.simulation.returns import sample_returns
from policysearch.simulation.rollouts import Schedule

HORIZON, NUMPY_EPISODES, EPISODES = 100, 2000, 65_536


def roll_out(policy: Policy, threads: int, episodes: int = EPISODES) -> None:
    with use_threads(threads):
        sample_returns(policy, range(episodes), Schedule(HORIZON), 0, Stream.SCORING)


def rddl_rate(steps: int = 2000) -> float:
    """Its Tamarisk has other dynamics. The instance nearest in size has 7 reaches of 3 slots."""
    import pyRDDLGym

    env = pyRDDLGym.make("Tamarisk_MDP_ippc2014", "8", vectorized=True)

    def play() -> None:
        for step in range(steps):
            if step % env.horizon == 0:
                env.reset()
            env.step({})

    return steps / best_times({"": play})[""]


def main() -> None:
    river = ps.Tamarisk(slots=4)
    rule, baseline = ps.FixedRule(river, "upstream_first"), NumpyTamarisk(river)
    work = {
        "NumPy, upstream_first": partial(baseline.returns, NUMPY_EPISODES, HORIZON),
        "upstream_first, 1 thread": partial(roll_out, rule, 1),
        "upstream_first, 2 threads": partial(roll_out, rule, 2),
        "priority, 1 thread": partial(roll_out, ps.Priority(river), 1),
    }
    with use_threads(1):  # which holds NumPy's BLAS to one core too
        seconds = best_times(work, 7)
    rates = {name: HORIZON * (NUMPY_EPISODES if "NumPy" in name else EPISODES) / s for name, s in seconds.items()}
    for name, rate in rates.items():
        print(f"{name:<28}{rate / 1e6:6.2f} million steps/s {rate / rates['NumPy, upstream_first']:6.1f} x NumPy")
    print(f"pyRDDLGym: {rddl_rate():,.0f} steps/s")
    print(f"Two threads against one: {rates['upstream_first, 2 threads'] / rates['upstream_first, 1 thread']:.2f} x")


if __name__ == "__main__":
    main()
