"""The manual's deer in each of its forms, beside bare loops in Python and R; and a slow program on one core and two."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import policysearch as ps
from experiments.timing import best_times
from policysearch.core.random import Stream
from policysearch.numerics.compute import use_threads
from policysearch.problems.simulator.r_function import HEAP
from policysearch.simulation.returns import sample_returns
from policysearch.simulation.rollouts import Schedule

MANUAL = (Path(__file__).parents[1] / "docs" / "own-simulators.md").read_text()
DEER, _, _, R_DEER, FAST_DEER, *_ = re.findall(r"```\w+\n(.*?)```", MANUAL, re.DOTALL)
HORIZON = 100
EPISODES = 8000
LIMIT = 14  # deer, from which every form culls 6
BARE_R = f"""
source("deer.R")
run <- compiler::cmpfun(function() for (episode in 1:{EPISODES // 4}) {{
  state <- list(deer = 30)
  total <- 0
  for (year in 1:{HORIZON}) {{
    result <- step(state, if (state$deer >= {LIMIT}) "cull 6" else "leave", 0.4)
    state <- result$state
    total <- total + result$reward
  }}
}})
cat(4 * min(replicate(3, system.time(run())[["elapsed"]])))
"""


def functions(source: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    exec(source, names)
    return names


def bare(step: Any) -> None:
    """One generator, a rule written into the loop, and no checks."""
    rng = np.random.default_rng(0)
    for _ in range(EPISODES):
        state, total = {"deer": 30}, 0.0
        for _ in range(HORIZON):
            state, reward = step(state, "cull 6" if state["deer"] >= LIMIT else "leave", rng, 0.4)
            total += reward


def culling(code: Any, actions: list[Any], **settings: Any) -> ps.Policy:
    problem = ps.from_simulator(code, {"deer": [0, 40]}, actions, 0.9, start={"deer": 30}, growth=0.4, **settings)
    policy = ps.Threshold(problem, actions=[actions[-1]], theta={f"{actions[-1]}: deer": 0.27})
    assert policy.describe()[0].endswith(f">= {LIMIT}")
    return policy


def roll_out(policy: ps.Policy, threads: int) -> None:
    """As one command does, so on two cores it includes the wait for workers, and copying the model to them."""
    with use_threads(threads):
        for seed in range(threads**2):
            sample_returns(policy, range(EPISODES), Schedule(HORIZON), seed, Stream.SCORING)


def steps() -> None:
    deer = functions(DEER)
    named = ["leave", "cull 2", "cull 6"]
    forms = {
        "plain": culling(deer["step"], named, allowed=deer["allowed"]),
        "compiled as it stands": culling(deer["step"], named, allowed=deer["allowed"], compile=True),
        "compiled with no dicts": culling(functions(FAST_DEER)["step"], [0, 2, 6], compile=True),
        "R": culling("deer.R:step", named, allowed="deer.R:allowed"),
    }
    work = {(name, threads): partial(roll_out, policy, threads) for name, policy in forms.items() for threads in (1, 2)}
    seconds = best_times({"bare": partial(bare, deer["step"])} | work)
    bare_r = float(subprocess.check_output(["Rscript", "-e", BARE_R], env=os.environ | HEAP))
    million = EPISODES * HORIZON / 1e6
    print(f"bare loops: Python {million / seconds['bare']:.2f}, R {million / bare_r:.2f} million steps a second")
    for name in forms:
        one, two = seconds[name, 1], seconds[name, 2] / 4
        baseline = bare_r if name == "R" else seconds["bare"]
        print(
            f"{name}: {million / one:.2f} million, {baseline / one:.2f} x its bare loop; {one / two:.2f} x on two cores"
        )


def program() -> None:
    """Each run keeps a core busy for a second."""
    busy = "import sys, time\nwhile time.process_time() < 1: pass\nprint(-((float(sys.argv[1]) - 0.3) ** 2))"
    Path("busy.py").write_text(busy)
    rates = []
    for threads in (1, 2):
        problem = ps.from_program(
            {"x": [0.0, 1.0]}, command=["python3", "-S", "busy.py", "{x}", "{seed}"], scoring_runs=10
        )
        started = time.perf_counter()
        result = ps.search(problem, max_steps=40, threads=threads)
        rates.append(len(result.runs) / (time.perf_counter() - started))
    print(f"a program of one second: {rates[0]:.2f} runs a second on one core, and {rates[1] / rates[0]:.2f} x on two")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("deer.R").write_text(R_DEER)
        steps()
        program()
