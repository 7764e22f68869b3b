"""What an optimizer is: it spends an evaluator's budget, and says now and then which policy it recommends."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from policysearch.core.costly import CostlyProblem
from policysearch.core.policy import DifferentiablePolicy, ParametricPolicy, Policy
from policysearch.core.problem import Problem, risk_limit
from policysearch.errors import PolicySearchError
from policysearch.policies import Constant, RuleList, Table, default_policy
from policysearch.simulation.evaluator import Evaluator


class Optimizer(ABC):
    """A way to maximise a policy's expected return J(θ) on a budget of simulator steps.

    A subclass is a dataclass whose fields are its settings. It sets `name` and implements `optimize`; the other
    methods have defaults. One that only needs the return of each θ is easier to write as a `BlackBox`.

    `search` calls `default_policy` if it was given no policy, then `choose`, `check` and `optimize`.

    Attributes:
        name: in configs, results and error messages.
        needs_gradients: whether the policy must be a `DifferentiablePolicy`.
        asynchronous: whether the result depends on the threads' timing, so that it repeats only on one thread.
        limits_risk: whether it goes by the evaluator's mean returns alone, and so can keep to a limit on risk.
        follows_states: whether its choices depend on the states that its episodes meet, which no checkpoint keeps.
    """

    name: ClassVar[str]
    needs_gradients: ClassVar[bool] = False
    asynchronous: ClassVar[bool] = False
    limits_risk: ClassVar[bool] = False
    follows_states: ClassVar[bool] = False

    @abstractmethod
    def optimize(self, policy: Any, evaluator: Evaluator) -> Iterator[Policy]:
        """Spend the evaluator's budget, and yield the recommended policy after each update. The last is the result.

        Between yields, `search` may score the recommendation and save a checkpoint. To resume from one, `optimize` is
        called again from the start, so take all random numbers from the evaluator. The results of `mean_return` and
        `explore` are then replayed. What is learned from a `vector_env` must be given to `evaluator.checkpoint.keep`.

        Args:
            policy: the one to start from, which has passed `check`. Leave it unchanged: `with_theta` makes a copy.
            evaluator: the only way to the simulator. Stop before `evaluator.steps_left` runs out.
        """

    def choose(self, policy: Policy) -> "Optimizer":
        """The optimizer that does the work for this policy, which is usually this one."""
        return self

    def finalists(self, result: Any, havens: list[Any], others: list[Any], evaluator: Evaluator) -> list[Policy]:
        """Under a limit on risk, what to run again beside its result: by default, what it has tried.

        Args:
            havens: the start, and the policy that seems safest.
            others: the boldest first.
        """
        return [*havens, *others]

    def fewest_episodes(self) -> int:
        """The smallest budget that it can work with, in episodes."""
        return 1

    def default_policy(self, problem: Problem) -> Policy:
        """The policy to start from when the user names none."""
        return default_policy(problem, self.needs_gradients)

    def check(self, policy: Policy, evaluator: Evaluator) -> None:
        """Refuse a search that cannot work, before it starts."""
        if isinstance(policy.problem, CostlyProblem) and (self.needs_gradients or not isinstance(policy, Constant)):
            raise PolicySearchError(
                f"{policy.problem.name} can only be run whole, so its parameters are its policy; leave out policy=, "
                "and use optimizer=gp_ei, cma_es, smac or random_search."
            )
        if risk_limit(policy.problem) is not None and not self.limits_risk:
            raise PolicySearchError(
                f"{self.name} learns from single steps, and cannot keep to a limit on risk; leave out optimizer=, or "
                "use cma_es, gp_ei or rule_search."
            )
        self.check_class(policy)
        fewest = self.fewest_episodes() * evaluator.cost(1)
        if evaluator.max_steps < fewest:
            raise PolicySearchError(
                f"max_steps={evaluator.max_steps} is too few for {self.name}, since one episode takes "
                f"{evaluator.cost(1):,} steps; set it to at least {fewest}."
            )

    def check_class(self, policy: Policy) -> None:
        """Raise a `PolicySearchError` that names a remedy, if this optimizer cannot train this class of policy."""
        if isinstance(policy, Table):
            raise PolicySearchError(f"{self.name} cannot train a table; use optimizer=q_learning, or policy=linear.")
        if isinstance(policy, RuleList):
            raise PolicySearchError(f"{self.name} cannot search rules; leave out optimizer=, or set it to rule_search.")
        if not isinstance(policy, ParametricPolicy) or not policy.parameters:
            raise PolicySearchError(
                f"The policy {policy.name} has no parameters to search; use evaluate for it, or search threshold, "
                "control_rule, linear or, at sites, priority."
            )
        if self.needs_gradients and not isinstance(policy, DifferentiablePolicy):
            raise PolicySearchError(
                f"{self.name} needs gradients, which the policy {policy.name} does not have; use policy=linear, mlp "
                "or, at sites, priority, or else optimizer=gp_ei, cma_es, smac or random_search."
            )
