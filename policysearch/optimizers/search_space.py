"""A class of policies as the unit cube, which is how the black-box optimizers see it."""

import numpy as np

from policysearch.core.policy import ParametricPolicy, Policy
from policysearch.digest import digest
from policysearch.numerics.compute import Array
from policysearch.simulation.evaluator import Evaluator

SPARE_POINTS = 20  # random points to fall back on, where one would repeat a policy


class SearchSpace:
    """A point x of [0, 1]^d stands for the policy's `theta_at` it. Parameters whose bounds are equal are held fixed.

    Attributes:
        policy: the one that the search starts from.
        free: (parameters,), true for the d parameters that are searched.
        start: (d,), the point of `policy`.
        levels: (d,), into how many equal parts a discrete parameter cuts its axis, and 0 for a continuous one.
        categories: (d,), the same for the parameters whose values have no order.
        generator: the source of all of the search's own random choices.
        notes: the evaluator's, for what a sampler has to show besides its points.
    """

    def __init__(self, policy: ParametricPolicy, evaluator: Evaluator) -> None:
        self.policy = policy
        self.generator = evaluator.generator()
        self.notes = evaluator.notes
        low, high = policy.bounds
        self.free = low < high
        self.start = policy.point()[self.free].clip(0, 1)
        by_position = policy.discrete_parameters()
        discrete = [by_position.get(int(position)) for position in np.flatnonzero(self.free)]
        self.levels = np.array([values.high - values.low + 1 if values else 0 for values in discrete])
        self.categories = np.array([len(values.categories) if values else 0 for values in discrete])
        self._probe_states = evaluator.probe_states()
        self._tried: set[str] = set()  # digests of the actions that policies take in those states

    @property
    def dimensions(self) -> int:
        return len(self.start)

    def policy_at(self, point: Array) -> Policy:
        if np.array_equal(point, self.start):
            return self.policy
        return self.policy.with_theta(self.theta_at(point))

    def theta_at(self, point: Array) -> Array:
        whole_point = np.zeros(len(self.free))
        whole_point[self.free] = point
        return self.policy.theta_at(whole_point)

    def snapped(self, points: Array) -> Array:
        """With each discrete coordinate in the middle of its part, so that equal policies are equal points."""
        levels = np.maximum(self.levels, 1)
        parts = np.minimum(np.floor(points * levels), levels - 1)
        return np.where(self.levels > 0, (parts + 0.5) / levels, points)

    def first_untried(self, points: Array) -> int:
        """The position of the first of `points` whose policy acts unlike any that this has picked, or else 0.

        Many θ give one policy, and on such a plateau a search would otherwise spend steps to learn nothing.
        """
        for position, point in enumerate(points):
            behaviour = digest(self.policy_at(point).act(self._probe_states))
            if behaviour not in self._tried:
                self._tried.add(behaviour)
                return position
        return 0

    def initial_design(self, count: int) -> list[Array]:
        """The start, the centre if that is far from it, and a Latin hypercube. Random spares replace any repeats."""
        from scipy.stats.qmc import LatinHypercube

        centre = np.full(self.dimensions, 0.5)
        firsts = [self.start, centre][:count] if np.abs(self.start - centre).max() > 0.25 else [self.start]
        hypercube = LatinHypercube(self.dimensions, seed=self.generator).random(count - len(firsts))
        design = []
        for point in [*firsts, *hypercube]:
            spares = self.generator.random((SPARE_POINTS, self.dimensions))
            choices = self.snapped(np.vstack([point, spares]))
            design.append(choices[self.first_untried(choices)])
        return design
