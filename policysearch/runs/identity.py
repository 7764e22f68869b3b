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
MOST_SHOWN, LONGEST_SHOWN = 40, 60  # entries of a mapping, and characters of a setting; more are shown by a hash


@dataclass(frozen=True)
class Identity:
    """Whatever can change a result changes these, and nothing else does, such as the output folder or the machine."""

    problem: str | None  # its fingerprint; None for field records alone
    policy: str | None  # of the policy that the command was given, on whichever problem
    variant: str  # all but the seed, so that runs with one variant may be pooled
    run_id: str  # with the seed, and the names that the run is shown under
    settings: dict[str, Any]  # in a short form, to tell variants apart in words
    repeatable: bool

    def apart(self, *reason: object) -> "Identity":
        """For a run that has turned out to differ from the others with this identity."""
        variant = digest(self.variant, reason)[:ID_LENGTH] if self.repeatable else self.variant
        return replace(self, variant=variant, run_id=digest(self.run_id, reason)[:ID_LENGTH], repeatable=False)


OnStart = Callable[[Identity], Path | None]  # told a run's identity before its work starts; may give a checkpoint file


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
    """`settings` are the command's other arguments, with their defaults filled in. `data` is any other input."""
    fingerprint = problem.fingerprint if problem else None
    policy_id = policy_identity(policy) if policy else None
    code = product_digest(), [versions()[library] for library in LIBRARIES]
    variant = digest(command, fingerprint, policy_id, data, sorted(settings.items()), repeatable, code)
    names = problem and problem.name, policy and policy.source, label
    shown = settings | ({"policy": policy.settings()} if policy else {})
    return Identity(
        problem=fingerprint,
        policy=policy_id,
        variant=variant[:ID_LENGTH],
        run_id=digest(variant, seed, names)[:ID_LENGTH],
        settings=dict(_in_short(shown)),
        repeatable=repeatable and (problem is None or problem.repeatable),
    )


def policy_identity(policy: Policy) -> str:
    """A class of the user's own also counts by its code, its files and all that it holds."""
    parts: list[object] = [policy.kind, json.dumps(policy.settings(), default=digest)]
    if not type(policy).__module__.startswith("policysearch."):
        held = {name: x for name, x in vars(policy).items() if name not in ("problem", "source", "bounds")}
        parts += [Sources(type(policy), settings=policy.settings()).definition(), captured_digest(held)]
    return digest(parts)[:ID_LENGTH]


def _in_short(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        value = getattr(value, "__dict__", value)
        if isinstance(value, Mapping) and len(value) <= MOST_SHOWN:
            yield from _in_short(value, f"{prefix}{key}.")
        elif value is None or isinstance(value, bool | int):
            yield f"{prefix}{key}", value
        else:
            text = str(value)
            yield f"{prefix}{key}", text if len(text) <= LONGEST_SHOWN else f"#{digest(text)[:6]}"


@cache
def versions() -> dict[str, str]:
    own = {"policysearch": __version__, "policysearch code": product_digest()[:ID_LENGTH]}
    return own | {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES}
