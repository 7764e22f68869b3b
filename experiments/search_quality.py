"""How near the optimum each optimizer gets with default settings, over five seeds.

python -m experiments.search_quality [--seeds N] [PROBLEM/POLICY/OPTIMIZER ...]
"""

import argparse
from statistics import median

from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import policysearch as ps
from policysearch import CONF
from policysearch.runs.config import build

PRESETS = ("tamarisk", "tamarisk_no_upstream", "tamarisk_exogenous")
CASES = [f"{problem}/priority/{optimizer}" for optimizer in ("gp_ei", "cma_es", "smac") for problem in PRESETS]
CASES += ["tamarisk_no_upstream/priority/reinforce"]
CASES += [f"tamarisk/priority/{learner}/max_steps=1e6" for learner in ("actor_critic", "a3c")]
CASES += [f"{problem}/mlp/actor_critic/max_steps=1e7" for problem in PRESETS]
CASES += [
    f"tamarisk/table/q_learning/optimizer.exploration={rule}/{size}"
    for rule in ("epsilon_greedy", "boltzmann")
    for size in ("problem.reaches=3/max_steps=1e7", "max_steps=1e8")
]
CASES += ["gymnasium/mlp/a3c/problem.id=CartPole-v1"]


def run(case: str, seed: int, threads: int | None) -> ps.Result:
    problem_name, policy, optimizer, *overrides = case.split("/")
    with initialize_config_dir(str(CONF), version_base="1.3"):
        choices = [f"problem={problem_name}", f"optimizer={optimizer}", *overrides]
        choices += [] if policy == "null" else [f"policy={policy}"]
        config = OmegaConf.to_container(compose("search", choices))
    problem = build("problem", config)
    parts = build("policy", config, problem), build("optimizer", config)
    return ps.search(problem, *parts, seed=seed, threads=threads, max_steps=config["max_steps"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help="further /key=value parts are overrides")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    for case in options.cases:
        results = [run(case, seed, options.threads) for seed in range(options.seeds)]
        what = "value" if results[0].optimum is None else "regret_percent"
        figures = [result.summary()[f"searched_{what}"] for result in results]
        each = ", ".join(f"{figure:.2f}" for figure in figures)
        seconds = median(result.seconds for result in results)
        print(f"{case}: median {what} {median(figures):.2f} ({each}), {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
