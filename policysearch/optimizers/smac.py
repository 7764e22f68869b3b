"""SMAC: Bayesian optimization with a random forest."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import BlackBox, Sampler
from policysearch.optimizers.search_space import SearchSpace


@dataclass
class SMAC(BlackBox):
    """Fits a random forest to the returns so far, and evaluates the θ with the most Expected Improvement under it.

    Args:
        evaluations: the candidates in all.
        initial_points: the most of them that come from a Latin hypercube, before the forest is used.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.SMAC(evaluations=10), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "smac"
    max_parameters = 100
    evaluations: int = 200
    initial_points: int = 24

    def __post_init__(self) -> None:
        super().__post_init__()
        self.initial_points = check_count("optimizer.initial_points", self.initial_points, 2, 2000)

    def sampler(self, space: SearchSpace, evaluations: int) -> Sampler:
        return _ForestSampler(space, self)


class _ForestSampler(Sampler):
    def __init__(self, space: SearchSpace, settings: SMAC) -> None:
        super().__init__(space)
        seed = int(self.generator.integers(2**31))
        design = space.initial_design(min(settings.initial_points, settings.evaluations // 2))
        self.names = [f"x{i:03d}" for i in range(space.dimensions)]
        self.facade = _facade(self.names, design, settings.evaluations, seed)

    def ask(self) -> list[Array]:
        self.trial = self.facade.ask()
        return [np.array([self.trial.config[name] for name in self.names])]

    def tell(self, points: list[Array], values: list[float]) -> None:
        from smac.runhistory import TrialValue

        super().tell(points, values)
        self.facade.tell(self.trial, TrialValue(cost=-values[0]), save=False)


def _facade(names: list[str], design: list[Array], evaluations: int, seed: int) -> Any:
    """SMAC's ask/tell interface, on the unit cube with these axes. It asks for the points of `design` first."""
    from ConfigSpace import Configuration, ConfigurationSpace, Float
    from smac import HyperparameterOptimizationFacade as Facade
    from smac import Scenario

    logging.getLogger("smac").setLevel(logging.ERROR)
    cube = ConfigurationSpace(seed=seed)
    cube.add([Float(name, (0.0, 1.0)) for name in names])
    maximizer = _acquisition_maximizer(cube, seed)
    first_configs = [Configuration(cube, dict(zip(names, point.tolist(), strict=True))) for point in design]
    with tempfile.TemporaryDirectory() as scratch:  # SMAC insists on saving its settings
        scenario = Scenario(cube, output_directory=Path(scratch), deterministic=True, n_trials=evaluations, seed=seed)
        return Facade(
            scenario,
            target_function=None,
            initial_design=Facade.get_initial_design(scenario, n_configs=0, additional_configs=first_configs),
            acquisition_maximizer=maximizer,
            config_selector=_config_selector(scenario),
            model=_random_forest(cube, seed),
            logging_level=False,
            overwrite=True,
        )


def _acquisition_maximizer(cube: Any, seed: int) -> Any:
    from smac.acquisition.maximizer import LocalAndSortedRandomSearch, LocalSearch

    class RepeatableSearch(LocalSearch):
        """SMAC passes its starting points through a set, whose order changes with PYTHONHASHSEED."""

        def _get_init_points_from_previous_configs(self, *args: Any, **kwargs: Any) -> list[Any]:
            points = super()._get_init_points_from_previous_configs(*args, **kwargs)
            return sorted(points, key=lambda point: point.get_array().tolist())

    maximizer = LocalAndSortedRandomSearch(cube, challengers=500, local_search_iterations=3, seed=seed)
    maximizer._local_search = RepeatableSearch(cube, max_steps=6, n_steps_plateau_walk=3, seed=seed)
    return maximizer


def _config_selector(scenario: Any) -> Any:
    from smac.main.config_selector import ConfigSelector

    class BatchedSelector(ConfigSelector):
        """SMAC asks the forest about the known points one at a time, which takes most of a search."""

        def _get_x_best(self, X: Array) -> tuple[Array, float]:
            costs = self._model.predict_marginalized(X)[0].ravel()
            return X[costs.argmin()], costs.min()

    return BatchedSelector(scenario, retrain_after=6)


def _random_forest(cube: Any, seed: int) -> Any:
    """The facade's own forest, without its thread pool, which sleeps in every call."""
    from smac.model.random_forest import RandomForest

    return RandomForest(
        cube, log_y=True, ratio_features=1.0, min_samples_split=2, min_samples_leaf=1, seed=seed, n_jobs=1
    )
