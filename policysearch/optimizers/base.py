"""What an optimizer is: it spends an evaluator's budget, and says now and then which policy it recommends."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar

from policysearch.core.errors import PolicySearchError
from policysearch.core.policy import DifferentiablePolicy, ParametricPolicy, Policy
from policysearch.simulation.evaluator import Evaluator


class Optimizer(ABC):
    name: ClassVar[str]
    needs_gradients: ClassVar[bool] = False

    @abstractmethod
    def optimize(self, policy: ParametricPolicy, evaluator: Evaluator) -> Iterator[Policy]:
        """Start from `policy`, and yield the current recommendation. The last one is the result."""

    @abstractmethod
    def fewest_episodes(self) -> int:
        """The smallest budget that it can work with."""

    def check(self, policy: Policy, evaluator: Evaluator) -> ParametricPolicy:
        """Refuse a search that cannot work, before it starts."""
        if not isinstance(policy, ParametricPolicy) or not policy.parameters:
            raise PolicySearchError(
                f"The policy {policy.name} has no parameters to search; use evaluate for it, or search threshold, "
                "linear or, on a river, priority or lookahead."
            )
        if self.needs_gradients and not isinstance(policy, DifferentiablePolicy):
            raise PolicySearchError(
                f"{self.name} needs gradients, which the policy {policy.name} does not have; use policy=linear or, "
                "on a river, priority, or else optimizer=gp_ei, cma_es, smac or random_search."
            )
        if evaluator.max_steps < (fewest := self.fewest_episodes() * evaluator.cost(1)):
            raise PolicySearchError(
                f"max_steps={evaluator.max_steps} is too few for {self.name}, since one episode takes "
                f"{evaluator.cost(1):,} steps; set it to at least {fewest}."
            )
        return policy
