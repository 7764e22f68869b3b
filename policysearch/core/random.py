"""Random numbers that are a function of seed, episode, step and draw.

Two policies therefore get the same numbers in the same episode (common random numbers), and no result depends on how
episodes are batched. The generator is a hash in 32-bit arithmetic, so loops over episodes vectorise.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from policysearch.numerics.compute import Array, kernel


class Stream(IntEnum):
    """The uses of one seed. Each has random numbers of its own."""

    TRAINING = 0
    EXPLORATION = 1
    OPTIMIZER = 2
    MONITORING = 3
    SCORING = 4
    MODEL = 5  # for a model whose transitions are sampled
    RESAMPLING = 6
    PILOT = 7  # for finding out where episodes go


@dataclass
class Draws:
    """The random numbers of a batch of episodes in one step. Each call hands out new ones.

    A number is a hash of its episode's keys and of the counter.

    Attributes:
        keys: (2, episodes) uint32, from the seed, the stream and each episode's number.
        counter: the step in its high bits, and in its low 32 the draws that the step has used.

    Episode 2 gets the same numbers in whichever batch it is:

    >>> batch = Draws.for_episodes(0, Stream.TRAINING, range(3)).at(step=5).uniform(4)
    >>> alone = Draws.for_episodes(0, Stream.TRAINING, range(2, 3)).at(step=5).uniform(4)
    >>> batch.shape
    (4, 3)
    >>> np.array_equal(batch[:, 2], alone[:, 0])
    True
    """

    keys: Array
    counter: int = 0

    @classmethod
    def for_episodes(cls, seed: int, stream: Stream, episodes: Array | range) -> "Draws":
        """The draws that start these episodes."""
        root = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)[0]
        if isinstance(episodes, range):
            episodes = np.arange(episodes.start, episodes.stop)
        return cls(_episode_keys(root, episodes))

    def __len__(self) -> int:
        return self.keys.shape[1]

    def at(self, step: int) -> "Draws":
        """The same episodes' draws in this step, from the first one."""
        return Draws(self.keys, (step + 1) << 32)

    def select(self, episodes: Array | slice) -> "Draws":
        """The draws of the episodes at these positions in the batch, from the next one."""
        return Draws(np.ascontiguousarray(self.keys[:, episodes]), self.counter)

    def reserve(self, count: int) -> int:
        """Set `count` draws aside for a kernel that calls `random_bits`, and return the first's counter."""
        first = self.counter
        self.counter += count
        return first

    def uniform(self, count: int = 1) -> Array:
        """Numbers in (0, 1), of shape (count, episodes)."""
        return _uniform(self.keys, self.reserve(count), count)

    def seed(self) -> int:
        """A number for this batch and step, to seed other generators with. It uses up no draw."""
        low, high = self.keys[:, 0].tolist()
        return self.counter << 64 | high << 32 | low

    def generator(self) -> np.random.Generator:
        """A generator for the whole batch, with all of NumPy's distributions.

        It repeats for the same batch. But an episode's numbers then depend on the others', so two policies have fewer
        in common than with `uniform`.
        """
        return np.random.default_rng([*self.keys[:, 0].tolist(), self.reserve(1)])


@kernel
def scramble(value: int | np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood 2014)."""
    z = (np.uint64(value) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def random_bits(low_key: np.uint32, high_key: np.uint32, salt: np.uint64) -> np.uint32:
    """32 random bits from an episode's two keys and `scramble(counter)`."""
    x = np.uint32(low_key + np.uint32(salt))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(16))) * np.uint32(0x21F0AAAD))
    x = np.uint32(x + np.uint32(high_key ^ np.uint32(salt >> np.uint64(32))))
    x = np.uint32(np.uint32(x ^ (x >> np.uint32(15))) * np.uint32(0x735A2D97))
    return np.uint32(x ^ (x >> np.uint32(15)))


@kernel
def random_unit(low_key: np.uint32, high_key: np.uint32, salt: np.uint64) -> np.float32:
    """A single-precision number in [0, 1)."""
    return np.float32(np.int32(random_bits(low_key, high_key, salt) >> np.uint32(8))) * np.float32(2.0**-24)


@kernel
def _episode_keys(root: np.uint64, episodes: Array) -> Array:
    keys = np.empty((2, len(episodes)), np.uint32)
    for e in range(len(episodes)):
        key = scramble(root + np.uint64(episodes[e]))
        keys[0, e] = np.uint32(key)
        keys[1, e] = np.uint32(key >> np.uint64(32))
    return keys


@kernel
def _uniform(keys: Array, counter: int, count: int) -> Array:
    out = np.empty((count, keys.shape[1]))
    for i in range(count):
        salt = scramble(counter + i)
        for e in range(keys.shape[1]):
            out[i, e] = (random_bits(keys[0, e], keys[1, e], salt) + 0.5) * 2.0**-32
    return out
