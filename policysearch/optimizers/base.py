"""What an optimizer is: it spends an evaluator's budget, and says now and then which policy it recommends."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from policysearch.core.policy import DifferentiablePolicy, ParametricPolicy, Policy
from policysearch.core.problem import Problem
from policysearch.errors import PolicySearchError
from policysearch.policies import Table, default_policy
from policysearch.simulation.evaluator import Evaluator


class Optimizer(ABC):
    name: ClassVar[str]
    needs_gradients: ClassVar[bool] = False
    asynchronous: ClassVar[bool] = False  # then it repeats exactly only on one thread

    @abstractmethod
    def optimize(self, policy: Any, evaluator: Evaluator) -> Iterator[Policy]:
        """Start from a policy that passed `check`, and yield the current recommendation. The last is the result."""

    def fewest_episodes(self) -> int:
        """The smallest budget that it can work with."""
        return 1

    def default_policy(self, problem: Problem) -> Policy:
        return default_policy(problem, self.needs_gradients)

    def check(self, policy: Policy, evaluator: Evaluator) -> None:
        """Refuse a search that cannot work, before it starts."""
        self.check_class(policy)
        if evaluator.max_steps < (fewest := self.fewest_episodes() * evaluator.cost(1)):
            raise PolicySearchError(
                f"max_steps={evaluator.max_steps} is too few for {self.name}, since one episode takes "
                f"{evaluator.cost(1):,} steps; set it to at least {fewest}."
            )

    def check_class(self, policy: Policy) -> None:
        if isinstance(policy, Table):
            raise PolicySearchError(f"{self.name} cannot train a table; use optimizer=q_learning, or policy=linear.")
        if not isinstance(policy, ParametricPolicy) or not policy.parameters:
            raise PolicySearchError(
                f"The policy {policy.name} has no parameters to search; use evaluate for it, or search threshold, "
                "linear or, at sites, priority."
            )
        if self.needs_gradients and not isinstance(policy, DifferentiablePolicy):
            raise PolicySearchError(
                f"{self.name} needs gradients, which the policy {policy.name} does not have; use policy=linear, mlp "
                "or, at sites, priority, or else optimizer=gp_ei, cma_es, smac or random_search."
            )
