"""The regret of the default search over ten seeds, on each built-in problem that has an optimum.

python -m experiments.worst_seeds [CASE ...]
"""

import sys
from statistics import median

from experiments.search_quality import PRESETS, run

CASES = [
    f"{name}/null/auto" for name in (*PRESETS, "sea_otter", "island_network", "wolves", "reserve", "fishery", "fire")
]
CASES += ["wolves/null/cma_es/max_steps=5e6"]


def main(cases: list[str]) -> None:
    for case in cases or CASES:
        results = [run(case, seed, threads=None) for seed in range(10)]
        regrets = [result.summary()["searched_regret_percent"] for result in results]
        seconds = median(result.seconds for result in results)
        print(f"{case}: median {median(regrets):.2f} %, worst {max(regrets):.2f} %, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
