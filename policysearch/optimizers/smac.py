"""SMAC: Bayesian optimization with a random forest."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import BlackBox, Sampler, SearchSpace


@dataclass
class SMAC(BlackBox):
    name = "smac"
    max_parameters = 100
    evaluations: int = 200
    initial_points: int = 24

    def __post_init__(self) -> None:
        super().__post_init__()
        self.initial_points = check_count("optimizer.initial_points", self.initial_points, 2, 2000)

    def sampler(self, landscape: SearchSpace) -> Sampler:
        return _Forest(landscape, self)


class _Forest(Sampler):
    def __init__(self, landscape: SearchSpace, settings: SMAC) -> None:
        from ConfigSpace import Configuration, ConfigurationSpace, Float
        from smac import HyperparameterOptimizationFacade as Facade
        from smac import Scenario
        from smac.acquisition.maximizer import LocalAndSortedRandomSearch, LocalSearch
        from smac.main.config_selector import ConfigSelector
        from smac.model.random_forest import RandomForest

        class RepeatableSearch(LocalSearch):
            """SMAC passes its starting points through a set, whose order changes with PYTHONHASHSEED."""

            def _get_init_points_from_previous_configs(self, *args: Any, **kwargs: Any) -> list[Any]:
                points = super()._get_init_points_from_previous_configs(*args, **kwargs)
                return sorted(points, key=lambda point: point.get_array().tolist())

        class BatchedSelector(ConfigSelector):
            """SMAC asks the forest about the known points one at a time, which takes most of a search."""

            def _get_x_best(self, X: Array) -> tuple[Array, float]:
                costs = self._model.predict_marginalized(X)[0].ravel()
                return X[costs.argmin()], costs.min()

        super().__init__(landscape)
        start, generator = landscape.start, landscape.generator
        logging.getLogger("smac").setLevel(logging.ERROR)
        seed = int(generator.integers(2**31))
        self.names = [f"x{i:03d}" for i in range(len(start))]
        space = ConfigurationSpace(seed=seed)
        space.add([Float(name, (0.0, 1.0)) for name in self.names])
        maximizer = LocalAndSortedRandomSearch(space, challengers=500, local_search_iterations=3, seed=seed)
        maximizer._local_search = RepeatableSearch(space, max_steps=6, n_steps_plateau_walk=3, seed=seed)
        design = landscape.design(min(settings.initial_points, settings.evaluations // 2))
        first = [Configuration(space, dict(zip(self.names, point.tolist(), strict=True))) for point in design]
        with tempfile.TemporaryDirectory() as scratch:  # SMAC insists on saving its settings
            scenario = Scenario(
                space, output_directory=Path(scratch), deterministic=True, n_trials=settings.evaluations, seed=seed
            )
            self.facade = Facade(
                scenario,
                target_function=None,
                initial_design=Facade.get_initial_design(scenario, n_configs=0, additional_configs=first),
                acquisition_maximizer=maximizer,
                config_selector=BatchedSelector(scenario, retrain_after=6),
                model=RandomForest(  # the facade's own, but for its thread pool, which sleeps in every call
                    space, log_y=True, ratio_features=1.0, min_samples_split=2, min_samples_leaf=1, seed=seed, n_jobs=1
                ),
                logging_level=False,
                overwrite=True,
            )

    def ask(self) -> list[Array]:
        self.trial = self.facade.ask()
        return [np.array([self.trial.config[name] for name in self.names])]

    def tell(self, points: list[Array], values: list[float]) -> None:
        from smac.runhistory import TrialValue

        super().tell(points, values)
        self.facade.tell(self.trial, TrialValue(cost=-values[0]), save=False)
