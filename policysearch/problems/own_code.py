"""The identity of a problem that is the user's own code: that code, its files, and what it does on a fixed trial."""

from pathlib import Path

import numpy as np

from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.digest import digest
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import Array
from policysearch.usercode.sources import Sources

MOST_ACTIONS = 256
DIGITS = 6  # of an outcome; processors may compute the last ones differently


class OwnCode(Problem):
    """The trial catches what no file shows, such as a database, the environment or a global that was changed."""

    sources: Sources
    trial_episodes, trial_steps = 64, 1  # in all, over the actions

    @property
    def fingerprint(self) -> str:  # the code and its data may have changed since
        trials = []
        for _ in range(2):
            with self.sources.watching():
                trials.append(digest(self._trial()))
        self.repeatable = trials[0] == trials[1]
        return digest(self._identify(), self.sources.definition(), self.repeatable and trials[0])

    def input_files(self) -> list[Path]:
        return self.sources.files()

    def _trial(self) -> list[object]:
        """Every action, from the start and from states all over the variables' ranges."""
        count = len(self.actions.options)
        options = np.linspace(0, count - 1, min(count, MOST_ACTIONS)).astype(int)
        size = max(1, self.trial_episodes // len(options))
        seen: list[object] = []
        for option in options.tolist():
            for states_for, episodes in ((self.start, range(2)), (self.typical_states, range(2, 2 + size))):
                draws = Draws.for_episodes(option, Stream.MODEL, episodes)
                try:
                    seen += self._follow(option, states_for(draws), draws)
                except PolicySearchError:  # if a run meets this fault, it will report it
                    seen.append("fault")
        return seen

    def _follow(self, option: int, states: Array, draws: Draws) -> list[object]:
        scores = np.zeros((len(self.actions.options), len(draws)), np.float32)
        scores[option] = 1
        seen: list[object] = []
        for step in range(self.trial_steps):
            actions = self.menu(states).best(scores)
            states, rewards, done, _ = self.step(states, actions, draws.at(step))
            seen += [actions, done, *map(_leading_digits, (*self.observe(states), rewards))]
            if done is not None and done.any():
                break
        return seen


def _leading_digits(values: Array) -> tuple[int, Array]:
    exponent = int(np.frexp(1.001 * np.abs(values).max())[1])
    return exponent, np.rint(np.ldexp(values, -exponent) * 10**DIGITS).astype(np.int64)
