"""A stored run's policy, on its problem as that was asked."""

from collections.abc import Iterator
from contextlib import contextmanager

from policysearch.core.policy import Policy
from policysearch.core.posing import policy_on, posed
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError
from policysearch.policies import load_policy
from policysearch.problems.files.model import from_files
from policysearch.runs.config import Config, build, named_code
from policysearch.runs.inputs import as_it_ran
from policysearch.runs.question import model_config, question_of
from policysearch.runs.stored import StoredRun


@contextmanager
def reopened_policy(run: StoredRun, trust: bool) -> Iterator[Policy]:
    """It can be simulated within the block, where the run's kept inputs stand in for the user's files."""
    with as_it_ran(run.folder, trust) as (config, _):
        code = named_code(config)
        own_class = code.get("policy.code", code.get("policy._target_"))
        policy = load_policy(_problem_of(run, config), run.folder, own_class)
        yield policy_on(posed(policy.problem, **question_of(config)), policy)


def _problem_of(run: StoredRun, config: Config) -> Problem:
    if run.result["command"] == "estimate" and run.result["method"] in ("records", "update"):
        return from_files(run.folder / "model.npz", **run.result["objective"])
    problem = build("problem", model_config(config))
    if problem is None:
        raise PolicySearchError(
            f"{run.folder} was saved from Python without a config; there, call ps.advise(result, survey)."
        )
    return problem
