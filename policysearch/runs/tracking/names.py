"""Names that tell the runs of a sweep apart, such as "cma_es priority seed 0 (sigma=0.1)".

A family is the runs of one problem whose names in result.json are the same but for the seed. Each member's name
shows the settings in which the family differs, so a new member can change the names of the others.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from policysearch.digest import digest
from policysearch.errors import PolicySearchError
from policysearch.runs.config import flatten
from policysearch.runs.folder import slug
from policysearch.runs.scores import counts
from policysearch.runs.stored import StoredRun, open_run, read_config

LONGEST_NAME = 250  # MLflow's limit, in characters
LONGEST_VALUE = 40  # characters, from the end, where paths differ
USUAL_SETTINGS = 3  # in one name; there are more only where these leave two runs alike
NOT_THE_METHODS = ("seed", "output_dir", "threads", "problem")  # settings in a config

Settings = dict[str, str]


class RowName(NamedTuple):
    text: str
    family: str  # a hash of the family's name
    pattern: str  # a hash of which settings are shown; while it stays the same, so do the family's names


def row_names(runs: Iterable[StoredRun]) -> dict[str, RowName]:
    """The names of one problem's runs, by run_id."""
    families: dict[str, dict[str, StoredRun]] = defaultdict(dict)
    for run in runs:
        families[_family(run)][run.result["run_id"]] = run
    names = {}
    for family, members in families.items():
        settings = {run_id: _settings(run) for run_id, run in members.items()}
        keys = _keys_to_show(list(settings.values()))
        for run_id, run in members.items():
            text = mark_if_over_limit(_with_settings(settings[run_id], keys), run.result)
            names[run_id] = RowName(text[:LONGEST_NAME], family=digest(family)[:6], pattern=digest(keys)[:6])
    return names


def read_family(run: StoredRun, output_dir: Path) -> list[StoredRun]:
    """The run, and the other members of its family in the output folder."""
    family = _family(run)
    members = [run]
    for path in output_dir.glob(f"*/{slug(family)}*/result.json"):
        with suppress(PolicySearchError):  # `sync` names a damaged one
            other = open_run(path)
            if other.result["problem_fingerprint"] == run.result["problem_fingerprint"] and _family(other) == family:
                members.append(other)
    return members


def mark_if_over_limit(name: str, entries: Mapping[str, Any]) -> str:
    """A policy that is over the limit on risk can have a value above the optimum, so its name says so."""
    if counts(entries):
        return name
    return f"{name} (over the limit)" if entries.get("risk_high") is None else f"{name} (not proved within the limit)"


def _family(run: StoredRun) -> str:
    return re.sub(r" seed \d+$", "", run.result["name"])


def _settings(run: StoredRun) -> Settings:
    """All that may tell a run from others, as text, the most telling first."""
    result = run.result
    own = result.get("settings")
    if own is None:  # format 1 has them only as the config
        own = {}
        with suppress(PolicySearchError):
            own = {key: value for key, value in flatten(read_config(run.folder)) if not key.startswith(NOT_THE_METHODS)}
    source = {"source": result["source"]} if result.get("source") else {}
    settings = {"name": result["name"], **source, **own, "seed": result["seed"], "run": result["run_id"]}
    return {key: _short_count(value) if key == "max_steps" else str(value) for key, value in settings.items()}


def _short_count(count: object) -> str:
    """A round number in few characters, since the table has little room for a name.

    >>> [_short_count(count) for count in (3_000_000, 40_000, 1234)]
    ['3M', '40k', '1234']
    """
    return re.sub("000$", "k", re.sub("000000$", "M", str(count)))


def _keys_to_show(family: list[Settings]) -> list[str]:
    """The first few readable settings that differ, and then as many others as it takes to make every name unique."""
    values: dict[str, set[str]] = defaultdict(set)
    for settings in sorted(family, key=lambda settings: settings["run"]):
        for key, value in settings.items():
            values[key].add(value)
    differing = [key for key in values if len(values[key]) > 1 and key not in ("name", "seed", "run")]
    keys = [key for key in differing if _is_readable(key, values[key])][:USUAL_SETTINGS]

    def count_names(shown: list[str]) -> int:
        return len({_with_settings(settings, shown) for settings in family})

    for key in (*differing, "seed", "run"):
        if key not in keys and count_names([*keys, key]) > count_names(keys):
            keys.append(key)
    return keys


def _is_readable(key: str, values: set[str]) -> bool:
    """A policy's weights say little in a name, and nor does the hash that stands for a long setting."""
    return not key.startswith("policy.theta") and not any(value.startswith("#") for value in values)


def _with_settings(settings: Settings, keys: list[str]) -> str:
    shown = [f"{key.rpartition('.')[2]}={settings[key][-LONGEST_VALUE:]}" for key in keys if key in settings]
    return f"{settings['name']} ({', '.join(shown)})" if shown else settings["name"]
