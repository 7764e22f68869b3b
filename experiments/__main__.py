"""The benchmarks beside other tools, each in a process of its own. They need the extra `peers`."""

import subprocess
import sys

for name in ("rollout_speed", "river_size", "solver_speed", "exact_river", "learning_speed", "gp_speed", "start_up"):
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"experiments.{name}"], check=True)
