"""Names for the rows of a comparison, with just the settings that tell them apart."""

from collections import Counter, defaultdict
from typing import Any

Run = dict[str, Any]  # a result.json, with the run's `folder` and `label`

MOST_SETTINGS = 3  # in one name
LONGEST_VALUE = 40  # characters, from the end, where paths differ


def label_policies(evaluations: list[Run]) -> None:
    """Set each run's `label` to a name for its policy, which is the same under every problem."""
    groups = _group_by(evaluations, "policy_id")
    for label, runs in zip(_distinct_labels(groups, setting_prefix="policy"), groups, strict=True):
        for run in runs:
            run["label"] = label


def group_methods(runs: list[Run]) -> dict[str, list[Run]]:
    """One problem's runs by method, where a method's runs differ by their seed alone."""
    groups = _group_by(runs, "variant")
    return dict(zip(_distinct_labels(groups), groups, strict=True))


def number_repeats(names: list[str]) -> list[str]:
    """The names, with " #2", " #3" and so on after those that have come before."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return numbered


def _group_by(runs: list[Run], key: str) -> list[list[Run]]:
    """The groups of runs that share their label and this entry."""
    groups = defaultdict(list)
    for run in runs:
        groups[run["label"], run[key]].append(run)
    return list(groups.values())


def _distinct_labels(groups: list[list[Run]], setting_prefix: str = "") -> list[str]:
    """Each group's label, with the settings in which the groups of that label differ, if they have the prefix."""
    examples = [group[0] for group in groups]
    values_seen: dict[str, dict[str, set[str]]] = defaultdict(dict)  # by label and setting
    for run in examples:
        for key, value in run["settings"].items():
            if key.startswith(setting_prefix):
                values_seen[run["label"]].setdefault(key, set()).add(str(value))
    labels = []
    for run in examples:
        differing = [key for key, values in values_seen[run["label"]].items() if len(values) > 1]
        labels.append(_with_settings(run, differing))
    return number_repeats(labels)


def _with_settings(run: Run, keys: list[str]) -> str:
    keys = [key for key in keys if key in run["settings"]]
    if not keys:
        return run["label"]
    settings = []
    for key in keys[:MOST_SETTINGS]:
        name = key.rpartition(".")[2]
        value = str(run["settings"][key])
        settings.append(f"{name}={value[-LONGEST_VALUE:]}")
    if len(keys) > MOST_SETTINGS:
        settings.append("...")
    return f"{run['label']} ({', '.join(settings)})"
