"""`rules`: the groups are the leaves of a decision tree, whose actions are chosen for the least gap."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from policysearch.abstraction.base import Abstraction, Reduction
from policysearch.abstraction.model import Partition
from policysearch.abstraction.solved_model import SolvedModel
from policysearch.abstraction.tree_search import TreeSearch
from policysearch.core.mdp import TabularMDP
from policysearch.core.sites import SiteProblem
from policysearch.errors import NoAnswerError, check_count
from policysearch.planning.evaluation import policy_pairs
from policysearch.policies.site_rules import SiteRules
from policysearch.policies.state_rules import StateRules
from policysearch.policies.tree_policy import TreePolicy
from policysearch.policies.trees import count_leaves, leaves

SEARCHED_UP_TO = 32  # leaves; nobody reads more, and a larger tree only imitates the optimal policy


@dataclass
class Rules(Abstraction):
    """Find the decision tree of at most k leaves whose policy has the least gap, the largest V*(s) - V(s).

    The tree asks about the state's variables. With sites, a tree that is applied to each site is searched for instead,
    and a tree of whole states that imitates the optimal policy is taken only if it does better.

    Attributes:
        trials: the trees scored for each number of leaves. By default, fewer where the model is large.

    >>> fishery = ps.Fishery(grid_points=5, start=1.0)
    >>> reduced = ps.reduce(fishery, k=2, abstraction=ps.Rules(trials=10))
    >>> len(reduced.policy.describe())  # a line for each leaf
    2
    """

    name = "rules"
    trials: int | None = None

    def __post_init__(self) -> None:
        if self.trials is not None:
            self.trials = check_count("abstraction.trials", self.trials)

    def reduce(self, solved: SolvedModel, k: int, seed: int) -> Reduction:
        problem = solved.problem
        state_search = TreeSearch(solved, StateRules(problem))
        search = TreeSearch(solved, SiteRules(problem)) if isinstance(problem, SiteProblem) else state_search
        for size in range(1, min(k, SEARCHED_UP_TO) + 1):
            search.improve(size, self.trials or _usual_trials(solved))
            state_search.offer(state_search.imitation(size))
            if search.best().score.optimal:
                break
        imitation_scores = [each.offer(each.imitation(k)) for each in (search, state_search)]
        if state_search.best().score.rank < search.best().score.rank:
            search = state_search

        score, tree = search.best()
        if score.violations:
            raise NoAnswerError(
                f"rules has no answer at k={k}: in the best tree found, a leaf's action is forbidden in "
                f"{score.violations:,} states; raise k, add variables that tell where actions are allowed, or use "
                "abstraction=min_gap."
            )
        policy = copy.copy(search.policy)
        policy.tree = tree
        reduction = _as_reduction(solved, policy)
        gaps = [imitation.gap for imitation in imitation_scores if not imitation.violations]
        reduction.details = {"leaves": count_leaves(tree), "imitation_gap": min(gaps, default=None)}
        return reduction


def _usual_trials(solved: SolvedModel) -> int:
    """As many trees as a fixed amount of work can score, within limits."""
    mdp = solved.mdp
    work = mdp.matrix_size() if isinstance(mdp, TabularMDP) else 10 * len(mdp.actions)
    return int(np.clip(2e8 / work, 10, 400))


def _as_reduction(solved: SolvedModel, policy: TreePolicy) -> Reduction:
    """The abstract model has a state for each leaf that is reached, whose one action is that leaf's option."""
    pairs, shortfall = solved.least_loss(policy_pairs(solved.problem, policy))
    reached, groups = np.unique(policy.deciding_leaves(solved.states), return_inverse=True)
    options = np.array([option for _, option in leaves(policy.tree)])[reached]
    chain = replace(solved.mdp.follow(pairs), actions=options[groups])
    partition = Partition(chain, groups)
    weights = partition.uniform
    return Reduction(
        groups=groups,
        weights=weights,
        model=partition.model(weights),
        choices=np.arange(len(reached)),
        pairs=pairs,
        shortfall=shortfall,
        rules=policy,
    )
