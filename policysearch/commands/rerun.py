"""`rerun`: repeat a run from its folder, and say whether it matches."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

from policysearch.commands.job import Job
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Progress
from policysearch.runs.config import build, flatten
from policysearch.runs.identity import versions
from policysearch.runs.inputs import as_it_ran
from policysearch.runs.stored import open_run, read_policy_settings, read_provenance

NOT_COMPARED = ("seconds", "repeatable", "format_version", "settings", "source")
IDENTITIES = ("problem_fingerprint", "run_id", "variant", "policy_id")  # they follow the code, which `changes` lists


class Repeat(NamedTuple):
    """How a repeated run compares with its record. The lists hold sentences."""

    differences: list[str]  # in the result
    changes: list[str]  # in versions and inputs
    repeatable: bool  # whether the run's own record expects a match

    @property
    def matches(self) -> bool:
        return not self.differences


def rerun(run_dir: str | Path, *, trust: bool = False, progress: Progress | None = None) -> Repeat:
    """Repeat a run from its folder's config and kept inputs, and compare the results. Nothing is written.

    Args:
        run_dir: the run folder.
        trust: whether to run code that comes with the folder, and that you do not have yourself.
        progress: is called with the work done, the total and a remark.

    A run from the command line has its config. One from Python must be given it:

    >>> problem = {"transitions": [[[0, 1], [1, 0]]], "rewards": [1, 4], "discount": 0.5}
    >>> config = {"problem": {"_target_": "policysearch.from_arrays", **problem}, "seed": 0, "threads": None}
    >>> folder = ps.save_run(ps.solve(ps.from_arrays(**problem)), config=config)
    >>> ps.rerun(folder, trust=True).matches
    True
    """
    folder, stored = open_run(run_dir)
    stored_policy = read_policy_settings(folder)
    version_changes = _version_changes(read_provenance(folder)["versions"])
    with as_it_ran(folder, trust) as (config, input_changes):
        if not config:
            raise PolicySearchError(f"{folder} was saved from Python without a config; repeat the script that made it.")
        # An asynchronous optimizer's run is repeatable only if it had one thread.
        is_asynchronous = getattr(build("optimizer", config), "asynchronous", False)
        threads = 1 if is_asynchronous and stored["repeatable"] else None
        result = Job(stored["command"], config).compute(threads=threads, progress=progress)
        summary = result.summary()
    differences = _result_differences(stored, summary)
    if not _same_policy(stored_policy, result.policy.settings()):
        differences.append("The policy differs.")
    return Repeat(differences=differences, changes=input_changes + version_changes, repeatable=stored["repeatable"])


def _version_changes(then: dict[str, str]) -> list[str]:
    now = versions()
    return [f"{name} was {then[name]}, and is {now.get(name)}." for name in then if then[name] != now.get(name)]


def _result_differences(stored: dict[str, Any], summary: dict[str, Any]) -> list[str]:
    """A sentence for each entry of result.json that both have, and that differs."""
    old = dict(flatten(stored))
    differences = []
    for key, value in flatten(summary):
        section = key.partition(".")[0]
        if key in old and section not in NOT_COMPARED + IDENTITIES and not _close(old[key], value):
            differences.append(f"{key} was {old[key]}, and is {value}.")
    return differences


def _same_policy(stored: dict[str, Any], settings: dict[str, Any]) -> bool:
    """Whether the settings match the stored ones. Any that a later release has added do not count."""
    as_json = json.loads(json.dumps(settings))
    return _close(stored, {key: value for key, value in as_json.items() if key in stored})


def _close(old: Any, new: Any) -> bool:
    """Whether two values are equal, up to the rounding in which processors differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_close(old[key], new[key]) for key in old)
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12)
    return old == new
