"""The benchmarks beside other tools, each in a process of its own. They need the extra `peers`."""

import subprocess
import sys

BENCHMARKS = (
    "rollout_speed",
    "action_check",
    "river_size",
    "real_river",
    "site_speed",
    "site_quality",
    "simulator_speed",
    "harvest_rules",
    "solver_speed",
    "exact_river",
    "learning_speed",
    "few_runs",
    "short_rules",
    "worst_seeds",
    "start_up",
    "questions_speed",
    "risk_search",
)

for name in BENCHMARKS:
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"experiments.{name}"], check=True)
