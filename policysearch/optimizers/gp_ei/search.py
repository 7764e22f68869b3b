"""The optimizer: which candidates to try, and on which episodes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policysearch.core.costly import CostlyProblem
from policysearch.core.problem import Problem
from policysearch.errors import check_count
from policysearch.numerics.compute import Array
from policysearch.optimizers.blackbox import FINALISTS, BlackBox, Sampler
from policysearch.optimizers.gp_ei.losses import Losses
from policysearch.optimizers.search_space import SearchSpace

DESIGN_SHARE = 0.15  # of the evaluations, that come from a Latin hypercube
FIRST_BLOCK_SHARE = 0.45  # of them, that share their episodes while the search is still wide
BLOCK_SIZES = (10, 20)  # of later sets of candidates that share episodes, in a short search and a long one
TUNING_GROWTH = 1.12  # of the evaluations between tunings of the kernel, which are most of the cost
MOST_MODELLED = 300  # evaluations: the latest and the best
BOLDNESS = (2.5, 0.6)  # the factor on the doubt in Expected Improvement, at the start and at the end
OWN_WEIGHT = 0.1  # of a candidate's own loss in its rank, since the process smooths over cliffs
LONG_RACE_SHARE = 0.5  # of the budget, where episodes run until they end, so that their returns vary much
LEADERS = 5  # around which candidates are drawn
REFINEMENTS = ((40, 0.06), (20, 0.02), (10, 0))  # the candidates kept in each round, and the next round's radius
PICTURED = (0, 1, 3)  # batches after the design, at which a `Belief` is noted


@dataclass
class GPEI(BlackBox):
    """Fits a Gaussian process to the returns so far, and evaluates the θ with the most Expected Improvement.

    The first candidates all run on the same episodes. Later ones get new episodes now and then, so that the search does
    not fit the luck of a few, and the process pools what they all show.

    Args:
        evaluations: the most candidates in all.
        initial_points: the most of them that come from a Latin hypercube, before the process is used.
        batch: the candidates that are run at once. By default 2, or 4 where there are over 100 in all.

    Restoring a site earns 1 a year from the next year on, which is worth 0.9 / (1 - 0.9):

    >>> transitions = {"wait": [[1, 0], [0, 1]], "restore": [[0, 1], [0, 1]]}
    >>> problem = ps.from_arrays(transitions, rewards=[0, 1], discount=0.9, start=0)
    >>> result = ps.search(problem, optimizer=ps.GPEI(evaluations=10), max_steps=20_000)
    >>> round(result.value, 3)
    9.0
    """

    name = "gp_ei"
    max_parameters = 100
    renews_episodes = True
    evaluations: int = 200
    initial_points: int = 60
    batch: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("optimizer.evaluations", self.evaluations, high=2000)
        self.initial_points = check_count("optimizer.initial_points", self.initial_points, 2, 2000)
        if self.batch is not None:
            self.batch = check_count("optimizer.batch", self.batch, 1, 64)

    def race_share(self, problem: Problem) -> float:
        """A race among a few runs would say less than the process does."""
        if isinstance(problem, CostlyProblem):
            return 0.0
        return LONG_RACE_SHARE if problem.objective.until_absorption else super().race_share(problem)

    def sampler(self, space: SearchSpace, evaluations: int) -> Sampler:
        wanted = max(DESIGN_SHARE * evaluations, min(space.dimensions + 1, evaluations / 3))
        initial_points = int(min(wanted, self.initial_points, 6 * space.dimensions**2))
        batch = self.batch or (4 if evaluations > 100 else 2)
        whole_batches = batch * max(1, round(initial_points / batch))
        return _GPSampler(space, evaluations, min(whole_batches, evaluations), batch)


class Belief(NamedTuple):
    """The posterior of a search over one parameter, in the parameter's and the value's own units.

    Attributes:
        points, values: the evaluations so far.
        mean, low, high: the posterior mean and its 95 % band, at each point of `grid`.
        improvement: the Expected Improvement there, on the scale of the losses.
    """

    parameter: str
    points: Array
    values: Array
    grid: Array
    mean: Array
    low: Array
    high: Array
    improvement: Array


class _GPSampler(Sampler):
    """A first design, and then batches of the candidates that the process finds most promising.

    Attributes:
        blocks: for each of `points`, the number of the set of episodes that it ran on.
        ranking: positions in `points`, the best first, once the design has been evaluated.
    """

    def __init__(self, space: SearchSpace, evaluations: int, initial_points: int, batch: int) -> None:
        from policysearch.optimizers.gp_ei.process import Process

        super().__init__(space)
        self.evaluations = evaluations
        self.batch = batch
        self.design = space.initial_design(initial_points)
        self.process = Process(space.categories)
        self.blocks: list[int] = []
        self.block = 0
        self.ranking = np.empty(0, int)
        self._tuned_at = 0  # evaluations

    def ask(self) -> list[Array]:
        done = len(self.points)
        if done < len(self.design):
            return self.design[done : done + self.batch]
        return self._promising_batch(min(self.batch, self.evaluations - done))

    def tell(self, points: list[Array], values: list[float]) -> None:
        super().tell(points, values)
        self.blocks += [self.block] * len(points)
        done = len(self.points)
        if done < len(self.design):
            return
        losses = self._fit()
        if self.space.dimensions == 1 and (done - len(self.design)) / self.batch in PICTURED:
            self.space.notes.append(self._belief(losses))
        block_size = np.clip(self.evaluations / 8, *BLOCK_SIZES)
        if done >= FIRST_BLOCK_SHARE * self.evaluations and self.blocks.count(self.block) >= block_size:
            self.block += 1

    def wants_new_episodes(self) -> bool:
        return self.block != self.blocks[-1]

    def best_points(self) -> list[Array]:
        """The best by the process's ranking, and then the first two that were tried: the start and the next."""
        if not len(self.ranking):
            return super().best_points()
        leaders = self.ranking[: FINALISTS - 2].tolist()
        first_tried = range(min(2, len(self.points)))
        return [self.points[i] for i in dict.fromkeys([*leaders, *first_tried])]

    def _fit(self) -> Losses:
        points = np.array(self.points)
        blocks = np.array(self.blocks)
        losses = Losses(np.array(self.values), blocks)
        latest = np.arange(len(points))[-MOST_MODELLED:]
        modelled = np.union1d(latest, self.ranking[:FINALISTS])
        is_due = len(points) >= min(TUNING_GROWTH * self._tuned_at, self.evaluations)
        if is_due:
            self._tuned_at = len(points)
        self.process.fit(points[modelled], blocks[modelled], losses.values[modelled], tune=is_due)
        merits = self.process.means(points[modelled]) + OWN_WEIGHT * losses.values[modelled]
        self.ranking = modelled[np.argsort(merits, kind="stable")]
        return losses

    # Choosing candidates

    def _promising_batch(self, count: int) -> list[Array]:
        """Each has the most Expected Improvement, given that the losses of those before it will be known."""
        from policysearch.optimizers.gp_ei.process import Differences

        progress = len(self.points) / self.evaluations
        boldness = BOLDNESS[0] ** (1 - progress) * BOLDNESS[1] ** progress
        incumbent = self._incumbent()
        shortlist = self._shortlist(incumbent, boldness)
        means, covariance = self.process.joint_differences(shortlist, incumbent)
        batch = []
        for _ in range(count):
            improvements = Differences(means, covariance.diagonal()).expected_improvement(boldness)
            ranking = np.argsort(-improvements, kind="stable")
            chosen = ranking[self.space.first_untried(shortlist[ranking])]
            batch.append(shortlist[chosen])
            with_chosen = covariance[chosen]
            covariance = covariance - np.outer(with_chosen, with_chosen) / (abs(with_chosen[chosen]) + 1e-9)
        return batch

    def _incumbent(self) -> Array:
        """The point of the least posterior mean, near the best candidate."""
        incumbent = self.best_points()[0]
        for radius in (0.06, 0.02, 0.007):
            nearby = np.vstack([incumbent, self._neighbours(incumbent[None], radius, count=60)])
            incumbent = nearby[self.process.means(nearby).argmin()]
        return incumbent

    def _shortlist(self, incumbent: Array, boldness: float) -> Array:
        """Maximise Expected Improvement by random search in ever smaller neighbourhoods. Each round's best are kept."""
        leaders = np.array(self.best_points()[:LEADERS])
        radii = np.exp(self.generator.uniform(np.log(0.02), np.log(0.25), (200, 1)))
        candidates = np.vstack([self._neighbours(leaders, radii, count=200), self._mutations(leaders, count=200)])
        rounds = []
        for kept, radius in REFINEMENTS:
            improvements = self.process.differences(candidates, incumbent).expected_improvement(boldness)
            best = candidates[np.argsort(-improvements, kind="stable")[: kept + self.batch]]
            rounds.append(best)
            candidates = np.vstack([best[:5], self._neighbours(best[:8], radius, count=80)])
        return np.unique(np.vstack(rounds), axis=0)

    def _mutations(self, points: Array, count: int) -> Array:
        """Copies of these points with a few, some or all of their coordinates drawn anew."""
        parents = points[self.generator.integers(len(points), size=count)]
        mutation_rates = self.generator.uniform(0.1, 1, (count, 1))
        is_mutated = self.generator.random(parents.shape) < mutation_rates
        return self.space.snapped(np.where(is_mutated, self.generator.random(parents.shape), parents))

    def _neighbours(self, points: Array, radius: float | Array, count: int) -> Array:
        """Copies of these points with normal noise of about this size, and more along the axes that matter less."""
        lengths = self.process.kernel.lengths
        widths = np.clip(lengths / np.exp(np.log(lengths).mean()), 0.3, 3)
        centres = points[self.generator.integers(len(points), size=count)]
        noise = radius * widths * self.generator.standard_normal(centres.shape)
        return self.space.snapped((centres + noise).clip(0, 1))

    def _belief(self, losses: Losses) -> Belief:
        space = self.space
        searched = int(space.free.argmax())
        grid = np.linspace(0, 1, 300)[:, None]
        snapped = space.snapped(grid)
        loss, deviation = self.process.on_block(snapped, self.block)
        return Belief(
            parameter=space.policy.parameters[searched].name,
            points=np.array([space.theta_at(point)[searched] for point in self.points]),
            values=losses.as_returns(losses.values, self.block),
            grid=np.array([space.theta_at(point)[searched] for point in grid]),
            mean=losses.as_returns(loss, self.block),
            low=losses.as_returns(loss + 1.96 * deviation, self.block),
            high=losses.as_returns(loss - 1.96 * deviation, self.block),
            improvement=self.process.differences(snapped, self.best_points()[0]).expected_improvement(),
        )
