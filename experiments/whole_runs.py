"""Five models that are run whole, as `black_box` programs, for the benchmark of optimizers with few runs.

Each is compiled, so that a recommendation can be scored on thousands of runs. A run draws the same random numbers
whatever its parameters, as a careful modeller's would.
"""

# ruff: noqa: NPY002  numba seeds only the global generator

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from policysearch.ecosystems.walleye import FISHED, SPAWNING, SPAWNING_PER_RECRUIT, SURVEYED, UNFISHED, WEIGHT


class WholeRun(NamedTuple):
    simulate: Callable[[np.ndarray, int], float]  # from the parameters' values and a seed to the return
    bounds: dict[str, list[Any]]  # as `problem.parameters`

    def run(self, parameters: Mapping[str, float], seed: int) -> float:
        return self.simulate(np.array([parameters[name] for name in self.bounds], float), seed)


@njit(cache=True)
def ramp(x: float, start: float, end: float) -> float:
    if start == end:
        return 1.0 * (x > start)
    return min(max((x - start) / (end - start), 0.0), 1.0)


@njit(cache=True)
def trophy(parameters: np.ndarray, seed: int) -> float:
    """The walleye's trophy catch over 1,000 years, under a rate with a ramp in each of the two survey figures."""
    rate, biomass_from, biomass_to, weight_from, weight_to = parameters
    np.random.seed(seed)
    fish = UNFISHED * np.random.uniform(0.1, 1)
    caught = 0.0
    for year in range(1000):
        biomass = counted = spawners = 0.0
        for age in range(20):
            biomass += SURVEYED[age] * WEIGHT[age] * fish[age]
            counted += SURVEYED[age] * fish[age]
            spawners += SPAWNING[age] * fish[age]
        seen_biomass = min(max(biomass * np.random.normal(1, 0.1), 0), 50)
        seen_weight = min(max(biomass / max(counted, 1e-300) * np.random.normal(1, 0.1), WEIGHT[0]), WEIGHT[-1])
        if year:  # last year's survivors age, and spawn
            usual = np.exp(np.random.normal(-0.045, 0.3)) / 4
            boom = np.random.uniform(10, 30)
            fish[19] += fish[18]
            for age in range(18, 0, -1):
                fish[age] = fish[age - 1]
            expected = 6 * spawners / (SPAWNING_PER_RECRUIT + 5 * spawners)
            fish[0] = expected * (boom if np.random.random() < 0.04875 else usual)
        effort = rate * ramp(seen_biomass, biomass_from, biomass_to) * ramp(seen_weight, weight_from, weight_to)
        for age in range(20):
            catch = effort * FISHED[age] * fish[age]
            caught += catch * (age >= 10)
            fish[age] = 0.86 * (fish[age] - catch)
    return caught


@njit(cache=True)
def stock(parameters: np.ndarray, seed: int) -> float:
    """The discounted catch from the manual's continuous stock, under a quota with a ramp in its biomass."""
    quota, start, end = parameters
    np.random.seed(seed)
    biomass = 750.0
    total = 0.0
    for year in range(150):
        catch = min(biomass, quota * ramp(biomass, start, end))
        left = biomass - catch
        biomass = max(0.0, left + 0.3 * left * (1 - left / 1000)) * np.random.lognormal(-0.005, 0.1)
        total += 0.95**year * catch
    return total


@njit(cache=True)
def outbreak(parameters: np.ndarray, seed: int) -> float:
    """The manual's outbreak: so many crews go out in each year in which the infested share is above a threshold."""
    threshold, crews = parameters
    np.random.seed(seed)
    infested = 0.2
    cost = 0.0
    for _ in range(20):
        sent = crews * (infested > threshold)
        infested = min(1.0, infested * np.random.lognormal(0.3, 0.2) * 0.8**sent + 0.01)
        cost += 10 * infested + 0.3 * sent + (sent > 0)
    return -cost


@njit(cache=True)
def stoats(parameters: np.ndarray, seed: int) -> float:
    """Traps with a ramp in the stoats, which irrupt in mast years, and releases with a ramp in the birds they eat."""
    most_traps, stoats_from, stoats_to, most_released, birds_from, birds_to = parameters
    np.random.seed(seed)
    predators = 400.0
    birds = 30.0
    total = 0.0
    for year in range(80):
        traps = most_traps * ramp(predators, stoats_from, stoats_to)
        released = most_released * ramp(birds, birds_from, birds_to)
        total -= 0.93**year * (0.6 * traps + 0.5 * released + 0.01 * predators)
        predators *= np.exp(-0.03 * traps)
        predators *= np.exp(0.6 * (1 - predators / 1000) + np.random.normal(0, 0.3))
        predators += 2 + 300 * (np.random.random() < 0.1)
        birds += released
        birds *= np.exp(0.4 * (1 - birds / 100) - predators / 1500 + np.random.normal(0, 0.2))
        total += 0.93**year * 20 * np.log1p(birds)
    return total


@njit(cache=True)
def reefs(parameters: np.ndarray, seed: int) -> float:
    """A harvest rate for each of eight reefs along a current, which carries most larvae on to the next reef."""
    np.random.seed(seed)
    habitat = np.array([1.0, 0.4, 1.5, 0.7, 2.0, 0.5, 1.2, 0.9])
    travel = np.array([0.30, 0.25, 0.20, 0.10, 0.05, 0.10, 0.20, 0.30])  # the cost of fishing at a rate of 1
    adults = habitat.copy()
    total = 0.0
    for year in range(60):
        total += 0.96**year * (parameters * (adults - travel)).sum()
        adults = adults * (1 - parameters)
        weather = np.random.lognormal(-0.125, 0.5)
        upstream = 0.0
        for reef in range(8):
            larvae = weather * (0.3 * adults[reef] + 0.7 * upstream) * np.random.lognormal(-0.045, 0.3)
            upstream = adults[reef]
            adults[reef] = 0.8 * adults[reef] + larvae / (1 + 2 * larvae / habitat[reef])
    return total


def ramp_bounds(variable: str, high: float) -> dict[str, list[float]]:
    return {f"{variable}_from": [0.0, high], f"{variable}_to": [0.0, high]}


MODELS = {
    "trophy": WholeRun(trophy, {"rate": [0.0, 1.0], **ramp_bounds("biomass", 3.0), **ramp_bounds("weight", 1.0)}),
    "stock": WholeRun(stock, {"quota": [0.0, 1500.0], **ramp_bounds("biomass", 1500.0)}),
    "outbreak": WholeRun(outbreak, {"threshold": [0.0, 1.0], "crews": [1, 8]}),
    "stoats": WholeRun(
        stoats,
        {"traps": [0, 300], **ramp_bounds("stoats", 1000.0), "released": [0.0, 100.0], **ramp_bounds("birds", 150.0)},
    ),
    "reefs": WholeRun(reefs, {f"rate_{reef}": [0.0, 1.0] for reef in range(8)}),
}
