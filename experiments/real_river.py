"""The commands `search` and `advise` on a GIS export of 3,500 uneven reaches, from start to end."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

REACHES = 3500
LIMITS = "problem.max_treated=700", "problem.budget=2500"


def export(reaches: int, seed: int = 0) -> pd.DataFrame:
    """A branching river with long stems, whose reaches differ in size, in costs and in what an invasion costs."""
    rng = np.random.default_rng(seed)
    ids = 20_400_000 + rng.permutation(reaches)
    below = [0] + [ids[max(0, reach - rng.geometric(0.02))] for reach in range(1, reaches)]
    lengths = rng.lognormal(1, 0.7, reaches)
    remoteness = rng.lognormal(0, 0.5, reaches)
    columns = {
        "HYRIV_ID": ids,
        "NEXT_DOWN": below,
        "LENGTH_KM": lengths,
        "slots": np.ceil(lengths).astype(int),
        "eradicate_cost": 0.5 * remoteness,
        "plant_cost": 0.9 * remoteness,
        "restore_cost": 1.4 * remoteness,
        "invaded_reach_cost": rng.lognormal(2, 0.8, reaches),
    }
    return pd.DataFrame(columns).round(2)


def timed(*arguments: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "policysearch", *arguments], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> None:
    river = export(REACHES)
    tamarisk, native, _ = np.random.default_rng(1).multinomial(river["slots"], [0.3, 0.5, 0.2]).T
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        river.to_csv("river.csv", index=False)
        river[["HYRIV_ID"]].assign(tamarisk=tamarisk, native=native).to_csv("survey.csv", index=False)
        searching = timed("search", "problem.network=river.csv", *LIMITS)
        (record,) = Path("outputs").glob("*/*/result.json")
        advising = timed("advise", str(record.parent), "survey.csv")
        result = json.loads(record.read_text())
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    gain = 100 * result["gain"] / abs(result["rules"][result["best_rule"]]["value"])
    print(f"{REACHES:,} reaches of 1 to {river['slots'].max()} slots, in at most {peak:.2f} GB:")
    print(f"search {searching:.0f} s, advise {advising:.0f} s; the policy gains {gain:.1f} % on {result['best_rule']}")


if __name__ == "__main__":
    main()
