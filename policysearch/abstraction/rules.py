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
    name = "rules"
    trials: int | None = None  # trees scored for each size; by default fewer where the model is large

    def __post_init__(self) -> None:
        if self.trials is not None:
            self.trials = check_count("abstraction.trials", self.trials)

    def reduce(self, original: SolvedModel, k: int, seed: int) -> Reduction:
        problem = original.problem
        whole = TreeSearch(original, StateRules(problem))
        search = TreeSearch(original, SiteRules(problem)) if isinstance(problem, SiteProblem) else whole
        for size in range(1, min(k, SEARCHED_UP_TO) + 1):
            search.improve(size, self.trials or _usual_trials(original))
            whole.offer(whole.imitation(size))
            if search.best()[0][:2] == (0, 0):
                break
        imitations = [one.offer(one.imitation(k)) for one in (search, whole)]
        search = min(search, whole, key=lambda one: one.best()[0][:2])
        verdict, tree = search.best()
        if verdict.breaches:
            raise NoAnswerError(
                f"rules has no answer at k={k}: in the best tree found, a leaf's action is forbidden in "
                f"{verdict.breaches:,} states; raise k, add variables that tell where actions are allowed, or use "
                "abstraction=min_gap."
            )
        policy = copy.copy(search.policy)
        policy.tree = tree
        reduction = _as_reduction(original, policy)
        gaps = [imitation.gap for imitation in imitations if not imitation.breaches]
        reduction.details = {"leaves": count_leaves(tree), "imitation_gap": min(gaps, default=None)}
        return reduction


def _usual_trials(original: SolvedModel) -> int:
    mdp = original.mdp
    work = mdp.matrix_size() if isinstance(mdp, TabularMDP) else 10 * len(mdp.actions)
    return int(np.clip(2e8 / work, 10, 400))


def _as_reduction(original: SolvedModel, policy: TreePolicy) -> Reduction:
    """The abstract model is the chain of the rules between their leaves. Its action codes are their options."""
    pairs, shortfall = original.least_loss(policy_pairs(original.problem, policy))
    reached, groups = np.unique(policy.deciding_leaves(original.states), return_inverse=True)
    options = np.array([option for _, option in leaves(policy.tree)])[reached]
    partition = Partition(replace(original.mdp.follow(pairs), actions=options[groups]), groups)
    weights, choices = partition.uniform, np.arange(len(reached))
    return Reduction(groups, weights, partition.model(weights), choices, pairs, shortfall, rules=policy)
