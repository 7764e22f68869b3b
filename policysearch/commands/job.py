"""A run from its config, done exactly once."""

import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from policysearch.commands.estimate import estimate
from policysearch.commands.evaluate import evaluate
from policysearch.commands.reduce import reduce
from policysearch.commands.search import search
from policysearch.commands.solve import solve
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError, warn
from policysearch.numerics.compute import Progress
from policysearch.runs.config import Config, build, named_code, problem_title
from policysearch.runs.folder import UNDRAWN, check_output_dir, draw_figures, find_runs, write_run
from policysearch.runs.identity import Identity, OnStart
from policysearch.runs.inputs import changed_files, hash_files, keep_inputs, named_files
from policysearch.runs.results import Result
from policysearch.runs.stored import read_config, read_curve, read_policy_settings, read_provenance
from policysearch.usercode.loading import forget_users_modules, importing, resolve
from policysearch.usercode.sources import Sources

NO_INPUTS = ("output_dir", "report")
ESTIMATE = (
    "records",
    "width",
    "confidence",
    "prior_weight",
    "discount",
    "resamples",
    "max_steps",
    "end_states",
    "ignore",
)


class FinishedBefore(Exception):
    """Stops a command as it starts."""


class Job:
    """The objects that a config names, and the files that they come from."""

    def __init__(self, command: str, config: Config) -> None:
        self.command, self.config = command, config
        self.inputs = hash_files(named_files({key: x for key, x in config.items() if key not in NO_INPUTS}))
        self.code_folders: list[Path] = []
        own = {key: name for key, name in named_code(config).items() if not name.startswith("policysearch.")}
        if not own:
            self.problem: Any = _shared_problem(json.dumps(config.get("problem")), tuple(self.inputs.items()))
            return
        forget_users_modules()
        sources = Sources(*(resolve(name, setting) for setting, name in own.items()))
        with sources.watching(), importing():
            self.problem = build("problem", config)
        self.inputs |= hash_files(sources.files())
        self.code_folders = sources.roots

    def compute(
        self,
        cache_dir: Path | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        announce: Callable[[str], None] = lambda _: None,
        on_start: OnStart | None = None,
    ) -> Result:
        """`threads` is for where the config leaves them open."""
        config, problem = self.config, self.problem

        def settings(*keys: str) -> dict[str, Any]:
            chosen = threads if config["threads"] is None else config["threads"]
            return {key: config.get(key) for key in ("seed", *keys)} | {"threads": chosen, "on_start": on_start}

        match self.command:
            case "search":
                parts = build("policy", config, problem), build("optimizer", config)
                return search(problem, *parts, cache_dir=cache_dir, progress=progress, **settings("max_steps", "exact"))
            case "solve":
                return solve(problem, build("solver", config), **settings())
            case "evaluate":
                policy = build("policy", config, problem)
                return evaluate(
                    problem, policy, cache_dir=cache_dir, **settings("method", "episodes", "exact", "max_steps")
                )
            case "reduce":
                return reduce(problem, config["k"], build("abstraction", config), cache_dir=cache_dir, **settings())
            case "estimate":
                return estimate(
                    problem, cache_dir=cache_dir, progress=progress, announce=announce, **settings(*ESTIMATE)
                )
        raise PolicySearchError(f"There is no command {self.command!r} that makes a run; upgrade policysearch.")

    def run(
        self, overrides: list[str], threads: int | None, progress: Progress, announce: Callable[[str], None]
    ) -> tuple[Path, bool]:
        """The run's folder, and whether it is new. Another process that has the same job is waited for."""
        output_dir = check_output_dir(self.config["output_dir"])
        unfinished, provenance = output_dir / "cache" / "unfinished", dict[str, Any](overrides=overrides)
        if problem := self.problem:
            announce(f"{problem_title(str(problem.name), overrides)}: {problem.summary()}; {problem.objective}")
        with ExitStack() as held:

            def start(identity: Identity) -> Path:
                work = unfinished / identity.run_id
                held.enter_context(FileLock(work.with_suffix(".lock")))
                if (folder := _finished(output_dir, identity.run_id)) and not (folder / UNDRAWN).exists():
                    raise FinishedBefore(folder)
                shutil.rmtree(work / "run", ignore_errors=True)
                held.callback(shutil.rmtree, work / "run", ignore_errors=True)
                if problem:
                    self.inputs = hash_files(problem.input_files()) | self.inputs
                provenance.update(keep_inputs(self.inputs, self.code_folders, work / "run"))
                return work / "checkpoint.npz"

            try:
                result = self.compute(output_dir / "cache", threads, progress, announce, start)
            except FinishedBefore as finished:
                return finished.args[0], False
            work = unfinished / result.identity.run_id
            if not (folder := _finished(output_dir, result.identity.run_id)):  # or only its figures were lacking
                title = problem_title(str(result.policy.problem.name), overrides)
                result = self._apart_if_changed(result)
                folder = write_run(result, work / "run", output_dir, title, self.config, provenance)
            draw_figures(result, folder)
            shutil.rmtree(work, ignore_errors=True)
        return folder, True

    def _apart_if_changed(self, result: Result) -> Result:
        """The user's code may read its data at any step, so data that changed meanwhile make a run of its own."""
        data = [path for path in result.policy.problem.input_files() if path.suffix != ".py" and path in self.inputs]
        if not (changed := changed_files({path: self.inputs[path] for path in data})):
            return result
        warn(f"{changed[0]} changed during the run, which is kept apart; repeat the run to be sure of its result.")
        return replace(result, identity=result.identity.apart(result.seconds))


def _finished(output_dir: Path, run_id: str) -> Path | None:
    """The run's folder, if it has a whole record. One that was saved from Python has no config to repeat it by."""
    for folder, result in find_runs(output_dir, run_id):
        with suppress(PolicySearchError):
            read_provenance(folder)
            if result["command"] == "search":
                read_curve(folder)
            read_policy_settings(folder)
            if read_config(folder):
                return folder
    return None


@lru_cache(1)
def _shared_problem(section: str, contents: object) -> Problem | None:
    """The jobs of a sweep build their problem once."""
    return build("problem", {"problem": json.loads(section)})
