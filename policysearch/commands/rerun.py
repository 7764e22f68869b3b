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
    differences: list[str]  # in the result
    changes: list[str]  # in versions and inputs
    repeatable: bool  # whether the run's own record expects a match

    @property
    def matches(self) -> bool:
        return not self.differences


def rerun(run_dir: str | Path, *, trust: bool = False, progress: Progress | None = None) -> Repeat:
    """Nothing is written. `trust` allows code that comes with the folder."""
    folder, stored = open_run(run_dir)
    kept = read_policy_settings(folder)
    then, now = read_provenance(folder)["versions"], versions()
    with as_it_ran(folder, trust) as (config, changes):
        if not config:
            raise PolicySearchError(f"{folder} was saved from Python without a config; repeat the script that made it.")
        in_turn = getattr(build("optimizer", config), "asynchronous", False) and stored["repeatable"]
        result = Job(stored["command"], config).compute(threads=1 if in_turn else None, progress=progress)
        summary = result.summary()
    changes += [f"{name} was {then[name]}, and is {now.get(name)}." for name in then if then[name] != now.get(name)]
    old, new = dict(flatten(stored)), dict(flatten(summary))
    compared = [key for key in new if key in old and key.partition(".")[0] not in (*NOT_COMPARED, *IDENTITIES)]
    differences = [f"{key} was {old[key]}, and is {new[key]}." for key in compared if not _close(old[key], new[key])]
    found = json.loads(json.dumps(result.policy.settings()))
    if not _close(kept, {key: x for key, x in found.items() if key in kept}):
        differences.append("The policy differs.")
    return Repeat(differences, changes, stored["repeatable"])


def _close(old: Any, new: Any) -> bool:
    """Up to the rounding in which processors differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_close(old[key], new[key]) for key in old)
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12)
    return old == new
