"""A score for each site and treatment, from features that mean the same on a network of any size."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np

from policysearch.core.policy import Parameter, SharedAct, probe_states
from policysearch.core.problem import Problem, as_problem
from policysearch.core.sites import SiteProblem, require_sites
from policysearch.numerics.compute import Array, kernel
from policysearch.policies.preferences import WEIGHTS_NOTE, favours_and_avoids
from policysearch.policies.site_features import SelectedFeatures
from policysearch.policies.weighted import WeightedFeatures


class Priority(WeightedFeatures):
    """The score of treatment t at site i is Σ θ_k φ_k(i), over the weights k that count for t, where φ_k is the feature
    of weight k. Treatments are taken in order of score, while it is positive and the limits allow.

    Args:
        theta: weights by name. The others keep the problem's starting values.
        features: those to use; by default all.

    >>> policy = Priority(ps.Tamarisk(), theta={"clear_height": 0.5}, features=["height"])
    >>> policy.named_theta
    {'clear_base': 1.0, 'clear_height': 0.5, 'restore_base': 0.0, 'plant_base': -0.5}
    """

    kind = "priority"

    def __init__(
        self, problem: Problem, theta: Mapping[str, float] | None = None, features: Sequence[str] | None = None
    ) -> None:
        problem = require_sites(as_problem(problem), self.kind)
        self.selected = SelectedFeatures(problem, features)
        parameters: list[Parameter] = []
        terms = []
        for name, weight in self.selected.offered.weights.items():
            if weight.feature in self.selected.names:
                row = self.selected.names.index(weight.feature)
                terms += [(treatment - 1, row, len(parameters)) for treatment in weight.treatments]
                parameters.append(Parameter(name, weight.initial, weight.low, weight.high))
        super().__init__(problem, parameters, theta)
        self.terms = np.array(terms)
        self.n_scores = len(problem.treatments) - 1

    def features(self, states: Array) -> Array:
        return self.selected.compute(states)

    @classmethod
    def side_by_side(cls, policies: Sequence[Self]) -> SharedAct:
        """The features are worked out once for all."""
        first = policies[0]
        if any(policy.selected.names != first.selected.names for policy in policies):
            return super().side_by_side(policies)
        thetas = np.array([policy.theta for policy in policies], np.float32).T

        def act(states: Array, step: int, owners: Array) -> Array:
            own_thetas = thetas.take(owners, axis=1)
            scores = _scores_by_episode(first.features(states), first.terms, own_thetas, first.n_scores)
            return first.problem.menu(states).best(scores.reshape(-1, len(owners)))

        return act

    def describe(self) -> list[str]:
        """What each treatment favours and avoids."""
        problem = require_sites(self.problem, self.kind)
        states = probe_states(problem)
        used = set(np.unique(self.act(states)).tolist())
        site = problem.sites.headings[0]
        lines = [f"score each treatment of each {site}, and take the best while they score above 0 and limits allow"]
        groups = self._weighted_phrases(problem, states)
        for treatments, weights in groups.items():
            names = " or ".join(problem.treatments[treatment] for treatment in treatments if treatment in used)
            is_extra = any(set(treatments) < set(other) for other in groups)
            if names and (preferences := favours_and_avoids(weights)):
                lines += [f"{names}{', besides that' if is_extra else ''}:", *preferences]
        unused = [name for treatment, name in enumerate(problem.treatments) if treatment and treatment not in used]
        if unused:
            lines.append(f"{' or '.join(unused)}: seldom or never")
        return [*lines, WEIGHTS_NOTE]

    def _weighted_phrases(self, problem: SiteProblem, states: Array) -> dict[tuple[int, ...], dict[str, float]]:
        """The weight on each feature's words, by the treatments that share it.

        Only a feature that differs where those treatments are allowed can tip a choice, so others are left out.
        """
        offered = self.selected.offered
        features = self.features(states)
        is_allowed = np.isfinite(problem.menu(states).costs)
        groups: dict[tuple[int, ...], dict[str, float]] = {}
        for name, value in self.named_theta.items():
            weight = offered.weights[name]
            where_allowed = is_allowed[np.array(weight.treatments) - 1].any(axis=0)
            seen = features[self.selected.names.index(weight.feature)][where_allowed]
            group = groups.setdefault(weight.treatments, {})
            if len(seen) and np.ptp(seen) > 1e-6:
                spread = float(seen.std()) if offered.generic else 1.0  # a problem's own features share one scale
                group[offered.words.get(weight.feature, weight.feature)] = value * spread
        return groups

    def settings(self) -> dict[str, Any]:
        return {"features": list(self.selected.names), **super().settings()}


@kernel
def _scores_by_episode(features: Array, terms: Array, thetas: Array, n_scores: int) -> Array:
    """The scores (n_scores, sites, episodes), where `thetas` is (parameters, episodes)."""
    _, sites, episodes = features.shape
    scores = np.zeros((n_scores, sites, episodes), np.float32)
    for site in range(sites):
        for k in range(len(terms)):
            score, feature, weight = scores[terms[k, 0], site], features[terms[k, 1], site], thetas[terms[k, 2]]
            for e in range(episodes):
                score[e] += weight[e] * feature[e]
    return scores
