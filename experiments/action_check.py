"""What the check of every action adds to the rollouts of built-in policies, on one thread."""

from functools import partial
from unittest.mock import patch

import policysearch as ps
from experiments.rollout_speed import roll_out
from experiments.timing import best_times


def unchecked(policy: ps.Policy, episodes: int) -> None:
    with patch("policysearch.simulation.rollouts.checked", lambda problem, states, actions: actions):
        roll_out(policy, 1, episodes)


def main() -> None:
    river, long_river = ps.Tamarisk(slots=4), ps.Tamarisk(reaches=63, slots=4, max_treated=16, budget=40)
    cases = {
        "tamarisk_large, upstream_first": (ps.FixedRule(river, "upstream_first"), 32_768),
        "tamarisk_large, priority": (ps.Priority(river), 16_384),
        "63 reaches, upstream_first": (ps.FixedRule(long_river, "upstream_first"), 4096),
        "island_network, priority": (ps.Priority(ps.IslandNetwork()), 16_384),
        "island_network, most_populous": (ps.FixedRule(ps.IslandNetwork()), 16_384),
        "sea_otter, threshold": (ps.Threshold(ps.SeaOtter()), 65_536),
        "fishery, escapement": (ps.Escapement(ps.Fishery()), 65_536),
    }
    for name, (policy, episodes) in cases.items():
        work = {"checked": partial(roll_out, policy, 1, episodes), "unchecked": partial(unchecked, policy, episodes)}
        seconds = best_times(work, 15)
        print(f"{name:<34}{100 * (seconds['checked'] / seconds['unchecked'] - 1):+5.1f} %", flush=True)


if __name__ == "__main__":
    main()
