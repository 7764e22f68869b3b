"""A small neural network that scores every action, or at each site every treatment."""

from collections.abc import Mapping, Sequence
from typing import Any

from policysearch.core.policy import DifferentiablePolicy, Parameter, Pullback
from policysearch.core.problem import Problem, as_problem
from policysearch.core.sites import SiteProblem
from policysearch.errors import PolicySearchError, check_count, check_numbers
from policysearch.numerics.compute import Array
from policysearch.policies.network import Inputs, Network
from policysearch.policies.variables import Selection

BOUND, MOST_WEIGHTS = 4.0, 500_000


class MLP(DifferentiablePolicy):
    kind = "mlp"
    pace = 0.1

    def __init__(
        self,
        problem: Problem,
        hidden: Sequence[int] = (32,),
        variables: Selection = None,
        theta: Mapping[str, float] | None = None,
        features: Sequence[str] | None = None,
    ) -> None:
        problem = as_problem(problem)
        self.hidden = [
            check_count("An entry of policy.hidden", n) for n in check_numbers("policy.hidden", hidden, None)
        ]
        self.inputs = Inputs(problem, variables, features)
        if isinstance(problem, SiteProblem):
            if variables is not None:
                raise PolicySearchError(
                    "At sites, mlp reads their features; use policy.features, not policy.variables."
                )
            outputs = len(problem.treatments) - 1
        elif features is not None:
            raise PolicySearchError(f"{problem.name} has no sites; use policy.variables, not policy.features.")
        else:
            outputs = len(problem.actions.options)
        self.network = Network([self.inputs.size, *self.hidden, outputs])
        check_count("The number of weights, which policy.hidden sets,", self.network.starts[-1], 1, MOST_WEIGHTS)
        weights = enumerate(self.network.initial().tolist())
        super().__init__(problem, [Parameter(f"w{i}", weight, -BOUND, BOUND) for i, weight in weights], theta)

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        scores, pullback = self.network(self.theta, self.inputs(states).reshape(self.inputs.size, -1))
        return scores.reshape(-1, states.shape[-1]), pullback

    def settings(self) -> dict[str, Any]:
        if self.inputs.features:
            return {"hidden": self.hidden, "features": list(self.inputs.features.names), **super().settings()}
        return {"hidden": self.hidden, "variables": self.inputs.variables.ranges(), **super().settings()}

    def describe(self) -> list[str]:
        return [f"a network of {len(self.theta):,} weights, with {' and '.join(map(str, self.hidden))} hidden units"]
