"""The problem. An episode is one run: a single decision, which sets the parameters and earns the run's return."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.levers import Levers
from policysearch.core.objective import FiniteHorizon
from policysearch.core.problem import Rule, Step
from policysearch.core.random import Draws
from policysearch.core.text import counted
from policysearch.digest import digest, file_digest
from policysearch.errors import PolicySearchError, check_count, check_number, warn
from policysearch.numerics.compute import Array, ensure_threads, kept_with_threads, parallel_map, thread_count
from policysearch.problems.declared import check_yes_and_no, describe_kinds
from policysearch.problems.fields import Fields
from policysearch.problems.own_code import OwnCode
from policysearch.problems.program.command import read_command
from policysearch.problems.program.journal import Journal, Run
from policysearch.problems.program.outputs import Outputs
from policysearch.problems.program.runners import CommandRunner, FunctionRunner, RunFailed, Runner
from policysearch.usercode.loading import explain_exception, module_name, resolve
from policysearch.usercode.scripts import is_r
from policysearch.usercode.sources import Sources

LARGEST_SEED = 2**31 - 1  # which R, NetLogo and C all take
RESERVED = ("seed", "return", "stage")  # the other columns of runs.csv


def from_program(
    parameters: Mapping[str, Sequence[Any]],
    code: str | Callable[..., Any] | None = None,
    command: Sequence[Any] | None = None,
    *,
    time_limit: float = 3600,
    scoring_runs: int = 30,
    replicates: int | None = None,
    name: str | None = None,
    **constants: Any,
) -> "Program":
    """A problem from a model that can only be run whole. A search maximises its mean return over the parameters.

    Args:
        parameters: for each, [low, high] or its categories. Limits without a decimal point make it a whole number.
        code: `run(parameters, seed)`, which is given a dict and gives one return. It may be named, as "module.name".
        command: instead, a program and its arguments, in which "{name}" and "{seed}" stand for their values. The last
            line that it prints is the return.
        time_limit: of one run, in seconds.
        scoring_runs: on which the recommended parameters are scored, after the search and with seeds of their own.
        replicates: the fewest runs on which a candidate is judged. By default, the optimizer decides.
        constants: passed to the function by name, or put into the command as the parameters are.

    >>> def run(parameters, seed):
    ...     return -abs(parameters["crews"] - 3)
    >>> problem = from_program({"crews": [1, 5]}, run, scoring_runs=2, replicates=1)
    >>> ps.search(problem, max_steps=20).policy.named_theta
    {'crews': 3}
    """
    if not isinstance(parameters, Mapping) or not parameters:
        raise PolicySearchError("Give problem.parameters, as {name: [low, high], name: [category, ...]}.")
    if (code is None) == (command is None):
        raise PolicySearchError("Give one of problem.code, a Python function, and problem.command, a program to run.")
    fields = Fields(parameters, "parameters")
    taken = [name for name in fields.names if name in (*RESERVED, *constants)]
    if taken:
        raise PolicySearchError(f"A parameter cannot be called {taken[0]}, which has another use here; rename it.")
    check_number("problem.time_limit", time_limit, 0, 1e7, above=True)
    model = _function(code, constants, time_limit) if code else _command(command, fields, constants, time_limit)
    check_yes_and_no(fields.declared, constants, model.sources.modules.values())
    return Program(
        name=name or model.name,
        fields=fields,
        model=model,
        scoring_runs=check_count("problem.scoring_runs", scoring_runs, 2, 100_000),
        replicates=replicates and check_count("problem.replicates", replicates),
    )


@dataclass(frozen=True, kw_only=True)
class Model:
    """The user's function or command.

    Attributes:
        folder: where it runs.
        definition: all that identifies it, apart from its files.
        takes_seed: whether its runs can be repeated.
    """

    name: str
    start_runner: Callable[[], Runner]
    folder: Path
    sources: Sources
    definition: str
    takes_seed: bool = True


def _function(code: Any, constants: Mapping[str, Any], time_limit: float) -> Model:
    if is_r(code):
        raise PolicySearchError(
            "A whole run in R is a command; set problem.code=null, and problem.command to "
            '[Rscript, FILE.R, "{seed}", ...].'
        )
    target = resolve(code, "problem.code") if isinstance(code, str) else code
    try:
        inspect.signature(target).bind("parameters", "seed", **constants)
    except (TypeError, ValueError) as error:
        raise PolicySearchError(
            f"Cannot use {getattr(target, '__name__', code)} as a model ({explain_exception(error)}); give a function "
            "run(parameters, seed), with an argument for each of your own settings."
        ) from error
    return Model(
        name=module_name(target),
        start_runner=partial(FunctionRunner, partial(target, **constants), time_limit),
        folder=Path.cwd(),
        sources=Sources(target, settings=constants),
        definition=digest(sorted(constants.items())),
    )


def _command(setting: Any, fields: Fields, constants: Mapping[str, Any], time_limit: float) -> Model:
    command = read_command(setting, [*fields.names, *constants])
    return Model(
        name=(command.scripts[0].path if command.scripts else command.program).stem,
        start_runner=partial(CommandRunner, command.arguments, constants, command.folder, time_limit),
        folder=command.folder,
        sources=Sources(*command.scripts, settings=[command.arguments[1:], constants]),
        definition=digest(file_digest(command.program), command.arguments[1:], sorted(constants.items())),
        takes_seed="seed" in command.placeholders,
    )


class WholeRun(FiniteHorizon):
    def __str__(self) -> str:
        return "the mean return of a run"


@dataclass(eq=False, kw_only=True)
class Program(OwnCode, CostlyProblem):
    """It has no variables, and its levers are the parameters. The runs of one batch share the cores."""

    name: str
    fields: Fields
    model: Model
    scoring_runs: int
    replicates: int | None

    variables = ()
    objective = WholeRun(1)
    usual_runs = 200
    luck_by_episode = True
    least_batch = 1_000_000

    def __post_init__(self) -> None:
        self.actions: Levers = Levers(self.fields.variables)
        self.sources = self.model.sources
        self.repeatable = self.model.takes_seed
        self.journal = Journal(self.fields.names)
        self._outputs = Outputs(self.model.folder)
        self._asked: list[dict[str, Any]] = []

    def start(self, draws: Draws) -> Array:
        return np.empty((0, len(draws)))

    def menu(self, states: Array) -> Levers:
        return self.actions

    def rules(self) -> Mapping[str, Rule]:
        return {}

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        seeds = np.ceil(draws.uniform()[0] * LARGEST_SEED).astype(int).tolist()
        runs = [Run(*pair) for pair in zip(self.fields.as_dicts(actions), seeds, strict=True)]
        self._do([run for run in {run.key: run for run in runs}.values() if run not in self.journal])
        returns = [self.journal[run] for run in runs]
        self._asked += [run.row(value) for run, value in zip(runs, returns, strict=True)]
        return Step(states, np.array(returns))

    def _do(self, runs: list[Run]) -> None:
        """The first run or two go alone, to show whether runs write to one file. If they do, all go alone."""
        outputs = self._outputs
        while runs and not outputs.is_known:
            self._do_at_once([runs.pop(0)])
            if outputs.overwritten and thread_count() > 1:
                warn(
                    f"Every run of {self.name} writes {outputs.overwritten.name} anew, so they go one at a time. To "
                    "use every core, let each run write to a temporary file of its own."
                )
        for group in ([run] for run in runs) if outputs.overwritten else [runs]:
            self._do_at_once(group)

    def _do_at_once(self, runs: list[Run]) -> None:
        """The first failure ends the others."""
        if not runs:
            return
        failures: list[tuple[Run, RunFailed]] = []
        with self._outputs.watching(self.sources.files), ensure_threads():
            runner = kept_with_threads(self, self.model.start_runner)

            def attempt(run: Run) -> None:
                try:
                    if not failures:
                        self.journal.add(run, runner.run(*run))
                except RunFailed as failure:
                    failures.append((run, failure))
                    runner.close()

            try:
                parallel_map(attempt, runs)
            except BaseException:
                runner.close()
                raise
        if failures:
            run, failure = failures[0]
            raise PolicySearchError(f"With {run}, {self.name} {failure}.{self.journal.where_kept()}")

    # Keeping

    def use_cache(self, folder: Path) -> None:
        self._outputs.keep_in(folder / f"written-{digest(self.model.folder.as_uri())[:12]}.json")

    def keep_runs_in(self, file: Path) -> None:
        self.journal.keep_in(file)

    def forget_runs(self) -> None:
        self.journal = Journal(self.fields.names)

    def take_runs(self) -> list[dict[str, Any]]:
        asked, self._asked = self._asked, []
        return asked

    # Identity and presentation

    @property
    def fingerprint(self) -> str:
        """A trial would cost runs, so only the files count. The runs of a model that has changed are forgotten."""
        hashes = self._outputs.as_counted(self.sources.hashes())
        fingerprint = digest(self._identify(), self.sources.definition(hashes))
        self.journal.serve(fingerprint)
        return fingerprint

    def input_files(self) -> list[Path]:
        return [path for path in self.sources.files() if path not in self._outputs]

    def definition(self) -> Sequence[object]:
        return self.model.definition, self.fields.declared, self.actions.discrete

    def summary(self) -> str:
        levers = self.actions.levers
        return f"a program with {counted(len(levers), 'parameter')} ({describe_kinds(levers)})"
