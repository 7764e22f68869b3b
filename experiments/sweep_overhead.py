"""What a sweep adds to each of 200 tiny runs, and how the time of `compare` grows with the runs."""

import json
import shutil
import tempfile
from pathlib import Path

import policysearch as ps
from experiments.start_up import python
from experiments.timing import best_times

RUNS = 200
TINY = "problem.reaches=3", "optimizer=random_search", "optimizer.evaluations=10", "max_steps=2000"


def searches() -> None:
    river = ps.Tamarisk(reaches=3)
    for seed in range(RUNS):
        ps.search(river, None, ps.RandomSearch(10), max_steps=2000, seed=seed)


def multiply(few: Path, many: Path) -> None:
    """Ten copies of every run, under other seeds."""
    for path in few.glob("*/*/result.json"):
        for copy in range(10):
            folder = many / f"{path.parent.relative_to(few)}{copy}"
            shutil.copytree(path.parent, folder, ignore=shutil.ignore_patterns("*.png"))
            result = json.loads(path.read_text())
            seed = result["seed"] + RUNS * copy
            result |= {"seed": seed, "name": f"random_search priority seed {seed}", "run_id": f"copy{seed}"}
            (folder / "result.json").write_text(json.dumps(result))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        few, many = Path(scratch) / "few", Path(scratch) / "many"
        sweep = "-m", "policysearch", "search", "-m", *TINY, f"seed=range({RUNS})", f"output_dir={few}"
        seconds = best_times({"import": lambda: python("-c", "import mlflow")})
        seconds |= best_times({"bare": searches, "sweep": lambda: python(*sweep)}, 1)
        overhead = (seconds["sweep"] - seconds["bare"]) / RUNS
        print(f"A run's overhead is {overhead:.2f} s, or {overhead / seconds['import']:.2f} x import mlflow.")
        multiply(few, many)
        seconds = best_times({p.name: lambda p=p: ps.compare(p).save(p / "reports") for p in (few, many)})
        growth = seconds["many"] / seconds["few"]
        print(f"compare takes {seconds['few']:.2f} s, and {growth:.1f} x that on ten times the runs.")


if __name__ == "__main__":
    main()
