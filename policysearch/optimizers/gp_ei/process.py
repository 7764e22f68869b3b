"""A Gaussian process for losses that are observed on several sets of episodes, which are called blocks.

The loss of the point x on block b is f(x) + c_b + g_b(x) + noise. Here f is what is minimised, c_b is the luck that all
of the block's candidates share, and g_b is how that luck favours some of them (Pearce, Poloczek and Branke 2022).

scikit-learn takes a second to import, so this module is imported only when a search needs it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import exprel
from sklearn.gaussian_process.kernels import Kernel
from skopt.acquisition import gaussian_ei
from skopt.learning import GaussianProcessRegressor

from policysearch.numerics.compute import Array

# The priors are normal, as (mean, standard deviation), in the units of `BlockKernel.theta`.
AMPLITUDE_PRIORS = ((0.0, 1.0), (-1.2, 1.0), (-2.3, 1.5), (-4.3, 1.5))  # of f, c, g and the noise
LENGTH_PRIOR = (-1.2, 1.0)  # for one parameter. Lengths grow as the square root of their number
BEND_PRIOR = (0.0, 1.2)
LIMIT = 6.0  # of every hyperparameter, on either side of 0
TUNING_STEPS = 12  # each tuning goes on from the last, so a few do


class BlockKernel(Kernel):
    """Its inputs have a column for each coordinate of the unit cube, and a last one for the block.

    f and g share a Matérn 5/2 correlation. Each axis is first bent by x -> (exp(bend x) - 1) / (exp(bend) - 1), since
    a parameter often matters most at one end of its range.

    Args:
        theta: the log amplitudes of f, c, g and the noise, then each axis's log length, and then its bend.
        categories: (axes,), how many an axis has that has no order, or else 0.
    """

    theta: Any = None  # one plain vector, in place of scikit-learn's named hyperparameters

    def __init__(self, theta: Array, categories: Array) -> None:
        self.theta = theta
        self.categories = categories

    @property
    def bounds(self) -> Array:
        return np.tile([-LIMIT, LIMIT], (len(self.theta), 1))

    @property
    def variances(self) -> Array:
        """Of f, c, g and the noise."""
        return np.exp(2 * self.theta[:4])

    @property
    def lengths(self) -> Array:
        return np.exp(self.theta[4 : 4 + len(self.categories)])

    def is_stationary(self) -> bool:
        return False

    def diag(self, X: Array) -> Array:
        return np.full(len(X), self.variances[:3].sum())

    def __call__(self, X: Array, Y: Array | None = None, eval_gradient: bool = False) -> Any:
        others = X if Y is None else Y
        signal, luck, favour, noise = self.variances
        same_block = X[:, -1:] == others[:, -1]
        distances = self._distances(X[:, :-1], others[:, :-1])
        correlation = _matern(distances)
        own_noise = noise * np.eye(len(X)) if Y is None else 0.0
        terms = [signal * correlation, luck * same_block, favour * same_block * correlation, own_noise]
        if not eval_gradient:
            return sum(terms)

        # The covariance falls at this rate with half the squared distance, to which each axis adds its gap squared.
        fall = (signal + favour * same_block) * 5 / 3 * (1 + distances) * np.exp(-distances)
        gradient = np.empty((len(self.theta), len(X), len(X)))
        gradient[:4] = 2 * np.array(terms)
        by_length, by_bend = np.split(gradient[4:], 2)
        places = self._bent(X[:, :-1])
        shifts = (self._bent(X[:, :-1], nudge=1e-6) - places) / 1e-6
        for axis, (place, shift) in enumerate(zip(places.T, shifts.T, strict=True)):
            gaps = place[:, None] - place
            if self.categories[axis]:
                by_length[axis] = fall * (gaps != 0) / self.lengths[axis] ** 2
                by_bend[axis] = 0
            else:
                pull = fall * gaps
                np.multiply(pull, gaps, out=by_length[axis])
                np.multiply(pull, shift - shift[:, None], out=by_bend[axis])
        return sum(terms), gradient.T

    def of_signal(self, points: Array, others: Array) -> Array:
        """The covariance of f between points, which have no column for the block."""
        return self.variances[0] * _matern(self._distances(points, others))

    def _bent(self, points: Array, nudge: float = 0.0) -> Array:
        """The points on the bent axes, in lengths."""
        bends = self.theta[4 + len(self.categories) :] + nudge
        return points * exprel(bends * points) / exprel(bends) / self.lengths

    def _distances(self, points: Array, others: Array) -> Array:
        """In lengths, times √5. Two categories are as far apart as the ends of an axis."""
        ordered = self.categories == 0
        squares = cdist(self._bent(points)[:, ordered], self._bent(others)[:, ordered], "sqeuclidean")
        for axis in np.flatnonzero(self.categories):
            squares += (points[:, axis, None] != others[:, axis]) / self.lengths[axis] ** 2
        return np.sqrt(5 * squares)


def _matern(distances: Array) -> Array:
    return (1 + distances + distances**2 / 3) * np.exp(-distances)


class Differences(NamedTuple):
    """The posterior of f(x) - f(incumbent) at some points. The luck of the blocks cancels out of it."""

    means: Array
    variances: Array

    def expected_improvement(self, boldness: float = 1.0) -> Array:
        """E[max(f(incumbent) - f(x), 0)], with the doubt multiplied by `boldness`."""
        scaled = Differences(self.means, boldness**2 * self.variances)
        return gaussian_ei(self.means[:, None], model=scaled, y_opt=0.0, xi=0.0)

    def predict(self, points: Array, return_std: bool) -> tuple[Array, Array]:
        """What scikit-optimize asks of a model."""
        return self.means, np.sqrt(self.variances.clip(min=0))


class Process:
    """The posterior of f, with the kernel's hyperparameters at their most probable values.

    Its prior mean is the worst loss so far. A hopeful one would spend a short search in the corners of the cube.
    """

    def __init__(self, categories: Array) -> None:
        axes = len(categories)
        length_prior = LENGTH_PRIOR[0] + np.log(axes) / 2, LENGTH_PRIOR[1]
        priors = [*AMPLITUDE_PRIORS, *[length_prior] * axes, *[BEND_PRIOR] * axes]
        self.prior_means, self.prior_deviations = np.array(priors).T
        self.kernel = BlockKernel(self.prior_means, categories)

    def fit(self, points: Array, blocks: Array, losses: Array, tune: bool) -> None:
        """Condition on these evaluations, and with `tune`, first improve the hyperparameters."""
        self.points = points
        self.worst = losses.max()
        self.spread = losses.std() or 1.0
        self.model = GaussianProcessRegressor(self.kernel, alpha=1e-8, optimizer=self._tune if tune else None)
        self.model.fit(np.column_stack([points, blocks]), (losses - self.worst) / self.spread)
        self.kernel = self.model.kernel_

    def _tune(self, unlikelihood: Callable[[Array], Any], theta: Array, bounds: Array) -> tuple[Array, float]:
        def negative_log_posterior(theta: Array) -> tuple[float, Array]:
            value, gradient = unlikelihood(theta)
            deviations = (theta - self.prior_means) / self.prior_deviations
            return value + deviations @ deviations / 2, gradient + deviations / self.prior_deviations

        options = {"maxiter": TUNING_STEPS}
        found = minimize(negative_log_posterior, theta, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        return found.x, found.fun

    def means(self, points: Array) -> Array:
        """Of f, in the units of the losses."""
        return self.worst + self.spread * self.kernel.of_signal(points, self.points) @ self.model.alpha_

    def on_block(self, points: Array, block: int) -> tuple[Array, Array]:
        """The mean and standard deviation of the losses that a block's episodes would give."""
        means, deviations = self.model.predict(np.column_stack([points, np.full(len(points), block)]), return_std=True)
        return self.worst + self.spread * means, self.spread * deviations

    def differences(self, points: Array, incumbent: Array) -> Differences:
        means, explained, to_incumbent = self._against(points, incumbent)
        prior_variances = 2 * (self.kernel.variances[0] - to_incumbent)
        return Differences(means, prior_variances - (explained**2).sum(axis=0))

    def joint_differences(self, points: Array, incumbent: Array) -> tuple[Array, Array]:
        """The means of f(x) - f(incumbent), and their covariance matrix."""
        means, explained, to_incumbent = self._against(points, incumbent)
        prior = self.kernel.of_signal(points, points) - to_incumbent - to_incumbent[:, None] + self.kernel.variances[0]
        return means, prior - explained.T @ explained

    def _against(self, points: Array, incumbent: Array) -> tuple[Array, Array, Array]:
        """The differences' means; V, where the evaluations take V'V off their covariance; and k(x, incumbent)."""
        covariances = self.kernel.of_signal(np.vstack([incumbent, points]), np.vstack([incumbent, self.points]))
        with_evaluations = covariances[1:, 1:] - covariances[0, 1:]
        explained = solve_triangular(self.model.L_, with_evaluations.T, lower=True, check_finite=False)
        return with_evaluations @ self.model.alpha_, explained, covariances[1:, 0]
