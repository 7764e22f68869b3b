"""What the defaults find on the walleye, and on the manual's continuous stock from Python and from R."""

import re
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np

import policysearch as ps

SEEDS = range(5)
MANUAL = (Path(__file__).parents[1] / "docs" / "levers.md").read_text()
REED = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)[0]
REED_IN_R = """
step <- function(state, action) {
  catch <- min(state$biomass, action$quota)
  left <- state$biomass - catch
  list(state = list(biomass = max(0, left + 0.3 * left * (1 - left / 1000)) * rlnorm(1, -0.005, 0.1)), reward = catch)
}
"""
REED_OPTIMUM = 1718.7


def walleye() -> None:
    for utility in ("yield", "hara", "trophy"):
        results = [ps.search(ps.Walleye(utility), max_steps=2_000_000, seed=seed) for seed in SEEDS]
        results.sort(key=lambda result: result.value)
        median = results[len(results) // 2]
        values = np.round([result.value for result in results], 1)
        print(f"{utility}: {values} in {median.seconds:.0f} s; the median is {median.describe()[0]}", flush=True)


def stock() -> None:
    names: dict[str, Any] = {}
    exec(REED, names)
    Path("reed.R").write_text(REED_IN_R)
    for language, code in (("Python", names["step"]), ("R", "reed.R:step")):
        for limits in ([0.0, 1500.0], [0.0, 15_000.0]):
            problem = ps.from_simulator(code, {"biomass": limits}, {"quota": limits}, 0.95, start={"biomass": 750})
            for command in (ps.solve, ps.search):
                started = time.perf_counter()
                result = command(problem)
                off = 100 * (result.value / REED_OPTIMUM - 1)
                error = 100 * result.value_se / REED_OPTIMUM
                seconds = time.perf_counter() - started
                case = f"{language}, limits of {limits[1]:,.0f}, {result.command}"
                print(f"{case}: {result.value:.1f}, {off:+.2f} ± {error:.2f} %, in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    walleye()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        stock()
