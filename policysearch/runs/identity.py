"""What makes two runs the same. The command line, `save_run`, `compare`, MLflow and the caches all go by this."""

import json
import platform
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from policysearch import __version__
from policysearch.core.policy import Policy
from policysearch.core.problem import Problem
from policysearch.digest import captured_digest, digest, product_digest
from policysearch.usercode.sources import Sources

LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "scikit-optimize", "cma", "smac", "gymnasium")
ID_LENGTH = 10
MOST_SHOWN = 40  # entries of a mapping that are shown one by one
LONGEST_SHOWN = 60  # characters of a setting; a longer one is shown by a hash


@dataclass(frozen=True)
class Identity:
    """The hashes of all that can change a result. The output folder and the machine are not part of them."""

    problem: str | None  # its fingerprint; None for field records alone
    policy: str | None  # of the policy that the command was given, on whichever problem
    variant: str  # all but the seed, so that runs with one variant may be pooled
    run_id: str  # with the seed, and the names that the run is shown under
    settings: dict[str, Any]  # in a short form, to tell variants apart in words
    repeatable: bool

    def apart(self, *reason: object) -> "Identity":
        """A new, unrepeatable identity, for a run that has turned out to differ from others with this one."""
        variant = digest(self.variant, reason)[:ID_LENGTH] if self.repeatable else self.variant
        return replace(self, variant=variant, run_id=digest(self.run_id, reason)[:ID_LENGTH], repeatable=False)


# A command calls this with its run's identity before the work starts. It may return a file for checkpoints.
OnStart = Callable[[Identity], Path | None]


def identify(
    command: str,
    problem: Problem | None,
    seed: int,
    *,
    policy: Policy | None = None,
    data: object = None,
    label: str | None = None,
    repeatable: bool = True,
    **settings: object,
) -> Identity:
    """The identity of a run, from its command's arguments.

    Args:
        policy: the one that the command was given, to evaluate or to start from.
        data: any input beside the problem, such as field records.
        label: a name that the run is shown under. It counts in `run_id`, but not in `variant`.
        repeatable: whether the method gives the same result from the same seed.
        settings: the command's other arguments, with their defaults filled in.
    """
    fingerprint = problem.fingerprint if problem else None
    policy_id = policy_identity(policy) if policy else None
    library_versions = [versions()[library] for library in LIBRARIES]
    code = product_digest(), library_versions
    variant = digest(command, fingerprint, policy_id, data, sorted(settings.items()), repeatable, code)
    problem_name = problem.name if problem else None
    policy_source = policy.source if policy else None
    run_id = digest(variant, seed, (problem_name, policy_source, label))
    shown = dict(settings)
    if policy:
        shown["policy"] = policy.settings()
    return Identity(
        problem=fingerprint,
        policy=policy_id,
        variant=variant[:ID_LENGTH],
        run_id=run_id[:ID_LENGTH],
        settings=dict(_short_settings(shown)),
        repeatable=repeatable and (problem is None or problem.repeatable),
    )


def policy_identity(policy: Policy) -> str:
    """A hash of a policy's kind and settings. For a user's own class, also of its code, files and attributes."""
    parts: list[object] = [policy.kind, json.dumps(policy.settings(), default=digest)]
    if not type(policy).__module__.startswith("policysearch."):
        sources = Sources(type(policy), settings=policy.settings())
        attributes = {
            name: value for name, value in vars(policy).items() if name not in ("problem", "source", "bounds")
        }
        parts += [sources.definition(), captured_digest(attributes)]
    return digest(parts)[:ID_LENGTH]


def _short_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The settings under dotted keys, with objects opened up and long values replaced by a hash."""
    for key, value in settings.items():
        value = getattr(value, "__dict__", value)
        if isinstance(value, Mapping) and len(value) <= MOST_SHOWN:
            yield from _short_settings(value, f"{prefix}{key}.")
        elif value is None or isinstance(value, bool | int):
            yield f"{prefix}{key}", value
        else:
            text = str(value)
            yield f"{prefix}{key}", text if len(text) <= LONGEST_SHOWN else f"#{digest(text)[:6]}"


@cache
def versions() -> dict[str, str]:
    """The versions that a result can depend on, for provenance.json."""
    return {
        "policysearch": __version__,
        "policysearch code": product_digest()[:ID_LENGTH],
        "python": platform.python_version(),
        **{library: version(library) for library in LIBRARIES},
    }
