"""Rollouts of a user's site model beside its bare step function, on one thread; and how memory grows with the sites."""

import tracemalloc
from functools import partial

import numpy as np

import policysearch as ps
from experiments.site_models import landscape, wildfire_step
from experiments.timing import best_times
from policysearch.core.random import Stream
from policysearch.numerics.compute import use_threads
from policysearch.simulation.returns import sample_returns
from policysearch.simulation.rollouts import Schedule

HORIZON = 30
SITE_EPISODES = 256_000
BARE_BATCHES = (8_000, 32_000, 128_000)  # sites x episodes; the fastest counts


def bare(problem: ps.SiteProblem, batch: int, plan: np.ndarray) -> None:
    """The user's function in a loop, with a plan that is already made and no checks."""
    rng = np.random.default_rng(0)
    episodes = batch // len(problem.sites)
    plans = np.resize(plan.T, (episodes, len(plan))).T.copy()
    treated = {"thin": plans == 1, "burn": plans == 2}
    for _ in range(SITE_EPISODES // batch):
        state = {"fuel": np.full(plans.shape, 4)}
        for _ in range(HORIZON):
            state, _ = wildfire_step(state, treated, problem.sites, rng)


def roll_out(policy: ps.Policy, episodes: int, horizon: int = HORIZON) -> None:
    with use_threads(1):
        sample_returns(policy, range(episodes), Schedule(horizon), 0, Stream.SCORING)


def policies(problem: ps.SiteProblem) -> list[ps.Policy]:
    """Every weight of `priority` is in use, and it wants to treat more than the budget allows."""
    theta = dict.fromkeys(ps.Priority(problem).named_theta, 0.02)
    theta |= {"thin_base": 0.4, "thin_fuel": 1, "thin_fuel_x_value": 0.3, "burn_base": -0.4, "burn_fuel": 1}
    rules = (ps.FixedRule(problem, name) for name in ("do_nothing", "thin_most_fuel"))
    return [*rules, ps.Priority(problem, theta)]


def main() -> None:
    for stands in (10, 1000):
        problem = landscape(stands)
        compared = policies(problem)
        plan = compared[-1].act(problem.typical_states(ps.Draws.for_episodes(0, Stream.SCORING, range(100))))
        work = {f"bare {batch}": partial(bare, problem, batch, plan) for batch in BARE_BATCHES}
        work |= {policy.name: partial(roll_out, policy, SITE_EPISODES // stands) for policy in compared}
        seconds = best_times(work, 7)
        fastest = min(seconds[f"bare {batch}"] for batch in BARE_BATCHES)
        ratios = ", ".join(f"{policy.name} {fastest / seconds[policy.name]:.2f}" for policy in compared)
        print(
            f"{stands:,} sites: the bare step takes {1e9 * fastest / SITE_EPISODES / HORIZON:.1f} ns a site; {ratios}"
        )

    for stands in (2000, 20_000):
        tracemalloc.start()
        problem = landscape(stands)
        roll_out(policies(problem)[-1], episodes=16, horizon=3)
        print(f"{stands:,} sites: at most {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB", flush=True)
        tracemalloc.stop()


if __name__ == "__main__":
    main()
