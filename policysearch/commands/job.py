"""A run from its config, done exactly once."""

import json
import shutil
from collections.abc import Callable, Sequence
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
from policysearch.core.costly import CostlyProblem
from policysearch.core.posing import posed
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError, warn
from policysearch.numerics.compute import Progress
from policysearch.problems.own_code import OwnCode
from policysearch.runs.config import COMMAND, Config, build, named_code, problem_title
from policysearch.runs.folder import UNDRAWN, check_output_dir, draw_figures, find_runs, write_run
from policysearch.runs.identity import Identity, OnStart
from policysearch.runs.inputs import changed_files, hash_files, keep_inputs, named_files
from policysearch.runs.question import model_config, question_of
from policysearch.runs.results import Result
from policysearch.runs.stored import read_config, read_curve, read_policy_settings, read_provenance
from policysearch.usercode.loading import forget_users_modules, importing, resolve
from policysearch.usercode.scripts import is_r
from policysearch.usercode.sources import Sources

NOT_INPUTS = ("output_dir", "report", "objective", "risk")  # settings whose files are not read by the run
DRAFT = "run"  # the run folder in the making, inside the work folder
ESTIMATE_SETTINGS = (
    "records",
    "width",
    "confidence",
    "prior_weight",
    "discount",
    "resamples",
    "max_steps",
    "episodes",
    "end_states",
    "ignore",
)


class FinishedBefore(Exception):
    """Stops a command as it starts, because its run is there already."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.folder = folder


class Job:
    """A command with its config: the problem that the config names, and the files that it comes from."""

    def __init__(self, command: str, config: Config) -> None:
        self.command = command
        self.config = config
        settings = {key: value for key, value in config.items() if key not in NOT_INPUTS}
        self.inputs = hash_files(named_files(settings))
        self.code_folders: list[Path] = []
        self.question = question_of(config)
        self.problem: Any = self._build_problem()  # None for `estimate` from records alone

    def _build_problem(self) -> Problem | None:
        """Build the problem, and add the user's code and the files that it reads to the inputs."""
        code = named_code(self.config)
        users_code = {setting: name for setting, name in code.items() if not name.startswith("policysearch.")}
        if not users_code:
            return _shared_problem(json.dumps(model_config(self.config).get("problem")), tuple(self.inputs.items()))
        forget_users_modules()
        in_python = {setting: name for setting, name in users_code.items() if setting != COMMAND and not is_r(name)}
        sources = Sources(*(resolve(name, setting) for setting, name in in_python.items()))
        with sources.watching(), importing():
            problem = build("problem", model_config(self.config))
        self.inputs |= hash_files(sources.files())
        own_roots = problem.sources.roots if isinstance(problem, OwnCode) else []
        self.code_folders = list(dict.fromkeys(sources.roots + own_roots))
        return problem

    def compute(
        self,
        *,
        cache_dir: Path | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        announce: Callable[[str], None] = lambda _: None,
        on_start: OnStart | None = None,
    ) -> Result:
        """Call the command's function with the config's settings. No run folder is written.

        Args:
            cache_dir: where optima are cached.
            threads: how many to use if the config leaves that open.
            progress: is called with the work done, the total and a remark.
            announce: is called with lines for the user to read before the work starts.
            on_start: is called with the run's identity before the work starts.
        """
        config = self.config
        problem = self.problem
        if config["threads"] is not None:
            threads = config["threads"]

        def settings(*keys: str) -> dict[str, Any]:
            """These settings, and the arguments that every command takes."""
            own = {key: config.get(key) for key in keys}
            return own | {"seed": config.get("seed"), "threads": threads, "on_start": on_start}

        match self.command:
            case "search":
                policy = build("policy", config, problem)
                optimizer = build("optimizer", config)
                options = settings("max_steps", "episodes", "exact") | self.question
                options.update(progress=progress, announce=announce)
                return search(problem, policy, optimizer, cache_dir=cache_dir, **options)
            case "solve":
                options = settings("max_steps", "episodes") | self.question
                return solve(problem, build("solver", config), progress=progress, **options)
            case "evaluate":
                policy = build("policy", config, problem)
                options = settings("method", "episodes", "exact", "max_steps") | self.question
                return evaluate(problem, policy, cache_dir=cache_dir, **options)
            case "reduce":
                abstraction = build("abstraction", config)
                options = settings("max_steps", "episodes")
                return reduce(problem, config["k"], abstraction, cache_dir=cache_dir, progress=progress, **options)
            case "estimate":
                options = settings(*ESTIMATE_SETTINGS)
                return estimate(problem, cache_dir=cache_dir, progress=progress, announce=announce, **options)
        raise PolicySearchError(f"There is no command {self.command!r} that makes a run; upgrade policysearch.")

    def run(
        self,
        overrides: list[str],
        flags: Sequence[str] = (),
        *,
        threads: int | None,
        progress: Progress,
        announce: Callable[[str], None],
    ) -> tuple[Path, bool]:
        """Compute the result and write its folder, unless that was done before. Returns it, and whether it is new.

        Another process that has the same job is waited for. `overrides` and `flags` are the command line's.
        """
        output_dir = check_output_dir(self.config["output_dir"])
        provenance: dict[str, Any] = {"overrides": overrides, "flags": list(flags)}
        if problem := self.problem:
            problem = problem if self.command in ("search", "evaluate") else problem.tabular()
            problem = posed(problem, **self.question)
            announce(f"{problem_title(problem, overrides)}: {problem.summary()}; {problem.objective}")
        if isinstance(problem, CostlyProblem):
            problem.use_cache(output_dir / "cache")
        with ExitStack() as cleanup:

            def on_start(identity: Identity) -> Path | None:
                work = _claim_run(output_dir, identity, cleanup)
                provenance.update(self._keep_inputs(work / DRAFT))
                if isinstance(problem, CostlyProblem):
                    problem.keep_runs_in(work / "runs.csv")
                    return None  # the search is replayed from its runs
                return work / "checkpoint.npz"

            try:
                result = self.compute(
                    cache_dir=output_dir / "cache",
                    threads=threads,
                    progress=progress,
                    announce=announce,
                    on_start=on_start,
                )
            except FinishedBefore as finished:
                return finished.folder, False
            work = _work_folder(output_dir, result.identity)
            folder = _recorded_folder(output_dir, result.identity)  # it has one if only its figures were lacking
            if folder is None:
                result = self._apart_if_changed(result)
                folder = write_run(
                    result,
                    draft=work / DRAFT,
                    output_dir=output_dir,
                    title=problem_title(result.policy.problem, overrides),
                    config=self.config,
                    provenance=provenance,
                )
            draw_figures(result, folder)
            shutil.rmtree(work, ignore_errors=True)
        return folder, True

    def _keep_inputs(self, draft: Path) -> dict[str, Any]:
        """Copy the inputs into the draft of the run folder, and return their provenance."""
        if self.problem:
            self.inputs = hash_files(self.problem.input_files()) | self.inputs
        return keep_inputs(self.inputs, self.code_folders, draft)

    def _apart_if_changed(self, result: Result) -> Result:
        """Give the result an identity of its own if data changed meanwhile, since user's code may read at any step."""
        data = [path for path in result.policy.problem.input_files() if path.suffix != ".py" and path in self.inputs]
        changed = changed_files({path: self.inputs[path] for path in data})
        if not changed:
            return result
        warn(f"{changed[0]} changed during the run, which is kept apart; repeat the run to be sure of its result.")
        return replace(result, identity=result.identity.apart(result.seconds))


def _work_folder(output_dir: Path, identity: Identity) -> Path:
    """Where a run keeps its checkpoint and its draft until it is finished."""
    return output_dir / "cache" / "unfinished" / identity.run_id


def _claim_run(output_dir: Path, identity: Identity, cleanup: ExitStack) -> Path:
    """Lock a run until `cleanup` closes, and return its work folder. Raises FinishedBefore if nothing is left to do."""
    work = _work_folder(output_dir, identity)
    cleanup.enter_context(FileLock(work.with_suffix(".lock")))
    folder = _recorded_folder(output_dir, identity)
    if folder and not (folder / UNDRAWN).exists():
        raise FinishedBefore(folder)
    shutil.rmtree(work / DRAFT, ignore_errors=True)
    cleanup.callback(shutil.rmtree, work / DRAFT, ignore_errors=True)
    return work


def _recorded_folder(output_dir: Path, identity: Identity) -> Path | None:
    """The run's folder, if it has a whole record. One that was saved from Python has no config to repeat it by."""
    for folder, result in find_runs(output_dir, identity.run_id):
        with suppress(PolicySearchError):
            read_provenance(folder)
            if result["command"] == "search":
                read_curve(folder)
            read_policy_settings(folder)
            if read_config(folder):
                return folder
    return None


@lru_cache(1)
def _shared_problem(section: str, input_hashes: object) -> Problem | None:
    """The problem in a config's section, as JSON. A sweep builds it once, and again if `input_hashes` change."""
    return build("problem", {"problem": json.loads(section)})
