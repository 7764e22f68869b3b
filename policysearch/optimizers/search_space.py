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

    def first_untried(self, points: Array) -> Array:
        """The first of `points` (count, d) whose policy acts unlike any that this has returned, or else the very first.

        Many θ give one policy, and on such a plateau a search would otherwise spend steps to learn nothing.
        """
        for point in points:
            behaviour = digest(self.policy_at(point).act(self._probe_states))
            if behaviour not in self._tried:
                self._tried.add(behaviour)
                return point
        return points[0]

    def initial_design(self, count: int) -> list[Array]:
        """The start and a Latin hypercube, with random spares for any points that repeat a policy."""
        from scipy.stats.qmc import LatinHypercube

        hypercube = LatinHypercube(self.dimensions, seed=self.generator).random(count - 1)
        design = []
        for point in [self.start, *hypercube]:
            spares = self.generator.random((SPARE_POINTS, self.dimensions))
            design.append(self.first_untried(np.vstack([point, spares])))
        return design
