"""What states and actions mean: their names, ranges and labels."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from policysearch.errors import check_choice, check_numbers
from policysearch.numerics.compute import Array


@dataclass(frozen=True)
class Variable:
    """A named state variable. A categorical one takes the values 0, 1, ... of its `categories`."""

    name: str
    low: float
    high: float
    categories: tuple[str, ...] = ()
    site: int | None = None  # the reach or island that it describes, if any
    whole: bool = field(default=False, repr=False)  # whether a numeric one is known to count things

    @classmethod
    def categorical(cls, name: str, categories: tuple[str, ...], site: int | None = None) -> "Variable":
        return cls(name, 0, len(categories) - 1, categories, site)

    def display(self, values: Array) -> Array:
        """The values as the user writes them."""
        if self.categories:
            return np.array(self.categories, dtype=object)[values.astype(int)]
        whole = np.all(values == np.round(values)) and max(abs(self.low), abs(self.high)) < 2**53
        return values.astype(int) if whole else values


@dataclass(frozen=True)
class NamedActions:
    """One of a list of actions. A batch is an integer array (episodes,), and an action's code is its index."""

    names: tuple[str, ...]
    idle: int | None = None  # the action that does nothing, where the problem says which
    amounts: tuple[float, ...] | None = None  # how much each takes from the stock, where the problem says so

    @classmethod
    def declared(cls, names: tuple[str, ...], idle_action: Any, action_amounts: Any) -> "NamedActions":
        """From the user's settings. A name alone never says what an action means."""
        idle, amounts = None, None
        if idle_action is not None:
            (label,) = as_labels([idle_action])
            check_choice("action, for problem.idle_action, called", label, names)
            idle = names.index(label)
        if action_amounts is not None:
            amounts = tuple(check_numbers("problem.action_amounts", np.ravel(action_amounts).tolist(), len(names)))
        return cls(names, idle, amounts)

    @property
    def options(self) -> tuple[str, ...]:
        """The things that a policy scores."""
        return self.names

    def option_site(self, option: int) -> int | None:
        return None

    def encode(self, actions: Array) -> Array:
        return actions

    def decode(self, codes: Array) -> Array:
        return codes.astype(np.int32)

    def label(self, code: int) -> str:
        return self.names[code]

    def describe(self, action: Array) -> str:
        """One episode's action."""
        return self.names[int(action)]


@dataclass(frozen=True)
class SiteActions:
    """A treatment for each site. A batch is an integer array (sites, episodes).

    Treatment 0 leaves a site alone. A joint action's code has its treatments as digits, site 0 the lowest;
    codes are only used where the sites are few enough for the states to be listed.
    """

    sites: tuple[str, ...]
    treatments: tuple[str, ...]

    @property
    def options(self) -> tuple[str, ...]:
        """The things that a policy scores: each active treatment at each site, treatment by treatment."""
        return tuple(f"{treatment} {site}" for treatment in self.treatments[1:] for site in self.sites)

    def option_site(self, option: int) -> int | None:
        return option % len(self.sites)

    @property
    def _places(self) -> Array:
        return len(self.treatments) ** np.arange(len(self.sites), dtype=np.int64)

    def encode(self, actions: Array) -> Array:
        return self._places @ actions

    def decode(self, codes: Array) -> Array:
        return (codes // self._places[:, None] % len(self.treatments)).astype(np.int32)

    def label(self, code: int) -> str:
        return self.describe(self.decode(np.array([code]))[:, 0])

    def describe(self, action: Array) -> str:
        """One episode's action."""
        plan = zip(action.astype(int), self.sites, strict=True)
        return " + ".join(f"{self.treatments[t]} {site}" for t, site in plan if t) or self.treatments[0]


ActionSpace = NamedActions | SiteActions


def describe_state(variables: Sequence[Variable], values: Array) -> str:
    """One state's values, for a message."""
    shown = (v.categories[int(x)] if v.categories else plain_number(x) for v, x in zip(variables, values, strict=True))
    return ", ".join(f"{variable.name} = {x}" for variable, x in zip(variables, shown, strict=True))


def action_labels(space: ActionSpace, codes: Array) -> Array:
    distinct, where = np.unique(codes, return_inverse=True)
    return np.array([space.label(int(code)) for code in distinct], dtype=object)[where]


def as_labels(values: Iterable[Any]) -> tuple[str, ...]:
    """Values as names, in which 3.0 is 3."""
    return tuple(str(int(v)) if isinstance(v, float) and v.is_integer() and abs(v) < 1e15 else str(v) for v in values)


def exact_number(value: float) -> str:
    """The shortest text that reads back as this very number."""
    return f"{value:z,.0f}" if float(value).is_integer() and abs(value) < 1e15 else f"{float(value):,}"


def round_number(value: float, scale: float) -> float:
    """To four significant digits of the value, or of the scale where that is finer."""
    size = min(abs(value), scale)
    return round(value, 3 - math.floor(math.log10(size))) if size > 0 else value


def plain_number(value: float) -> str:
    """A number to four significant digits, or whole with separators from 1,000."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
