"""Three small models of the kind that users bring as `site_simulator`, each with its chances written out as well.

A model's `chances` gives a step as a mixture of cases, within each of which the sites change independently. It shares
no code with the package, so a brute-force solution from it is an independent truth.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import policysearch as ps

Arrays = dict[str, np.ndarray]  # each (sites, episodes)
# A case's chance and expected reward, both (states,), and by variable the chances of each value at each site.
Cases = Iterator[tuple[Any, np.ndarray, Arrays]]


class SiteModel(NamedTuple):
    settings: dict[str, Any]  # of `ps.from_sites`
    chances: Callable[[Arrays, Arrays, Any], Cases]

    def problem(self, **changes: Any) -> ps.SiteProblem:
        return ps.from_sites(**self.settings | changes)


def yes_or_no(chance: np.ndarray) -> np.ndarray:
    return np.stack([1 - chance, chance], axis=-1)


def wildfire_step(state: Arrays, treated: Arrays, sites: Any, rng: np.random.Generator) -> tuple[Arrays, np.ndarray]:
    """The model of docs/own-sites.md."""
    fuel = np.where(treated["burn"], 0, np.maximum(state["fuel"] - 2 * treated["thin"], 0))
    lit = rng.random(fuel.shape) < 0.02 * fuel
    burnt = lit | (rng.random(fuel.shape) < 0.15 * fuel * sites.around(lit))
    grown = np.minimum(fuel + (rng.random(fuel.shape) < 0.7), 5)
    loss = sites["value"] * burnt + treated["thin"] + sites["burn_cost"] * treated["burn"]
    return {"fuel": np.where(burnt, 0, grown)}, -loss.sum(axis=0)


def wildfire_chances(state: Arrays, treated: Arrays, sites: Any) -> Cases:
    fuel = np.where(treated["burn"], 0, np.maximum(state["fuel"] - 2 * treated["thin"], 0))
    spent = treated["thin"] + sites["burn_cost"] * treated["burn"]
    levels = np.eye(6)
    unburnt = 0.3 * levels[fuel] + 0.7 * levels[np.minimum(fuel + 1, 5)]
    for pattern in itertools.product([False, True], repeat=len(fuel)):
        lit = np.array(pattern)[:, None]
        chance = np.where(lit, 0.02 * fuel, 1 - 0.02 * fuel).prod(axis=0)
        burns = np.where(lit, 1, np.minimum(0.15 * fuel * sites.around(lit), 1))
        after = burns[..., None] * levels[0] + (1 - burns[..., None]) * unburnt
        yield chance, -(sites["value"] * burns + spent).sum(axis=0), {"fuel": after}


def weed_terms(state: Arrays, treated: Arrays, sites: Any) -> tuple[np.ndarray, np.ndarray]:
    """A weed that washes downstream: each paddock's chance of having it next year, and the reward."""
    weedy = state["weedy"] == 1
    stays = np.where(treated["spray"], 1 - sites["ease"], np.where(treated["pull"], 0.6, 0.97))
    arrives = 1 - 0.98 * np.exp(-sites.around(weedy))
    loss = sites["worth"] * weedy + 0.6 * treated["spray"] + 0.2 * treated["pull"]
    return np.where(weedy, stays, arrives), -loss.sum(axis=0)


def weed_step(state: Arrays, treated: Arrays, sites: Any, rng: np.random.Generator) -> tuple[Arrays, np.ndarray]:
    chance, reward = weed_terms(state, treated, sites)
    return {"weedy": rng.random(chance.shape) < chance}, reward


def weed_chances(state: Arrays, treated: Arrays, sites: Any) -> Cases:
    chance, reward = weed_terms(state, treated, sites)
    yield 1, reward, {"weedy": yes_or_no(chance)}


def frog_terms(state: Arrays, treated: Arrays, sites: Any) -> tuple[Arrays, np.ndarray]:
    """Frogs and the trout that eat them: each pond's chances of having each next year, and the reward."""
    frogs, trout = state["frogs"] == 1, state["trout"] == 1
    persist = np.where(trout, 0.35, 0.7 + 0.28 * sites["quality"])
    settle = (1 - np.exp(-0.4 * sites.around(frogs))) * np.where(trout, 0.2, 1)
    settle = np.where(treated["release"], np.where(trout, 0.2, 0.8), settle)
    trout_stay = np.where(treated["net"], 0.25, 0.98)
    trout_come = 1 - 0.97 * np.exp(-0.15 * sites.around(trout))
    chances = {"frogs": np.where(frogs, persist, settle), "trout": np.where(trout, trout_stay, trout_come)}
    return chances, (frogs - 0.3 * treated["release"] - 0.4 * treated["net"]).sum(axis=0)


def frog_step(state: Arrays, treated: Arrays, sites: Any, rng: np.random.Generator) -> tuple[Arrays, np.ndarray]:
    chances, reward = frog_terms(state, treated, sites)
    return {name: rng.random(chance.shape) < chance for name, chance in chances.items()}, reward


def frog_chances(state: Arrays, treated: Arrays, sites: Any) -> Cases:
    chances, reward = frog_terms(state, treated, sites)
    yield 1, reward, {name: yes_or_no(chance) for name, chance in chances.items()}


def link_table(*links: tuple[Any, ...]) -> pd.DataFrame:
    return pd.DataFrame(links, columns=["from", "to", "weight"][: len(links[0])])


WILDFIRE = SiteModel(
    {
        "code": wildfire_step,
        "sites": pd.DataFrame({"site": list("ABCD"), "value": [10, 60, 25, 5], "burn_cost": [2, 3, 2, 1.5]}),
        "links": link_table(("A", "B"), ("B", "C"), ("A", "C"), ("C", "D")),
        "variables": {"fuel": [0, 5]},
        "treatments": {"thin": 1, "burn": "burn_cost"},
        "budget": 3,
        "start": {"fuel": 4},
        "discount": 0.9,
        "name": "wildfire",
    },
    wildfire_chances,
)
WEED = SiteModel(
    {
        "code": weed_step,
        "sites": pd.DataFrame(
            {"site": range(8), "worth": [1, 1, 2, 1, 4, 2, 1, 6], "ease": [0.9, 0.7, 0.8, 0.6, 0.9, 0.7, 0.8, 0.6]}
        ),
        "links": link_table(
            (0, 2, 0.5), (1, 2, 0.3), (2, 4, 0.6), (3, 4, 0.2), (4, 7, 0.5), (5, 6, 0.4), (6, 7, 0.3), (7, 4, 0.05)
        ),
        "directed": True,
        "variables": {"weedy": [0, 1]},
        "treatments": {"pull": 1, "spray": 2},
        "budget": 3,
        "discount": 0.92,
        "name": "weed",
    },
    weed_chances,
)
FROGS = SiteModel(
    {
        "code": frog_step,
        "sites": pd.DataFrame({"site": list("PQRST"), "quality": [1, 0.2, 0.7, 0.4, 0.9], "netting": [2, 1, 1, 2, 1]}),
        "links": link_table(("P", "Q"), ("Q", "R"), ("R", "S"), ("R", "T")),
        "variables": {"frogs": [0, 1], "trout": [0, 1]},
        "treatments": {"release": 1, "net": "netting"},
        "budget": 2,
        "discount": 0.9,
        "name": "frogs",
    },
    frog_chances,
)


def landscape(stands: int, seed: int = 0) -> ps.SiteProblem:
    """The wildfire on scattered stands, each linked to its three nearest, with the budget to thin a quarter."""
    from scipy.spatial import KDTree

    rng = np.random.default_rng(seed)
    x, y = rng.random((2, stands))
    values = rng.lognormal(2.7, 0.9, stands).round()
    table = pd.DataFrame({"site": range(stands), "x": x, "y": y, "value": values})
    table["burn_cost"] = rng.choice([1.5, 2, 3], stands)
    _, nearest = KDTree(table[["x", "y"]]).query(table[["x", "y"]], k=[2, 3, 4])
    links = pd.DataFrame({"from": np.arange(stands).repeat(3), "to": nearest.ravel()})
    return WILDFIRE.problem(sites=table, links=links, budget=max(3, stands // 4))
