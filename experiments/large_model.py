"""`solve` on sparse .npz files of 100,000 and a million states, with 4 actions and 10 successors."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAVE = """
import policysearch as ps
from experiments.random_models import random_model
ps.export(random_model({states}), {file!r})
"""
LOAD_AND_SOLVE = """
import time
import policysearch as ps
ps.solve(ps.Wolves(max_population=9, start=0).build())  # so that imports and kernels are not timed
start = time.perf_counter()
ps.solve(ps.from_files({file!r}, discount=0.96))
print(time.perf_counter() - start)
"""


def run(*arguments: str) -> tuple[str, float, float]:
    """The output, the seconds and the peak GB of a new Python process."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    assert status == 0
    return output, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for states in (100_000, 1_000_000):
            file = str(Path(folder) / f"{states}.npz")
            run("-c", SAVE.format(states=states, file=file))
            times.append(min(float(run("-c", LOAD_AND_SOLVE.format(file=file))[0]) for _ in range(3)))
            settings = "problem=file", f"problem.transitions={file}", "problem.discount=0.96", f"output_dir={folder}"
            _, seconds, memory = run("-m", "policysearch", "solve", *settings)
            print(
                f"{states:>9,} states: load and solve {times[-1]:.2f} s; the command {seconds:.1f} s, {memory:.2f} GB"
            )
    print(f"Ten times the states take {times[1] / times[0]:.1f} times as long.")


if __name__ == "__main__":
    main()
