"""A run from its config: what identifies it, and doing it exactly once."""

import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from policysearch import __version__
from policysearch.core.code import code_files, forget_users_modules, noting_reads, resolve
from policysearch.core.compute import Progress
from policysearch.core.errors import PolicySearchError
from policysearch.core.problem import Problem, digest
from policysearch.core.random import Draws, Stream
from policysearch.core.storage import read_json
from policysearch.runs.config import Config, build, named_code, problem_title
from policysearch.runs.estimate import estimate
from policysearch.runs.evaluate import evaluate
from policysearch.runs.folder import ID_LENGTH, check_output_dir, find_run, save_run
from policysearch.runs.inputs import hash_files, keep_inputs, named_files
from policysearch.runs.reduce import reduce
from policysearch.runs.results import Result
from policysearch.runs.search import search
from policysearch.runs.solve import solve

WITHOUT_EFFECT = ("output_dir", "threads", "report")
ESTIMATE = ("records", "width", "confidence", "prior_weight", "discount", "resamples", "max_steps")


class Job:
    """Its identity is its config, the content of its inputs and the product's version."""

    def __init__(self, command: str, config: Config) -> None:
        self.command, self.config = command, config
        settings = {key: value for key, value in config.items() if key not in WITHOUT_EFFECT}
        self.inputs, self.code_folders = hash_files(named_files(settings)), list[Path]()
        self._problem: Problem | None = None
        if own := {key: name for key, name in named_code(config).items() if not name.startswith("policysearch.")}:
            self._load_users_code(own)
        self.asynchronous = getattr(build("optimizer", config), "asynchronous", False)
        if self.asynchronous:
            settings["threads"] = config["threads"]
        self._contents = [(path.name, sha) for path, sha in self.inputs.items()]
        self.run_id, self.variant = (
            digest(command, json.dumps(part, sort_keys=True), self._contents, __version__)[:ID_LENGTH]
            for part in (settings, settings | {"seed": None})
        )

    def _load_users_code(self, names: dict[str, str]) -> None:
        """Its inputs are its files, and those that it reads until it has taken one step."""
        forget_users_modules()
        with noting_reads() as read:
            for setting, name in names.items():
                files = code_files(resolve(name, setting))
                self.inputs |= hash_files(files.values())
                self.code_folders += [path.parents[name.count("/")] for name, path in list(files.items())[:1]]
            self._problem = problem = build("problem", self.config)
            if problem:
                build("policy", self.config, problem)
                states = problem.start(draws := Draws.for_episodes(0, Stream.MODEL, range(2)))
                scores = np.zeros((len(problem.actions.options), 2), np.float32)
                with suppress(PolicySearchError):  # the run itself will report it
                    problem.step(states, problem.menu(states).best(scores), draws.at(0))
        self.inputs |= hash_files(sorted(read))

    @property
    def problem(self) -> Any:
        return self._problem or _shared_problem(json.dumps(self.config.get("problem")), tuple(self._contents))

    def compute(
        self,
        cache_dir: Path | None = None,
        threads: int | None = None,
        progress: Progress | None = None,
        announce: Callable[[str], None] = lambda _: None,
        checkpoint: Path | None = None,
    ) -> Result:
        """`threads` is for where the config leaves them open."""
        config, problem = self.config, self.problem

        def settings(*keys: str) -> dict[str, Any]:
            chosen = threads if config["threads"] is None else config["threads"]
            return {key: config[key] for key in ("seed", *keys)} | {"threads": chosen}

        match self.command:
            case "search":
                parts = build("policy", config, problem), build("optimizer", config)
                return search(
                    problem,
                    *parts,
                    cache_dir=cache_dir,
                    progress=progress,
                    checkpoint=checkpoint,
                    **settings("max_steps", "exact"),
                )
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
        if folder := find_run(output_dir, self.run_id):
            return folder, False
        if problem := self.problem:
            announce(f"{problem_title(str(problem.name), overrides)}: {problem.summary()}; {problem.objective}")
        work = output_dir / "cache" / "unfinished" / self.run_id
        with FileLock(work.with_suffix(".lock")):
            if folder := find_run(output_dir, self.run_id):
                return folder, False
            result = self.compute(output_dir / "cache", threads, progress, announce, work / "checkpoint.npz")
            shutil.rmtree(draft := work / "run", ignore_errors=True)
            draft.mkdir(parents=True)
            try:
                provenance = keep_inputs(self.inputs, dict.fromkeys(self.code_folders), draft) | {
                    "overrides": overrides
                }
                title = problem_title(str(result.policy.problem.name), overrides)
                labels = {"run_id": self.run_id, "variant": self.variant, "title": title} | self._source()
                folder = save_run(result, output_dir, self.config, labels=labels, provenance=provenance, draft=draft)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(work, ignore_errors=True)
        return folder, True

    def _source(self) -> dict[str, str]:
        """Where a saved policy came from."""
        if not (path := (self.config.get("policy") or {}).get("path")):
            return {}
        place = Path(str(path)).expanduser()
        with suppress(OSError, ValueError, KeyError):
            run = read_json((place.parent if place.name == "policy.json" else place) / "result.json")
            return {"source": f"{run['name']} on {run['title']}"}
        return {"source": place.name}


@lru_cache(1)
def _shared_problem(section: str, contents: object) -> Problem | None:
    """The jobs of a sweep build their problem once."""
    return build("problem", {"problem": json.loads(section)})
