"""Problems from outside the package, written with its public names alone."""

import re
from pathlib import Path

import numpy as np

import policysearch as ps

MANUAL = (Path(__file__).parents[2] / "docs" / "contract.md").read_text()
exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], documented := {})
Pond = documented["Pond"]


class Outbreak(ps.SiteProblem):
    """A disease among five herds, which spreads faster in winter."""

    name = "outbreak"
    sites = ps.Sites(list("ABCDE"), [(0, 1), (1, 2), (2, 3, 0.5), (1, 4)], {"size": [1, 5, 2, 2, 3]})
    site_variables = (ps.Variable.categorical("status", ("well", "sick")),)
    shared_variables = (ps.Variable.categorical("season", ("summer", "winter")),)
    treatments = ("nothing", "dose", "cull")
    objective = ps.FiniteHorizon(8)

    def start(self, draws):
        return np.vstack([draws.uniform(5) < 0.5, np.zeros(len(draws))]).astype(int)

    def step(self, states, actions, draws):
        sick, winter = states[:5], states[5]
        chance = np.where(sick, np.array([0.9, 0.4, 0.1])[actions], (0.1 + 0.1 * winter) * self.sites.around(sick))
        loss = self.sites["size"] * sick + 0.3 * actions
        return ps.Step(np.vstack([draws.uniform(5) < chance, 1 - winter]), -loss.sum(axis=0))

    def menu(self, states):
        costs = np.where(states[:5] == 1, np.array([1.0, 2.0])[:, None, None], np.inf)
        return ps.AllowedTreatments(costs, budget=np.full(states.shape[-1], 3.0), max_treated=2)

    def definition(self):
        return ()


class Rate(ps.ActionSpace):
    """A kind of action that the package does not have: any share from 0 to 1."""

    options = ("harvest rate",)
    shape = ()

    def convert(self, actions):
        return actions.astype(float)

    def describe(self, action):
        return f"harvest {action:.0%}"


class AnyRate(ps.AllowedActions):
    def best(self, scores):
        return (0.25 * scores[0].astype(float)).clip(0, 1)

    def sample(self, scores, draws, temperature=1.0):
        noise = draws.generator().standard_normal(scores.shape)
        return self.best(scores + temperature * noise), noise

    def permits(self, actions):
        return (actions >= 0) & (actions <= 1)

    def marks(self, actions):
        return actions[None]


class Stock(ps.Problem):
    name = "stock"
    variables = (ps.Variable("stock", 0, 1),)
    actions = Rate()
    objective = ps.Discounted(0.8)

    def start(self, draws):
        return draws.uniform()

    def step(self, states, actions, draws):
        left = states * (1 - actions)
        return ps.Step(left + draws.uniform() * left * (1 - left), states[0] * actions)

    def menu(self, states):
        return AnyRate()

    def definition(self):
        return ()


def marsh(state, action, rng):
    reeds = state["reeds"] * (1 - action["cut"]) * (0.5 if action["water"] == "flood" else 1)
    reeds = reeds + rng.uniform(0, 2) * reeds * (1 - reeds / 10) + 0.1 * action["crews"]
    return {"reeds": max(reeds, 0)}, action["cut"] * state["reeds"] - 0.2 * action["crews"]


def deer(state, action, rng):
    herd = max(state["deer"] - 3 * (action == "cull"), 1)
    return {"deer": min(herd + rng.poisson(0.3 * herd), 12)}, -abs(herd - 5)
