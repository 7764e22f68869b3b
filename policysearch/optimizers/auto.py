"""The default optimizer, which picks the one that suits the policy."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from policysearch.core.levers import Levers
from policysearch.core.policy import DifferentiablePolicy, ParametricPolicy, Policy
from policysearch.core.problem import Problem, risk_limit
from policysearch.core.sites import SiteProblem
from policysearch.optimizers.actor_critic import ActorCritic
from policysearch.optimizers.base import Optimizer
from policysearch.optimizers.cma_es import CMAES
from policysearch.optimizers.gp_ei import GPEI
from policysearch.optimizers.rule_search import RuleSearch
from policysearch.policies import MLP, ControlRule, Linear, Priority, RuleList, Threshold
from policysearch.simulation.evaluator import Evaluator

FEW_THRESHOLDS = 2
SLOW_EVALUATIONS = 640  # where each takes a batch of its own, or there are many weights to copy
FEW_SITES = 100  # up to which sampling a plan, whose cost is picks x sites, is quick
RULE_EVALUATIONS = 1600  # enough generations to follow the narrow ridge along which a ramp keeps its slope
WEIGHT_SIGMA = 0.05  # of the bounds of many weights, most of which should stay small


@dataclass
class AutoOptimizer(Optimizer):
    """`gp_ei`, unless the policy has too many parameters for it, or weights on the default features of sites.

    Then it is `actor_critic`, or `cma_es` where there are no gradients, they would be slow, or risk is limited. A rule
    that sets levers gets `cma_es`, and so does a network that sets them where part of the state is hidden. A list of
    rules gets `rule_search`.

    Args:
        evaluations, initial_points: those of `gp_ei`. To set either is to choose it.

    >>> river = ps.Tamarisk()
    >>> [AutoOptimizer().choose(policy).name for policy in (ps.Priority(river), ps.MLP(river))]
    ['gp_ei', 'actor_critic']
    """

    name = "auto"
    evaluations: int | None = None
    initial_points: int | None = None

    def default_policy(self, problem: Problem) -> Policy:
        """Rules take the place of several thresholds, whose fixed order traps a search."""
        policy = super().default_policy(problem)
        is_hard = isinstance(policy, Threshold) and len(policy.parameters) > FEW_THRESHOLDS
        return RuleList(problem) if is_hard and problem.actions.exclusive and not self._settings() else policy

    def _settings(self) -> dict[str, int]:
        """Those of `gp_ei` that were given."""
        return {key: value for key, value in asdict(self).items() if value is not None}

    def choose(self, policy: Policy) -> Optimizer:
        usual = self._without_risk(policy)
        if usual.limits_risk or risk_limit(policy.problem) is None:
            return usual
        sigma = WEIGHT_SIGMA if isinstance(policy, MLP) else CMAES.sigma
        return CMAES(SLOW_EVALUATIONS, sigma=sigma)

    def _without_risk(self, policy: Policy) -> Optimizer:
        settings = self._settings()
        if isinstance(policy, RuleList) and not settings:
            return RuleSearch()
        if settings or not isinstance(policy, ParametricPolicy):
            return GPEI(**settings)
        if isinstance(policy, ControlRule):
            return CMAES(RULE_EVALUATIONS)
        if isinstance(policy.problem.actions, Levers):
            is_searchable = len(policy.parameters) <= GPEI.max_parameters
            if isinstance(policy, Linear) and is_searchable:
                return CMAES(RULE_EVALUATIONS)
            if isinstance(policy, Linear | MLP) and policy.problem.hidden_state:  # which misleads a critic
                return CMAES(SLOW_EVALUATIONS, sigma=WEIGHT_SIGMA)
        if len(policy.parameters) > GPEI.max_parameters:
            return ActorCritic() if isinstance(policy, DifferentiablePolicy) else CMAES(SLOW_EVALUATIONS)
        problem = policy.problem
        if isinstance(policy, Priority) and isinstance(problem, SiteProblem) and problem.site_features().generic:
            return ActorCritic() if len(problem.sites) <= FEW_SITES else CMAES(SLOW_EVALUATIONS)
        return GPEI()

    def optimize(self, policy: Policy, evaluator: Evaluator) -> Iterator[Policy]:
        return self.choose(policy).optimize(policy, evaluator)
