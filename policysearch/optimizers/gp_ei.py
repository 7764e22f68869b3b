"""Bayesian optimization: scikit-optimize's Gaussian process and Expected Improvement."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import FINALISTS, BlackBox, Sampler, SearchSpace

REFIT_EVERY = 8  # tells between fits of the kernel's hyperparameters, which are most of the cost
PICTURED = (0, 3, 12)  # tells after the first design


@dataclass
class GPEI(BlackBox):
    name = "gp_ei"
    max_parameters = 100
    evaluations: int = 200
    initial_points: int = 60

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("optimizer.evaluations", self.evaluations, high=2000)
        self.initial_points = check_count("optimizer.initial_points", self.initial_points, 2, 2000)

    def sampler(self, landscape: SearchSpace) -> Sampler:
        return _Surrogate(landscape, min(self.initial_points, self.evaluations // 2, 6 * len(landscape.start) ** 2))


class Belief(NamedTuple):
    """What the GP holds about one parameter, in the parameter's and the value's own units."""

    parameter: str
    points: Array
    values: Array
    grid: Array
    mean: Array
    low: Array
    high: Array
    improvement: Array


def log_shortfall(values: Array) -> Array:
    """What the GP models: a bad policy can be ten times worse than a good one, and on a plain scale that
    would hide the differences among the good."""
    return np.log1p((values.max() - values) / _unit(values))


def _unit(values: Array) -> float:
    if not len(behind := values.max() - values[values < values.max()]):
        return 1.0
    near, far = np.quantile(behind, [0.25, 0.9])
    return max(near, 0.003 * far)  # the floor keeps near-ties from being magnified


class _Surrogate(Sampler):
    def __init__(self, landscape: SearchSpace, initial_points: int) -> None:
        from skopt.learning.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

        super().__init__(landscape)
        start, self.design = landscape.start, landscape.design(initial_points)
        shape = Matern(np.full(len(start), 0.3 * np.sqrt(len(start))), (0.05, 5), nu=2.5)
        self.kernel = ConstantKernel(1, (0.05, 20)) * shape + WhiteKernel(0.01, (1e-4, 1))
        self.fitted = np.empty(0)  # the posterior mean at each point

    def ask(self) -> list[Array]:
        from skopt.acquisition import gaussian_ei

        if len(self.points) < len(self.design):
            return [self.design[len(self.points)]]
        candidates = np.vstack([self._crossed(self.leaders()), self._near(self.leaders(), 0.15)])
        ranking = []
        for radius, kept in ((0.06, 150), (0.02, 20), (0, 10)):
            # Improvement is over the best posterior mean: the best observation is optimistic under noise.
            improvement = gaussian_ei(candidates, self.model, y_opt=self.fitted.min(), xi=0.0)
            ranking.append(candidates[np.argsort(-improvement, kind="stable")[:kept]])
            candidates = np.vstack([ranking[-1][:5], self._near(list(ranking[-1][:5]), radius)])
        return [self.landscape.first_untried(np.vstack(ranking[::-1]))]

    def _crossed(self, points: list[Array]) -> Array:
        """These points with a few, some or all of their coordinates drawn anew."""
        centres = np.array(points)[self.generator.integers(len(points), size=600)]
        redrawn = self.generator.random(centres.shape) < self.generator.uniform(0.1, 1, (600, 1))
        return np.where(redrawn, self.generator.random(centres.shape), centres)

    def _near(self, points: list[Array], radius: float) -> Array:
        centres = np.array(points)[self.generator.integers(len(points), size=400)]
        return (centres + radius * self.generator.standard_normal(centres.shape)).clip(0, 1)

    def tell(self, points: list[Array], values: list[float]) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from skopt.learning import GaussianProcessRegressor
        from skopt.learning.gaussian_process.kernels import WhiteKernel

        super().tell(points, values)
        if (modelled := len(self.points) - len(self.design)) < 0:
            return
        refit = "fmin_l_bfgs_b" if modelled % REFIT_EVERY == 0 else None
        self.model = GaussianProcessRegressor(self.kernel, normalize_y=True, noise="gaussian", optimizer=refit)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.model.fit(np.array(self.points), log_shortfall(np.array(self.values)))
        # skopt zeroes the noise in the fitted kernel, to predict the noiseless function.
        self.kernel = self.model.kernel_.k1 + WhiteKernel(self.model.noise_, (1e-4, 1))
        self.fitted = self.model.predict(np.array(self.points))
        if len(self.start) == 1 and modelled in PICTURED:
            self.landscape.notes.append(self._belief())

    def _belief(self) -> Belief:
        from skopt.acquisition import gaussian_ei

        grid, values, low, high = (
            np.linspace(0, 1, 300)[:, None],
            np.array(self.values),
            self.landscape.low,
            self.landscape.high,
        )
        mean, spread = self.model.predict(grid, return_std=True)
        band = (values.max() - _unit(values) * np.expm1(mean + z * spread) for z in (0, 1.96, -1.96))
        points, improvement = (
            low + np.ravel(self.points) * (high - low),
            gaussian_ei(grid, self.model, self.fitted.min(), 0.0),
        )
        name = self.landscape.policy.parameters[int(self.landscape.free.argmax())].name
        return Belief(
            name, points, values, low + grid[:, 0] * (high - low), next(band), next(band), next(band), improvement
        )

    def leaders(self) -> list[Array]:
        if not len(self.fitted):
            return super().leaders()
        # The GP smooths over cliffs in J, and the observations are noisy, so each has half of the say.
        blend = self.fitted + log_shortfall(np.array(self.values))
        return [self.points[i] for i in np.argsort(blend, kind="stable")[:FINALISTS]]
