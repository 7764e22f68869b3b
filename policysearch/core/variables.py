"""The named quantities that a manager observes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from policysearch.core.text import plain_number
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array

ENDED = "(ended)"  # the category of the state that a known model gains where its episodes can end


@dataclass(frozen=True)
class Variable:
    """A quantity that policies may read.

    Attributes:
        low, high: its limits. Those of a continuous variable set the scale on which policies read it.
        categories: where there are any, its values are their positions 0, 1, ...
        site: the position of the site that it describes, if any.
        whole: whether a numeric variable counts things.
        aliases: other headings that it may have in a survey.

    >>> Variable("deer", 0, 40, whole=True).display(np.array([3.0]))
    array([3])
    >>> Variable.categorical("season", ("wet", "dry")).display(np.array([1]))
    array(['dry'], dtype=object)
    """

    name: str
    low: float
    high: float
    categories: tuple[str, ...] = ()
    site: int | None = None
    whole: bool = field(default=False, repr=False)
    aliases: tuple[str, ...] = field(default=(), repr=False, compare=False)

    @classmethod
    def categorical(cls, name: str, categories: tuple[str, ...], site: int | None = None) -> "Variable":
        return cls(name, 0, len(categories) - 1, categories, site)

    @property
    def discrete(self) -> bool:
        """Whether its values can be listed."""
        return self.whole or bool(self.categories)

    def display(self, values: Array) -> Array:
        """The values as the user writes them."""
        if self.categories:
            return np.array(self.categories, dtype=object)[values.astype(int)]
        fits_integers = max(abs(self.low), abs(self.high)) < 2**53
        return values.astype(int) if fits_integers and np.all(values == np.round(values)) else values


def describe_state(variables: Sequence[Variable], values: Array) -> str:
    """One state's values, for a message."""
    parts = []
    for variable, value in zip(variables, values, strict=True):
        shown = variable.categories[int(value)] if variable.categories else plain_number(value)
        parts.append(f"{variable.name} = {shown}")
    return ", ".join(parts)


class NoSuchStateError(PolicySearchError):
    """Some values are not a state of the model. `episode` is the first column of the batch that has such values.

    >>> NoSuchStateError(np.array([False, True]), lambda episode: f"row {episode} is impossible").episode
    1
    """

    def __init__(self, faulty: Array, message: Callable[[int], str]) -> None:
        self.episode = int(faulty.argmax())
        super().__init__(message(self.episode))


def check_range(variable: Variable, values: Array, below: float = 0, above: float = 0) -> None:
    """Refuse values that the variable cannot take. They may pass its limits by the margins `below` and `above`."""
    outside = (values < variable.low - below) | (values > variable.high + above)
    if variable.whole:
        outside |= values % 1 > 0
    if outside.any():
        limits = f"{'whole numbers' if variable.whole else 'values'} from {variable.low:g} to {variable.high:g}"
        raise NoSuchStateError(
            outside,
            lambda e: f"{variable.name} is {values[e]:g}, but the model has {limits}; correct it, or widen the model.",
        )
