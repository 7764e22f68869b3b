"""Start-up beside a bare `import mlflow`, and the time that the kernels take to compile."""

import itertools
import os
import subprocess
import sys
import tempfile
from functools import partial

from experiments.timing import best_times


def python(*arguments: str, **environment: str) -> None:
    subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        env=os.environ | environment,
        check="problem=x" not in arguments,
    )


def main() -> None:
    command, seeds = partial(python, "-m", "policysearch"), itertools.count()
    with tempfile.TemporaryDirectory() as folder:

        def anew(*arguments: str, **environment: str) -> None:  # with a new seed, so that it is not skipped
            command(*arguments, f"seed={next(seeds)}", f"output_dir={folder}", **environment)

        work = {
            "import mlflow": partial(python, "-c", "import mlflow"),
            "--help": partial(command, "--help"),
            "search --help": partial(command, "search", "--help"),
            "a config error": partial(command, "search", "problem=x"),
            "solve problem=fire": partial(anew, "solve", "problem=fire"),
        }
        for name, seconds in (times := best_times(work)).items():
            print(f"{name:<20}{seconds:5.2f} s {seconds / times['import mlflow']:5.2f} x")
        for arguments in (("solve", "problem=fire"), ("search", "optimizer.evaluations=10", "max_steps=10000")):
            cached = partial(anew, *arguments, NUMBA_CACHE_DIR=f"{folder}/{arguments[0]}")
            cold, warm = (best_times({"": cached}, 1)[""] for _ in range(2))
            print(f"The first {arguments[0]} compiles for {cold - warm:.0f} s.")


if __name__ == "__main__":
    main()
