"""The rows that a problem's runs are judged against: its optimum and its fixed rules.

Each is written once for the problem. Its value is logged at step 0 and at the last step of the longest run, so that
charts draw it as a level line.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run

from policysearch.runs.tracking.entries import SECOND_HALF, figures_in
from policysearch.runs.tracking.names import LONGEST_NAME, mark_if_over_limit
from policysearch.runs.tracking.rows import (
    DESCRIPTION,
    as_tags,
    is_active,
    is_finished,
    run_id_of,
    search_rows,
    withdraw,
)

OPTIMUM = "optimum"  # the run_id of the optimum's row
RULE = "rule"  # the start of the run_id of a fixed rule's row
LAST_STEP = "policysearch.last_step"  # the tag that says how far a row's lines reach
LINES = ("value", "regret_percent", SECOND_HALF)


class Reference(NamedTuple):
    """The content of one row."""

    name: str
    tags: dict[str, str]
    entries: dict[str, Any]  # in the terms of result.json


def is_reference(run_id: str) -> bool:
    return run_id == OPTIMUM or run_id.startswith(RULE)


def publish_references(client: MlflowClient, experiment: str, results: Sequence[Mapping[str, Any]], when: int) -> None:
    """Add the rows that these results of one problem call for, and lengthen the lines of all to the longest run."""
    rows: dict[str, Run] = {}
    for condition in (f"tags.run_id = '{OPTIMUM}'", f"tags.run_id LIKE '{RULE}%'"):
        rows |= {run_id_of(row): row for row in search_rows(client, experiment, condition)}
    steps_run = [result["simulator_steps"] for result in results]
    last_step = max(steps_run + [_last_step(row) for row in rows.values()])

    for run_id, reference in _references(results).items():
        row = rows.get(run_id)
        if row is not None and not is_active(row):  # the user has deleted it
            continue
        if row is not None and _predates_optimum(row, reference):
            withdraw(client, row)
            row = None
        if row is None:
            tags = reference.tags | {"run_id": run_id}
            row = client.create_run(experiment, start_time=when, tags=tags, run_name=reference.name)
        if not is_finished(row) or LAST_STEP not in row.data.tags:
            _fill(client, row, reference, last_step)
            rows.pop(run_id, None)

    for row in rows.values():
        if is_active(row) and is_finished(row) and _last_step(row) < last_step:
            lines = _line_ends(row.data.metrics, row.info.start_time, last_step)
            client.log_batch(row.info.run_id, metrics=lines, tags=as_tags({LAST_STEP: str(last_step)}))


def _references(results: Sequence[Mapping[str, Any]]) -> dict[str, Reference]:
    """By run_id. Each is taken from the first result that has it, and if possible from one that knows the optimum."""
    references: dict[str, Reference] = {}
    for result in sorted(results, key=lambda result: result["optimum"] is None):
        if result["optimum"] is not None:
            references.setdefault(OPTIMUM, _optimum(result["optimum"], result.get("optimum_risk")))
        for name, rule in result["rules"].items():
            references.setdefault(f"{RULE} {name}", _fixed_rule(name, rule, result["optimum"]))
    return references


def _optimum(optimum: float, risk: float | None) -> Reference:
    tags = dict.fromkeys(("command", "method", "policy"), OPTIMUM)
    tags[DESCRIPTION] = "The value of the optimal policy, against which regret is measured."
    entries = {"value": optimum, "value_se": 0, "optimum": optimum, "regret_percent": 0, "risk": risk}
    return Reference(OPTIMUM, tags, entries)


def _fixed_rule(name: str, rule: Mapping[str, Any], optimum: float | None) -> Reference:
    tags = {"command": RULE, "method": "fixed rule", "policy": name}
    tags[DESCRIPTION] = "One of the problem's fixed rules, as it was scored beside one of the runs."
    entries = {key: value for key, value in rule.items() if not key.startswith("gain")}  # which is that run's
    return Reference(mark_if_over_limit(name, rule)[:LONGEST_NAME], tags, entries | {"optimum": optimum})


def _predates_optimum(row: Run, reference: Reference) -> bool:
    """Whether a rule's row was written before the optimum was known, and so lacks its regret."""
    return is_finished(row) and "optimum" not in row.data.metrics and reference.entries["optimum"] is not None


def _fill(client: MlflowClient, row: Run, reference: Reference, last_step: int) -> None:
    """Write the content of a row that is new, was cut off, or is from a version that drew no lines."""
    mlflow_id = row.info.run_id
    when = row.info.start_time
    figures = figures_in(reference.entries) | {SECOND_HALF: reference.entries["value"]}
    metrics = [Metric(key, value, when, step=0) for key, value in figures.items()]
    if last_step:
        metrics += _line_ends(figures, when, last_step)
    tags = {key: value for key, value in reference.tags.items() if key not in row.data.tags}
    tags[LAST_STEP] = str(last_step)
    # MLflow's page that compares runs fails if one of them has no artifacts.
    client.log_dict(mlflow_id, {"name": reference.name, **reference.entries}, "result.json")
    client.log_batch(mlflow_id, metrics=metrics, params=[Param("policy", reference.tags["policy"])], tags=as_tags(tags))
    client.set_terminated(mlflow_id, end_time=when)


def _line_ends(figures: Mapping[str, float], when: int, step: int) -> list[Metric]:
    return [Metric(key, figures[key], when, step) for key in LINES if key in figures]


def _last_step(row: Run) -> int:
    text = row.data.tags.get(LAST_STEP, "")
    return int(text) if text.isdecimal() else 0
