"""A walleye fishery with rare, huge year classes, which the manager sees only through a noisy survey.

After Montealegre-Mora, Boettiger, Walters and Cahill, "Using machine learning to inform harvest control rule design in
complex fishery settings", as their code has it. See docs/case-studies.md.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from policysearch.core.levers import Levers
from policysearch.core.objective import Objective
from policysearch.core.problem import Problem, Rule, Step
from policysearch.core.random import Draws
from policysearch.core.variables import Variable
from policysearch.errors import check_choice, check_number
from policysearch.numerics.compute import Array, kernel

AGES = np.arange(1, 21)
N_AGES = len(AGES)
SURVIVAL = 0.86
LENGTH = 1 - np.exp(-0.23 * AGES)
WEIGHT = LENGTH**3
FISHED = 1 / (1 + np.exp(-(AGES - 5) / 0.5))  # each age's vulnerability to fishing
SURVEYED = 41.08 / 57.57 * LENGTH**2.02  # and to the survey
SPAWNING = WEIGHT / (1 + np.exp(-0.5 * (AGES - 6)))
UNFISHED = SURVIVAL ** (AGES - 1.0) / np.where(AGES == N_AGES, 1 - SURVIVAL, 1)  # the survivorship to each age
SPAWNING_PER_RECRUIT = float(UNFISHED @ SPAWNING)
COMPENSATION = 6.0  # recruits for each spawner of a rare stock, against an unfished one
BOOM_CHANCE = 0.04875
MOST_BIOMASS = 50.0  # that a survey reports
USUAL_RATE = 0.07

# What a caught fish of each age is worth, and the power that a year's sum is raised to.
UTILITIES = {"yield": (WEIGHT, 1.0), "hara": (WEIGHT, 0.6), "trophy": (1.0 * (AGES > 10), 1.0)}


class Walleye(Problem):
    """A state has a row for the numbers at each age from 1 to 20, and then the survey's biomass and mean weight.

    Args:
        utility: "yield" is the weight that is caught, "hara" that to the power 0.6, and "trophy" the fish over age 10.
        survey_error: the standard deviation of each survey's relative error.

    >>> ps.FixedRule(Walleye()).describe()
    ['always rate = 0.07']
    """

    variables = (Variable("biomass", 0, MOST_BIOMASS), Variable("mean_weight", float(WEIGHT[0]), float(WEIGHT[-1])))
    actions: Levers = Levers((Variable("rate", 0, 1),), idle_settings=(0.0,))
    hidden_state = True
    luck_by_episode = True
    effort = 4.0

    def __init__(
        self,
        utility: str = "yield",
        survey_error: float = 0.1,
        discount: float = 1.0,
        horizon: int | None = 1000,
        name: str = "walleye",
    ) -> None:
        check_choice("problem.utility", utility, UTILITIES)
        check_number("problem.survey_error", survey_error, 0, 1)
        self.name = name
        self.utility = utility
        self.survey_error = float(survey_error)
        self.objective = Objective.of(discount, horizon)
        self.rule_words = {"constant_rate": f"always rate = {USUAL_RATE}"}

    def start(self, draws: Draws) -> Array:
        states = np.empty((N_AGES + 2, len(draws)))
        states[:N_AGES] = UNFISHED[:, None] * (0.1 + 0.9 * draws.uniform())
        _survey(states, self.survey_error * ndtri(draws.uniform(2)))
        return states

    def step(self, states: Array, actions: Array, draws: Draws) -> Step:
        worth, power = UTILITIES[self.utility]
        normals = ndtri(draws.uniform(3))
        after, caught = _year(states, actions[0], worth, self.survey_error * normals[:2], normals[2], draws.uniform(2))
        return Step(after, rewards=caught**power)

    def observe(self, states: Array) -> Array:
        return states[N_AGES:]

    def state_measures(self, states: Array) -> Mapping[str, Array]:
        return {"spawning biomass": SPAWNING @ states[:N_AGES], **super().state_measures(states)}

    def action_measures(self, states: Array, actions: Array) -> Mapping[str, Array]:
        """The harvest is a weight, whatever the utility."""
        return {"harvest": actions[0] * ((WEIGHT * FISHED) @ states[:N_AGES]), "rate": actions[0]}

    def conceal(self, states: Array) -> Array:
        return self.states_from(self.observe(states))

    def states_from(self, values: Array) -> Array:
        states = np.full((N_AGES + 2, values.shape[1]), np.nan)
        states[N_AGES:] = values
        return states

    def menu(self, states: Array) -> Levers:
        return self.actions

    def rules(self) -> Mapping[str, Rule]:
        return {"constant_rate": self.actions.holding(np.array([[USUAL_RATE]]))}

    def definition(self) -> Sequence[object]:
        return self.utility, self.survey_error, self.objective

    def summary(self) -> str:
        return f"{N_AGES} hidden age classes, seen only through biomass and mean_weight; utility {self.utility}"


@kernel
def _year(
    states: Array, rates: Array, worth: Array, errors: Array, normals: Array, booms: Array
) -> tuple[Array, Array]:
    """Fish, survey the survivors, and let them age and spawn. Gives the next states, and the worth of the catch.

    Args:
        errors: (2, episodes), the survey's.
        normals: (episodes,), for the recruits of an ordinary year.
        booms: (2, episodes), uniform numbers for whether there is a huge year class, and for its size.
    """
    episodes = len(rates)
    after = np.empty(states.shape)
    caught = np.zeros(episodes)
    spawners = np.zeros(episodes)
    for age in range(N_AGES):
        for e in range(episodes):
            catch = rates[e] * FISHED[age] * states[age, e]
            after[age, e] = SURVIVAL * (states[age, e] - catch)
            caught[e] += worth[age] * catch
            spawners[e] += SPAWNING[age] * after[age, e]
    _survey(after, errors)

    for e in range(episodes):
        after[N_AGES - 1, e] += after[N_AGES - 2, e]
    for age in range(N_AGES - 2, 0, -1):
        for e in range(episodes):
            after[age, e] = after[age - 1, e]
    for e in range(episodes):
        expected = COMPENSATION * spawners[e] / (SPAWNING_PER_RECRUIT + (COMPENSATION - 1) * spawners[e])
        is_boom = booms[0, e] < BOOM_CHANCE
        after[0, e] = expected * (10 + 20 * booms[1, e] if is_boom else np.exp(0.3 * normals[e] - 0.045) / 4)
    return after, caught


@kernel
def _survey(states: Array, errors: Array) -> None:
    """Fill the last two rows from the numbers at age."""
    episodes = states.shape[1]
    numbers = np.zeros(episodes)
    biomass = np.zeros(episodes)
    for age in range(N_AGES):
        for e in range(episodes):
            numbers[e] += SURVEYED[age] * states[age, e]
            biomass[e] += SURVEYED[age] * WEIGHT[age] * states[age, e]
    for e in range(episodes):
        mean_weight = biomass[e] / numbers[e] if numbers[e] > 0 else 0.0
        states[N_AGES, e] = min(max(biomass[e] * (1 + errors[0, e]), 0.0), MOST_BIOMASS)
        states[N_AGES + 1, e] = min(max(mean_weight * (1 + errors[1, e]), WEIGHT[0]), WEIGHT[-1])
