"""Rollouts on rivers of 63 and 1,023 reaches beside 7, and a search on the largest.

A quarter of the reaches can be treated in a step, and the budget grows with the river.
"""

import resource
from functools import partial

import policysearch as ps
from experiments.rollout_speed import HORIZON, roll_out
from experiments.timing import best_times

REACH_EPISODES = 262_144


def river(reaches: int) -> ps.Tamarisk:
    return ps.Tamarisk(reaches=reaches, slots=4, max_treated=round(reaches / 4), budget=100 * reaches / 7)


def main() -> None:
    for make in (ps.FixedRule, ps.Priority):
        policies = {n: make(river(n)) for n in (7, 63, 1023)}
        seconds = best_times(
            {n: partial(roll_out, policy, 1, REACH_EPISODES // (n + 1)) for n, policy in policies.items()}
        )
        each = {n: 1e9 * time / (HORIZON * n * (REACH_EPISODES // (n + 1))) for n, time in seconds.items()}
        print(
            f"{policies[7].name}:",
            "; ".join(f"{n} reaches {x:.1f} ns, {x / each[7]:.2f} x" for n, x in each.items()),
            flush=True,
        )
    found = ps.search(river(1023))
    summary = found.summary()
    rule = summary["best_rule"]
    gain, margin = (100 * x / abs(found.rules[rule].value) for x in (summary["gain"], 1.96 * summary["gain_se"]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"A search gains {gain:.1f} ± {margin:.1f} % on {rule}, in {found.seconds:.0f} s and {peak:.2f} GB.")


if __name__ == "__main__":
    main()
