"""The identity of a problem that is the user's own code: that code, its files, and what it does on a fixed trial."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.digest import digest
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.usercode.sources import Sources

MOST_OPTIONS = 256  # that are tried
DIGITS = 6  # of an outcome; processors may compute the last ones differently
START_EPISODES = 2


class OwnCode(Problem):
    """The trial catches what no file shows, such as a database, the environment or a global that was changed.

    Attributes:
        trial_episodes: from states all over the variables' ranges, shared out among the parts of the trial.
        trial_steps: of each episode.
    """

    sources: Sources
    trial_episodes = 64
    trial_steps = 1

    @property
    def fingerprint(self) -> str:
        """It is never cached, as the code and its data may have changed since. Two trials show whether they repeat."""
        trials = []
        for _ in range(2):
            with self.sources.watching():
                trials.append(digest(self._trial()))
        self.repeatable = trials[0] == trials[1]
        return digest(self._identify(), self.sources.definition(), self.repeatable and trials[0])

    def input_files(self) -> list[Path]:
        return self.sources.files()

    def trial_scores(self, episodes: int) -> Iterator[Array]:
        """The scores (options, episodes) by which each part of the trial chooses its actions: one option at a time."""
        count = len(self.actions.options)
        for option in np.linspace(0, count - 1, min(count, MOST_OPTIONS)).astype(int):
            scores = np.zeros((count, episodes), np.float32)
            scores[option] = 1
            yield scores

    def _trial(self) -> list[object]:
        """Every action, from the start and from states all over the variables' ranges."""
        parts = len(list(self.trial_scores(1)))
        typical = max(1, self.trial_episodes // parts)
        seen: list[object] = []
        for episodes, states_for in ((START_EPISODES, self.start), (typical, self.typical_states)):
            for seed, scores in enumerate(self.trial_scores(episodes), start=len(seen)):  # no seed is used twice
                draws = Draws.for_episodes(seed, Stream.MODEL, range(episodes))
                try:
                    seen += self._follow(scores, states_for(draws), draws)
                except PolicySearchError:  # if a run meets this fault, it will report it
                    seen.append("fault")
        return seen

    def _follow(self, scores: Array, states: Array, draws: Draws) -> list[object]:
        seen: list[object] = []
        for step in range(self.trial_steps):
            actions = self.menu(states).best(scores)
            outcome = self.step(states, actions, draws.at(step))
            states = outcome.states
            seen += [actions, outcome.done, _leading_digits(np.vstack([self.observe(states), outcome.rewards]))]
            if outcome.done is not None and outcome.done.any():
                break
        return seen


def _leading_digits(rows: Array) -> tuple[Array, Array]:
    """Each row's binary exponent, and its values to `DIGITS` digits of that scale."""
    _, exponents = np.frexp(1.001 * np.abs(rows).max(axis=1, keepdims=True))
    return exponents, np.rint(np.ldexp(rows, -exponents) * 10**DIGITS).astype(np.int64)
