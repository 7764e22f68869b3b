"""Searches on users' site models that are small enough for brute force, beside the optimum."""

import itertools
import sys
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab

import policysearch as ps
from experiments.site_models import FROGS, WEED, WILDFIRE, SiteModel


class BruteForce:
    """Every state and every plan of a model, with a transition matrix for each plan."""

    def __init__(self, model: SiteModel) -> None:
        settings, problem = model.settings, model.problem()
        self.discount = settings["discount"]
        sites, variables = problem.sites, settings["variables"]
        ranges = [range(high + 1) for _, high in variables.values() for _ in sites.names]
        self.states = np.array(list(itertools.product(*ranges))).T
        state = dict(zip(variables, np.split(self.states, len(variables)), strict=True))
        starting = [(state[name] == value).all(axis=0) for name, value in settings.get("start", {}).items()]
        self.start = np.all([np.ones(self.states.shape[1], bool), *starting], axis=0)

        costs = [settings["sites"].get(cost, cost) * np.ones(len(sites)) for cost in settings["treatments"].values()]
        costs = np.vstack([np.zeros(len(sites)), *costs])
        plans = itertools.product(range(len(costs)), repeat=len(sites))
        self.plans = [plan for plan in plans if costs[plan, range(len(sites))].sum() <= settings["budget"]]
        matrices, rewards = [], []
        for plan in self.plans:
            treated = {name: np.array(plan)[:, None] == t for t, name in enumerate(settings["treatments"], start=1)}
            cases = list(model.chances(state, treated, sites))
            matrices.append(sum(independent(chance, after) for chance, _, after in cases))
            rewards.append(sum(chance * reward for chance, reward, _ in cases))
        self.transitions = sparse.vstack(matrices, format="csr")
        self.rewards = np.concatenate(rewards)

    def values(self, plans: np.ndarray) -> np.ndarray:
        """Of taking in each state the plan with this number."""
        rows = plans * len(plans) + np.arange(len(plans))
        system = sparse.eye_array(len(plans)) - self.discount * self.transitions[rows]
        return bicgstab(system, self.rewards[rows], rtol=1e-12)[0]

    def optimum(self) -> float:
        """By value iteration."""
        values = np.zeros(self.states.shape[1])
        for _ in range(int(np.log(1e-9) / np.log(self.discount))):
            values = (
                (self.rewards + self.transitions @ (self.discount * values)).reshape(len(self.plans), -1).max(axis=0)
            )
        return values[self.start].mean()

    def value(self, policy: ps.Policy) -> float:
        numbers = {plan: number for number, plan in enumerate(self.plans)}
        plans = [numbers[tuple(plan)] for plan in policy.act(self.states.astype(float)).T.tolist()]
        return self.values(np.array(plans))[self.start].mean()


def independent(chance: np.ndarray, after: dict[str, np.ndarray]) -> sparse.csr_array:
    """(states, next states): `chance` times the product of each variable's chances at each site."""

    def extend(so_far: sparse.csr_array, factor: np.ndarray) -> sparse.csr_array:
        entries = so_far.tocoo()
        data = entries.data[:, None] * factor[entries.row]
        entry, value = np.nonzero(data)
        places = entries.row[entry], entries.col[entry] * factor.shape[1] + value
        return sparse.csr_array((data[entry, value], places), (len(factor), so_far.shape[1] * factor.shape[1]))

    factors = [at_site for variable in after.values() for at_site in variable]
    return reduce(extend, factors, sparse.csr_array((chance * np.ones(len(factors[0])))[:, None]))


def main(seeds: int = 3) -> None:
    for model in (WILDFIRE, WEED, FROGS):
        truth, problem = BruteForce(model), model.problem()
        optimum = truth.optimum()
        print(f"{problem.name}: {problem.summary()}; the optimum is {optimum:.4f}")
        searches = {
            "the default search": (None, None),
            "mlp by actor_critic": (ps.MLP(problem), ps.ActorCritic()),
            "priority by gp_ei": (None, ps.GPEI()),
        }
        best_rule = max((ps.FixedRule(problem, name) for name in problem.rules()), key=truth.value)
        policies = {"the best fixed rule": [best_rule]}
        for name, (start, optimizer) in searches.items():
            policies[name] = [ps.search(problem, start, optimizer, seed=seed).searched.policy for seed in range(seeds)]
        for name, found in policies.items():
            regrets = [100 * (optimum - truth.value(policy)) / abs(optimum) for policy in found]
            print(f"  {name:<22}median {np.median(regrets):5.2f} %, worst {max(regrets):5.2f} %", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
