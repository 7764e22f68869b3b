"""One job of a computing command: build its parts, run it, record it and report it."""

import json
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from policysearch.core.compute import Progress
from policysearch.core.errors import PolicySearchError
from policysearch.core.problem import Problem
from policysearch.problems.files.export import export
from policysearch.reports.console import print_result, progress_bar, say
from policysearch.runs.config import build, input_hashes, problem_title
from policysearch.runs.estimate import estimate
from policysearch.runs.evaluate import evaluate
from policysearch.runs.folder import check_output_dir, save_run, slug
from policysearch.runs.reduce import reduce
from policysearch.runs.results import Result
from policysearch.runs.search import search
from policysearch.runs.solve import solve
from policysearch.simulation.checks import check_problem

Config = Mapping[str, Any]


def run_job(command: str, config: Config, overrides: list[str]) -> Path | None:
    output_dir = check_output_dir(config["output_dir"])
    problem = build("problem", config)
    if problem:
        say(f"{problem_title(str(problem.name), overrides)}: {problem.summary()}; {problem.objective}")
    if command in ("export", "check"):
        (_export if command == "export" else _check)(problem, config)
        return None
    with progress_bar(command) as progress:
        result = COMMANDS[command](problem, config, output_dir / "cache", progress)
        title = problem_title(str(result.policy.problem.name), overrides)
        folder = save_run(result, output_dir, config, title=title, inputs=input_hashes(config))
    print_result(result.summary(), result.describe())
    for remark in result.remarks():
        say(remark)
    say(f"Run folder: {folder}")

    from policysearch.runs.tracking import Tracker

    Tracker(output_dir).publish(folder)
    where = "" if config["output_dir"] == "outputs" else f" {shlex.quote(str(config['output_dir']))}"
    say(f"Compare runs with: policysearch ui{where}")
    return folder


def write_report(config: Config, folders: list[Path]) -> None:
    page, name = build("report", config, folders), slug(config["report"]["_target_"].rpartition(".")[2])
    say(f"Report: {page.save(check_output_dir(config['output_dir']) / 'reports' / f'{name}.html')}")


def _settings(config: Config, *keys: str) -> dict[str, Any]:
    return {key: config[key] for key in ("seed", "threads", *keys)}


def _search(problem: Problem, config: Config, cache_dir: Path, progress: Progress) -> Result:
    parts = build("policy", config, problem), build("optimizer", config)
    return search(problem, *parts, cache_dir=cache_dir, progress=progress, **_settings(config, "max_steps", "exact"))


def _solve(problem: Problem, config: Config, cache_dir: Path, progress: Progress) -> Result:
    return solve(problem, build("solver", config), **_settings(config))


def _evaluate(problem: Problem, config: Config, cache_dir: Path, progress: Progress) -> Result:
    policy = build("policy", config, problem)
    return evaluate(
        problem, policy, cache_dir=cache_dir, **_settings(config, "method", "episodes", "exact", "max_steps")
    )


def _reduce(problem: Problem, config: Config, cache_dir: Path, progress: Progress) -> Result:
    return reduce(problem, config["k"], build("abstraction", config), cache_dir=cache_dir, **_settings(config))


def _estimate(problem: Problem, config: Config, cache_dir: Path, progress: Progress) -> Result:
    settings = _settings(config, "records", "width", "confidence", "prior_weight", "discount", "resamples", "max_steps")
    return estimate(problem, cache_dir=cache_dir, progress=progress, announce=say, **settings)


def _check(problem: Problem, config: Config) -> None:
    if faults := check_problem(problem):
        raise PolicySearchError(" Also: ".join(faults[:3]))
    say("No fault was found.")


def _export(problem: Problem, config: Config) -> None:
    settings = export(problem, config["to"], overwrite=config["overwrite"] is True)
    values = {key: json.dumps(x, ensure_ascii=False) if isinstance(x, list) else x for key, x in settings.items()}
    say(f"Wrote {' and '.join(str(x) for x in settings.values() if isinstance(x, Path))}. Read it back with:")
    say(shlex.join(["policysearch", "solve", "problem=file", *(f"problem.{key}={x}" for key, x in values.items())]))


COMMANDS: dict[str, Callable[[Problem, Config, Path, Progress], Result]] = {
    "search": _search,
    "solve": _solve,
    "evaluate": _evaluate,
    "reduce": _reduce,
    "estimate": _estimate,
}
