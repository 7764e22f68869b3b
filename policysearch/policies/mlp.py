"""A small neural network that scores every action, or at each site every treatment."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from policysearch.core.policy import DifferentiablePolicy, Parameter, Pullback
from policysearch.core.problem import Problem, as_problem
from policysearch.core.sites import SiteProblem
from policysearch.core.visits import ROOMY_MARGIN, Visits
from policysearch.errors import PolicySearchError, check_count, check_numbers
from policysearch.numerics.compute import Array
from policysearch.policies.lever_scale import LeverRanges, LeverScale, useful_ranges
from policysearch.policies.network import Inputs, Network
from policysearch.policies.variables import Selection

BOUND = 4.0  # on the size of a weight
MOST_WEIGHTS = 500_000


class MLP(DifferentiablePolicy):
    """The scores are the outputs of a multilayer perceptron with tanh units. At first they are all 0.

    With sites, one network is applied to each site in turn, so its size does not depend on how many there are.

    Args:
        hidden: the number of units in each hidden layer.
        variables: those to read, in a problem without sites. By default, all.
        theta: the weights, named w0, w1, ... in the order of `Network`.
        features: those to read of each site, in a problem with sites.
        levers: the settings that scores of -1 and 1 stand for. By default, each lever's limits.

    >>> ps.MLP(ps.Fire(), hidden=[4]).describe()  # 3 inputs x 4 units, 4 units x 2 actions, and 2 biases
    ['a network of 22 weights, with 4 hidden units']
    """

    kind = "mlp"
    pace = 0.1

    def __init__(
        self,
        problem: Problem,
        hidden: Sequence[int] = (32,),
        variables: Selection = None,
        theta: Mapping[str, float] | None = None,
        features: Sequence[str] | None = None,
        levers: LeverRanges = None,
    ) -> None:
        problem = as_problem(problem)
        sizes = check_numbers("policy.hidden", hidden, None)
        self.hidden = [check_count("An entry of policy.hidden", size) for size in sizes]
        self.inputs = Inputs(problem, variables, features)
        self.scale = LeverScale(problem, levers)
        self.temperature_scale = self.scale.temperature_scale
        self.wants_visits = not theta and not levers and (self.inputs.variables.are_loose or self.scale.has_levers)
        if isinstance(problem, SiteProblem):
            if variables is not None:
                raise PolicySearchError(
                    "At sites, mlp reads their features; use policy.features, not policy.variables."
                )
            outputs = len(problem.treatments) - 1  # the first is to do nothing, which has no score
        elif features is not None:
            raise PolicySearchError(f"{problem.name} has no sites; use policy.variables, not policy.features.")
        else:
            outputs = len(problem.actions.options)
        self.network = Network([self.inputs.size, *self.hidden, outputs])
        check_count("The number of weights, which policy.hidden sets,", self.network.starts[-1], 1, MOST_WEIGHTS)
        initial = self.network.initial().tolist()
        parameters = [Parameter(f"w{i}", weight, low=-BOUND, high=BOUND) for i, weight in enumerate(initial)]
        super().__init__(problem, parameters, theta)

    def scores(self, states: Array) -> tuple[Array, Pullback]:
        inputs = self.inputs(states).reshape(self.inputs.size, -1)
        scores, pullback = self.network(self.theta, inputs)
        return self.scale(scores.reshape(-1, states.shape[-1]), pullback)

    def fitted_to(self, visits: Visits) -> Self:
        ranges = self.inputs.variables.ranges_from(visits, ROOMY_MARGIN)
        return type(self)(self.problem, self.hidden, ranges, levers=useful_ranges(self.problem, visits))

    def settings(self) -> dict[str, Any]:
        if self.inputs.features:
            return {"hidden": self.hidden, "features": list(self.inputs.features.names), **super().settings()}
        ranges = self.inputs.variables.ranges()
        return {"hidden": self.hidden, "variables": ranges, **self.scale.settings(), **super().settings()}

    def describe(self) -> list[str]:
        sizes = " and ".join(map(str, self.hidden))
        return [f"a network of {len(self.theta):,} weights, with {sizes} hidden units"]
