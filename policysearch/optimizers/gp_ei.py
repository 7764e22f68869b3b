"""Bayesian optimization: scikit-optimize's Gaussian process and Expected Improvement."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import FINALISTS, BlackBox, Sampler
from policysearch.optimizers.search_space import SearchSpace

REFIT_EVERY = 8  # tells between fits of the kernel's hyperparameters, which are most of the cost
PICTURED = (0, 3, 12)  # tells after the initial design, at which a `Belief` is noted
NOISE_BOUNDS = (1e-4, 1)  # of the variance of an observation, once they are normalised
REFINEMENTS = ((150, 0.06), (20, 0.02), (10, 0))  # the candidates kept in each round, and the next round's radius


@dataclass
class GPEI(BlackBox):
    """Fits a Gaussian process to the returns so far, and evaluates the θ with the most Expected Improvement.

    The process models a loss f, the `log_shortfall` of the returns. EI(θ) = E[max(f* - f(θ), 0)], where f* is the
    lowest posterior mean at a point that has been evaluated.

    Args:
        evaluations: the candidates in all.
        initial_points: the most of them that come from a Latin hypercube, before the process is used.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.GPEI(evaluations=10), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "gp_ei"
    max_parameters = 100
    evaluations: int = 200
    initial_points: int = 60

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("optimizer.evaluations", self.evaluations, high=2000)
        self.initial_points = check_count("optimizer.initial_points", self.initial_points, 2, 2000)

    def sampler(self, space: SearchSpace) -> Sampler:
        initial_points = min(self.initial_points, self.evaluations // 2, 6 * space.dimensions**2)
        return _GPSampler(space, initial_points)


class Belief(NamedTuple):
    """The posterior of a search over one parameter, in the parameter's and the value's own units.

    Attributes:
        points, values: the evaluations so far.
        mean, low, high: the posterior mean and its 95 % band, at each point of `grid`.
        improvement: the Expected Improvement there, on the scale of `log_shortfall`.
    """

    parameter: str
    points: Array
    values: Array
    grid: Array
    mean: Array
    low: Array
    high: Array
    improvement: Array


def log_shortfall(values: Array) -> Array:
    """log(1 + (best value - value) / unit), which the GP models and minimises.

    A bad policy can be ten times worse than a good one, and on a plain scale that would hide the differences among
    the good.
    """
    return np.log1p((values.max() - values) / _shortfall_unit(values))


def _value_of(loss: Array, values: Array) -> Array:
    """The inverse of `log_shortfall`, on the scale that `values` set."""
    return values.max() - _shortfall_unit(values) * np.expm1(loss)


def _shortfall_unit(values: Array) -> float:
    """The lower quartile of the shortfalls from the best value."""
    best = values.max()
    shortfalls = best - values[values < best]
    if not len(shortfalls):
        return 1.0
    near, far = np.quantile(shortfalls, [0.25, 0.9])
    return max(near, 0.003 * far)  # the floor keeps near-ties from being magnified


class _GPSampler(Sampler):
    def __init__(self, space: SearchSpace, initial_points: int) -> None:
        from skopt.learning.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

        super().__init__(space)
        self.design = space.initial_design(initial_points)
        length_scales = np.full(space.dimensions, 0.3 * np.sqrt(space.dimensions))
        correlation = Matern(length_scales, length_scale_bounds=(0.05, 5), nu=2.5)
        amplitude = ConstantKernel(1, constant_value_bounds=(0.05, 20))
        self.kernel = amplitude * correlation + WhiteKernel(0.01, NOISE_BOUNDS)
        self.posterior_means = np.empty(0)  # at each of `points`, once the design has been evaluated

    def ask(self) -> list[Array]:
        if len(self.points) < len(self.design):
            return [self.design[len(self.points)]]
        return [self.space.first_untried(self._promising_points())]

    def tell(self, points: list[Array], values: list[float]) -> None:
        super().tell(points, values)
        since_design = len(self.points) - len(self.design)
        if since_design < 0:
            return
        self._fit(tune_kernel=since_design % REFIT_EVERY == 0)
        if self.space.dimensions == 1 and since_design in PICTURED:
            self.space.notes.append(self._belief())

    def best_points(self) -> list[Array]:
        if not len(self.posterior_means):
            return super().best_points()
        # The GP smooths over cliffs in J, and the observations are noisy, so the two count equally.
        losses = self.posterior_means + log_shortfall(np.array(self.values))
        ranking = np.argsort(losses, kind="stable")
        return [self.points[i] for i in ranking[:FINALISTS]]

    def _fit(self, tune_kernel: bool) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from skopt.learning import GaussianProcessRegressor
        from skopt.learning.gaussian_process.kernels import WhiteKernel

        optimizer = "fmin_l_bfgs_b" if tune_kernel else None
        self.model = GaussianProcessRegressor(self.kernel, normalize_y=True, noise="gaussian", optimizer=optimizer)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.model.fit(np.array(self.points), log_shortfall(np.array(self.values)))
        # skopt zeroes the noise in the fitted kernel, to predict the noiseless function.
        self.kernel = self.model.kernel_.k1 + WhiteKernel(self.model.noise_, NOISE_BOUNDS)
        self.posterior_means = self.model.predict(np.array(self.points))

    def _expected_improvement(self, points: Array) -> Array:
        """Over the best posterior mean, since the best observation is optimistic under noise."""
        from skopt.acquisition import gaussian_ei

        return gaussian_ei(points, self.model, y_opt=self.posterior_means.min(), xi=0.0)

    def _promising_points(self) -> Array:
        """Maximise EI by random search in ever smaller neighbourhoods. The last round's best point comes first."""
        incumbents = np.array(self.best_points())
        candidates = np.vstack([self._mutations(incumbents), self._neighbours(incumbents, radius=0.15)])
        rounds = []
        for kept, radius in REFINEMENTS:
            ranking = np.argsort(-self._expected_improvement(candidates), kind="stable")
            best = candidates[ranking[:kept]]
            rounds.append(best)
            centres = best[:5]
            candidates = np.vstack([centres, self._neighbours(centres, radius)])
        return np.vstack(rounds[::-1])

    def _mutations(self, points: Array, count: int = 600) -> Array:
        """Copies of these points with a few, some or all of their coordinates drawn anew."""
        parents = points[self.generator.integers(len(points), size=count)]
        uniforms = self.generator.random(parents.shape)
        mutation_rates = self.generator.uniform(0.1, 1, (count, 1))
        new_coordinates = self.generator.random(parents.shape)
        return np.where(uniforms < mutation_rates, new_coordinates, parents)

    def _neighbours(self, points: Array, radius: float, count: int = 400) -> Array:
        """Copies of these points with normal noise, whose standard deviation is `radius`."""
        centres = points[self.generator.integers(len(points), size=count)]
        noise = radius * self.generator.standard_normal(centres.shape)
        return (centres + noise).clip(0, 1)

    def _belief(self) -> Belief:
        space = self.space
        searched = int(space.free.argmax())
        values = np.array(self.values)
        grid = np.linspace(0, 1, 300)[:, None]
        loss, deviation = self.model.predict(grid, return_std=True)
        return Belief(
            parameter=space.policy.parameters[searched].name,
            points=np.array([space.theta_at(point)[searched] for point in self.points]),
            values=values,
            grid=np.array([space.theta_at(point)[searched] for point in grid]),
            mean=_value_of(loss, values),
            low=_value_of(loss + 1.96 * deviation, values),
            high=_value_of(loss - 1.96 * deviation, values),
            improvement=self._expected_improvement(grid),
        )
