"""Random generators that start afresh for every call of the user's code, so that its luck depends on no other call."""

import ctypes
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

from policysearch.core.random import Draws
from policysearch.numerics.compute import Array, kernel
from policysearch.usercode.loading import entropy_from_random, user_code_lock


class RestartableGenerator:
    """A NumPy generator whose 128 bits of state are written in place. Its `state` setter takes ten times as long.

    Attributes:
        words: (2,) uint64, the state itself.
        spare: (1,) int32, which says that half of a word is waiting to be used. A restart sets it to 0.

    >>> one = RestartableGenerator()
    >>> (seed,) = as_bytes(one.seeds(ps.Draws.for_episodes(0, 0, range(1))))
    >>> one.restart(seed)
    >>> first = one.rng.random()
    >>> one.restart(seed)
    >>> one.rng.random() == first
    True
    """

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        bits = self.rng.bit_generator
        header = bits.ctypes.state_address  # of a pointer to the state, which the flag follows
        address = ctypes.c_size_t.from_address(header).value
        assert id(bits) < address < id(bits) + sys.getsizeof(bits), "NumPy has changed the layout of PCG64"
        self.words = np.ctypeslib.as_array((ctypes.c_uint64 * 2).from_address(address))
        self.spare = np.ctypeslib.as_array((ctypes.c_int32 * 1).from_address(header + ctypes.sizeof(ctypes.c_size_t)))
        self._high_word = self.words.tolist().index(bits.state["state"]["state"] >> 64)  # which differs on Windows
        self.state_view = self.words.data.cast("B")
        self.spare_view = self.spare.data.cast("B").cast("i")

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()

    def seeds(self, draws: Draws) -> Array:
        """(episodes, 2): a value of `words` for each episode."""
        return _as_words(draws.uniform(4), self._high_word)

    def restart(self, seed: bytes) -> None:
        self.state_view[:] = seed
        self.spare_view[0] = 0


def as_bytes(seeds: Array) -> list[bytes]:
    return seeds.view("V16").ravel().tolist()


@kernel
def _as_words(uniforms: Array, high_word: int) -> Array:
    words = np.empty((uniforms.shape[1], 2), np.uint64)
    for e in range(len(words)):
        for half in range(2):
            upper = np.uint64(uniforms[2 * half, e] * 2.0**32)
            lower = np.uint64(uniforms[2 * half + 1, e] * 2.0**32)
            words[e, half ^ high_word] = upper << np.uint64(32) | lower
    return words


def reseed_generators_of(owner: object, seed: int) -> None:
    """Start each NumPy generator among an object's attributes on a stream of its own."""
    generators = [value for value in vars(owner).values() if isinstance(value, np.random.Generator)]
    for stream, generator in enumerate(generators):
        bits = generator.bit_generator
        bits.state = type(bits)([seed, stream + 1]).state


@dataclass
class GlobalGenerators:
    """The global `np.random` and `random`, for code that draws from them. Seeding takes time, so it is done on need.

    Attributes:
        numpy, python: whether the code is known to draw from each.
    """

    numpy: bool = False
    python: bool = False

    def __post_init__(self) -> None:
        self._stand_in = RestartableGenerator()

    def seeds(self, draws: Draws) -> Array:
        return self._stand_in.seeds(draws)

    def restart(self, seed: bytes) -> None:
        """Seed those that the code draws from. Call it within `borrowed`."""
        if self.numpy:
            self._stand_in.restart(seed[::-1])  # a stream apart from that of the same seed's `rng`
            set_bit_generator(self._stand_in.rng.bit_generator)  # which also drops a normal number kept for later
        if self.python:
            random.seed(int.from_bytes(seed))

    @contextmanager
    def borrowed(self) -> Iterator[None]:
        """Run the user's code, one thread at a time. Note which generators it draws from, and then restore them."""
        with user_code_lock, entropy_from_random():
            usual = get_bit_generator()
            python_state = random.getstate()
            numpy_state = bytes(self._stand_in.state_view)
            set_bit_generator(self._stand_in.rng.bit_generator)
            try:
                yield
            finally:
                set_bit_generator(usual)
                self.numpy |= numpy_state != self._stand_in.state_view
                if random.getstate() != python_state:
                    self.python = True
                    random.setstate(python_state)
