"""Solving on ever finer grids, until the value settles or the budget is spent."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policysearch.core.problem import Problem
from policysearch.core.random import Draws, Stream
from policysearch.core.visits import Visits
from policysearch.errors import PolicySearchError
from policysearch.estimation.grid.layout import Focus, Layout, count_continuous
from policysearch.estimation.grid.model import GridModel, build_model
from policysearch.estimation.grid.scenarios import POOL, REFERENCES, choose_scenarios
from policysearch.numerics.compute import Array, Progress
from policysearch.planning.solution import Solution
from policysearch.planning.solver import Solver
from policysearch.policies.grid import GridPolicy
from policysearch.simulation.monte_carlo import standard_error
from policysearch.simulation.pilot import run_pilot
from policysearch.simulation.returns import sample_returns
from policysearch.simulation.rollouts import Schedule, Start, actor, unroll

USUAL_STEPS = 4e8  # the budget, which is less where a step is slow
SCENARIOS = (256, 128, 64, 32)  # by the number of continuous variables
TRIAL_SHARE = 0.005  # of the budget, for trying each grid's policy on the simulator
POLISHING_SHARE = 0.15  # within which refining goes on after the value has settled, for the states that are rarely met
LONGEST_TRIAL = 5000  # steps of an episode
MOST_TRIAL_EPISODES = 4000
MOST_TRANSITIONS = 6e7  # that a grid may come to, to limit its memory
FEWEST_GRIDS = 3
MOST_GRIDS = 10
POLICY_TOLERANCE = 0.001  # the share of its value by which a policy may gain on the last, and count as settled
MODEL_TOLERANCE = 0.005  # and the same for the grid's own value


class Trial(NamedTuple):
    """What one grid came to. It is a row of refinement.csv."""

    nodes: int
    actions: int
    grid_value: float  # the optimum of the grid's own model
    simulated_value: float  # of its policy, on episodes that are the same for every grid
    gain: float  # on the last grid's policy
    gain_se: float


@dataclass(frozen=True)
class Refined:
    """The finest grid, and how it was reached."""

    model: GridModel
    solution: Solution
    policy: GridPolicy
    trials: list[Trial]
    steps: int

    @property
    def settled(self) -> bool:
        return _has_settled(self.trials)


def refine(problem: Problem, solver: Solver, seed: int, budget: int, progress: Progress | None = None) -> Refined:
    """Each grid is finer than the last, and lies where the last one's policy went. `budget` is in simulator steps."""
    trial_steps = int(TRIAL_SHARE * budget)
    pilot = run_pilot(problem, seed, trial_steps)
    if pilot is None or pilot.states is None or budget < 2 * POOL * REFERENCES:
        raise PolicySearchError(f"max_steps={budget} is too few for a grid; set it to 1000000 or more.")
    scenarios = choose_scenarios(problem, pilot.states, seed, SCENARIOS[count_continuous(problem)])
    steps = pilot.steps + scenarios.steps
    focus = _first_focus(problem, pilot.visits)

    finest: Refined | None = None
    trials: list[Trial] = []
    returns = np.array(np.nan)
    while finest is None or len(trials) < MOST_GRIDS:
        layout = Layout.of(problem, focus, level=len(trials))
        needed = steps + layout.n_nodes * layout.n_actions * len(scenarios.chances) + 2 * trial_steps
        obstacle = _obstacle(problem, layout, needed, budget)
        is_enough = _has_settled(trials) and needed > POLISHING_SHARE * budget
        if finest and (is_enough or obstacle or _would_be_too_dense(finest.model, layout)):
            break
        if obstacle:
            raise PolicySearchError(obstacle)

        model = build_model(problem, layout, scenarios)
        solution = solver.solve(model.problem.mdp, problem.objective, model.problem.terminal)
        policy = model.policy(solution.policy_pairs)
        earlier = returns
        returns, focus, tried = _try(policy, focus, seed, trial_steps)
        steps += model.steps + tried
        trials.append(_as_trial(model, solution, returns, gains=returns - earlier))
        finest = Refined(model, solution, policy, trials, steps)
        if progress:
            progress(steps, budget, f"{layout.n_nodes:,} nodes, value {returns.mean():.5g}")
    return finest


def _first_focus(problem: Problem, visits: Visits) -> Focus:
    """Left alone, a stock may grow without end, so only a policy that is found can take the grid past the limits."""
    ranges = []
    for row, variable in enumerate(problem.variables):
        low, high = np.clip(visits.span(row, variable), variable.low, variable.high)
        ranges.append((low, high) if low < high else (variable.low, variable.high))
    return Focus(np.array(ranges, float), visits.values, visits.best_action, tabled=visits.best_action)


def _obstacle(problem: Problem, layout: Layout, needed: int, budget: int) -> str | None:
    if needed <= budget:
        return problem.objective.too_long_for(layout.n_nodes)
    return (
        f"The coarsest grid of {problem.name} has {layout.n_nodes:,} nodes and {layout.n_actions:,} actions, and takes "
        f"{needed:,} steps; set max_steps to several times that, or use search."
    )


def _would_be_too_dense(last: GridModel, layout: Layout) -> bool:
    growth = layout.n_nodes * layout.n_actions / (last.layout.n_nodes * last.layout.n_actions)
    return growth * last.problem.model.matrix_size() > MOST_TRANSITIONS


def _try(policy: GridPolicy, focus: Focus, seed: int, budget: int) -> tuple[Array, Focus, int]:
    """The policy's returns on the simulator, the focus of the next grid, and the steps that this took."""
    problem = policy.problem
    usual = Schedule.of(problem, 1e-3, thinned=True)
    schedule = Schedule(
        usual.horizon if problem.objective.horizon else min(usual.horizon, LONGEST_TRIAL), usual.half_life
    )
    length = problem.usual_length if problem.objective.until_absorption else schedule.kept(128).sum() / 128
    episodes = int(np.clip(budget / length, 8, MOST_TRIAL_EPISODES))
    found = sample_returns(policy, range(episodes), schedule, seed, Stream.MONITORING)

    draws = Draws.for_episodes(seed, Stream.PILOT, range(max(4, episodes // 4)))
    visited = list(unroll(problem, actor(policy), Start(problem.start(draws)), draws, schedule))
    values = np.hstack([problem.observe(step.states) for step in visited])
    taken = np.concatenate([step.actions for step in visited], axis=-1)
    return found.returns, focus.following(problem, values, taken, policy.actions.batch), found.steps + values.shape[1]


def _as_trial(model: GridModel, solution: Solution, returns: Array, gains: Array) -> Trial:
    return Trial(
        nodes=model.layout.n_nodes,
        actions=model.layout.n_actions,
        grid_value=float(model.problem.start_chances @ solution.values),
        simulated_value=float(returns.mean()),
        gain=float(gains.mean()),
        gain_se=standard_error(gains),
    )


def _has_settled(trials: list[Trial]) -> bool:
    """Two coarse grids may agree on one bad policy, so their models' own values must agree too."""
    if len(trials) < FEWEST_GRIDS:
        return False
    previous, last = trials[-2:]
    scale = abs(last.simulated_value)
    policy_stays = abs(last.gain) <= POLICY_TOLERANCE * scale + last.gain_se
    return policy_stays and abs(last.grid_value - previous.grid_value) <= MODEL_TOLERANCE * scale
