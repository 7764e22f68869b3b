"""Which Bellman equations belong to which objective."""

from functools import singledispatch

from policysearch.core.end_components import EndComponents
from policysearch.core.mdp import KnownMDP
from policysearch.core.objective import Discounted, Objective, TotalReward
from policysearch.planning.absorption import AbsorbingEquations
from policysearch.planning.equations import DiscountedEquations, Equations


@singledispatch
def equations_for(objective: Objective, mdp: KnownMDP) -> Equations:
    """The equations that the iterative solvers solve for this objective.

    A new objective subclasses `Equations`, and adds a function like those below with `@equations_for.register`.
    `FiniteHorizon` has none, because backward induction seeks no fixed point. `AverageReward` takes two sets of
    equations in turn; see `solve_average`.

    >>> problem = ps.from_arrays({"stay": np.eye(2)}, rewards=[0, 1], discount=0.5)
    >>> equations = equations_for(problem.objective, problem.mdp)
    >>> equations.backup(np.zeros(2)).improved.tolist()
    [0.0, 1.0]
    """
    raise NotImplementedError(
        f"{type(objective).__name__} has no equations for an iterative solver; add them with equations_for.register."
    )


@equations_for.register
def _discounted(objective: Discounted, mdp: KnownMDP) -> Equations:
    return DiscountedEquations(mdp, objective.discount)


@equations_for.register
def _total_reward(objective: TotalReward, mdp: KnownMDP) -> Equations:
    return AbsorbingEquations(EndComponents(mdp.tabular()))
