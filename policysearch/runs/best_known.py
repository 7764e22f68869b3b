"""Where there is no optimum: the best value that any run has reached on a problem, on the same episodes.

A run's entries in result.json say which episodes scored it, and give the mean return of each of a few parts of them.
Two runs on the same episodes can so be compared in pairs, without running either again.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from policysearch.errors import PolicySearchError
from policysearch.runs.scores import counts
from policysearch.runs.stored import open_run, run_folders
from policysearch.simulation.monte_carlo import mean_interval

Run = Mapping[str, Any]  # a result.json


class BestKnown(NamedTuple):
    """The best of a problem's runs.

    Attributes:
        run: its result, or a fixed rule's part of one.
        compared: the runs on the same episodes, that one among them.
        left_out: the values of those that were scored on other episodes.
    """

    run: Run
    compared: int
    left_out: list[float]

    @property
    def name(self) -> str:
        """That of the run, with its `k` if it searched rules."""
        k = self.run.get("settings", {}).get("policy.k")
        return f"{self.run['name']}, k={k}" if k and "rules_used" in self.run else self.run["name"]

    def seen_from(self, run: Run) -> dict[str, Any]:
        """Its row in the closing table of a run on the same episodes."""
        row = {key: self.run[key] for key in ("value", "value_se", "value_low", "value_high", "basis")}
        row |= {key: self.run[key] for key in ("risk", "risk_low", "risk_high") if key in self.run}
        is_this = run["value"] == self.run["value"]
        name = f"{self.name} (run {self.run['run_id']})" if "run_id" in self.run else self.name
        row |= {"name": name, "is_this": is_this, "compared": self.compared, "left_out": self.left_out}
        return row if is_this else row | paired_gain(run, self.run)


def scoring_episodes(run: Run) -> tuple[int, int] | None:
    """The seed and the number of the episodes whose mean is the run's value.

    None if it has an optimum, has no such episodes, or is over its limit on risk.
    """
    if run["optimum"] is not None or "part_means" not in run or not counts(run):
        return None
    return run["scoring_seed"], run["episodes"]


def best_known(runs: Iterable[Run], episodes: tuple[int, int]) -> BestKnown:
    """Among one problem's runs, of which at least one was scored on these episodes."""
    every_run = list(runs)
    alike = [run for run in every_run if scoring_episodes(run) == episodes]
    rules = [_as_run(name, rule) for run in alike for name, rule in run["rules"].items() if counts(rule)]
    scores = [*rules, *alike]  # a run that recommends a fixed rule ties with it
    left_out = [run["value"] for run in every_run if scoring_episodes(run) != episodes and counts(run)]
    return BestKnown(max(scores, key=lambda score: score["value"]), len(alike), left_out)


def _as_run(name: str, rule: Run) -> Run:
    """Every run scores the fixed rules too, and an evaluated policy may be worse than one of them."""
    return {**rule, "name": f"the fixed rule {name}", "fixed_rule": name}


def best_known_in(output_dir: Path, run: Run) -> BestKnown | None:
    """For the problem and the episodes of this run, among all in the folder."""
    episodes = scoring_episodes(run)
    if episodes is None:
        return None
    runs = {run["run_id"]: run}
    for folder in run_folders(output_dir):
        with suppress(PolicySearchError):  # `compare` names a damaged one
            other = open_run(folder).result
            if other["problem_fingerprint"] == run["problem_fingerprint"]:
                runs.setdefault(other["run_id"], other)
    return best_known(runs.values(), episodes)


def share_episodes(run: Run, other: Run) -> bool:
    """Whether both values are means over the same episodes, be it of one problem or of two."""
    if "part_means" not in run or "part_means" not in other:
        return False
    return all(run[key] == other[key] for key in ("scoring_seed", "episodes"))


def paired_gain(run: Run, other: Run) -> dict[str, float | None]:
    """The first run's value less the other's, with its 95 % interval. Both were scored on the same episodes."""
    gain = run["value"] - other["value"]
    if "fixed_rule" in other:  # the run has already been paired with those that it scored
        paired = run["rules"].get(other["fixed_rule"], {})
        return {"gain": gain, "gain_low": paired.get("gain_low"), "gain_high": paired.get("gain_high")}
    differences = np.subtract(run["part_means"], other["part_means"])
    low, high = mean_interval(differences - differences.mean() + gain, limits=None) or (None, None)
    return {"gain": gain, "gain_low": low, "gain_high": high}
