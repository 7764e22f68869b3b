"""The four findings of Dietterich, Taleghan and McGregor's Tamarisk study, put to the estimated policies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from policysearch.ecosystems.tamarisk.model import Tamarisk, require_river
from policysearch.ecosystems.tamarisk.treatments import ERADICATE, PLANT, RESTORE, TREATMENTS
from policysearch.errors import PolicySearchError
from policysearch.formats.storage import read_json
from policysearch.numerics.compute import Array
from policysearch.planning.auto import AutoSolver
from policysearch.planning.evaluation import policy_pairs
from policysearch.policies import load_policy
from policysearch.reports.page import Page
from policysearch.runs.config import build
from policysearch.runs.optimum import optimal_solution
from policysearch.runs.stored import read_config

ZONES = ("headwaters", "midstream", "outlet")
ESTIMATED = "estimated policy"
OPTIMAL = "exact optimum"
PRESETS = {"tamarisk", "tamarisk_no_upstream", "tamarisk_exogenous"}
HEADINGS = {  # of the entries of result.json that are shown
    "title": "problem",
    "simulator_steps": "samples",
    "model_optimum": "the model's own optimum",
    "optimum_low": "interval from",
    "optimum_high": "to",
    "optimum": "true optimum",
    "regret_percent": "regret (%)",
    "noise_states": "states whose advice is noise",
}


class Behaviour:
    """What a policy does on a river, computed exactly. `pairs` is the state-action pair that it takes in each state.

    Attributes:
        uses: the discounted number of times that a reach of each zone (row) gets each treatment (column).
        shares: each treatment's share of all treatments on the river.
    """

    def __init__(self, river: Tamarisk, pairs: Array) -> None:
        self.river = river
        self.chain = river.mdp.follow(pairs)
        self.treatments = river.actions.decode(self.chain.actions)  # (reaches, states)
        is_headwater = np.array([not above for above in river.river.tributaries])
        is_outlet = river.river.depth == 0
        self.zones = {"headwaters": is_headwater, "midstream": ~is_headwater & ~is_outlet, "outlet": is_outlet}

        uses = {}
        for treatment in (ERADICATE, PLANT, RESTORE):
            uses[TREATMENTS[treatment]] = {zone: self._discounted_uses(zone, treatment) for zone in ZONES}
        self.uses = pd.DataFrame(uses)
        reaches = [self.zones[zone].sum() for zone in ZONES]
        totals = self.uses.mul(reaches, axis=0).sum()
        self.shares = totals / totals.sum()

    def clearing_step(self, zone: str, steps: int = 40) -> float:
        """The mean step at which a zone's reaches are cleared, from a fully invaded river."""
        invaded = np.repeat([self.river.slots, 0], self.river.reaches)[:, None]
        start = self.river.index(invaded)[0]
        cleared = self._treated_share(zone, [ERADICATE, RESTORE])  # by the state now, and then a step further each time
        by_step = []
        for _ in range(steps):
            by_step.append(cleared[start])
            cleared = self.chain.expect(cleared)
        weights = np.array(by_step) + 1e-300  # a zone may never be cleared
        return float(np.average(np.arange(1, steps + 1), weights=weights))

    def _treated_share(self, zone: str, treatments: list[int]) -> Array:
        """In each state, the share of a zone's reaches that get one of these treatments."""
        return np.isin(self.treatments[self.zones[zone]], treatments).mean(axis=0)

    def _discounted_uses(self, zone: str, treatment: int) -> float:
        counting = replace(self.chain, rewards=self._treated_share(zone, [treatment]))
        values = AutoSolver().solve(counting, self.river.objective).values
        return float(self.river.start_distribution() @ values)


class Check(NamedTuple):
    """One test of one of the study's findings."""

    finding: str
    test: str
    holds: bool
    figures: str


def loss_from_eradicating_only(river: Tamarisk) -> float:
    """What is lost, in % of the optimum, if eradication is the only treatment."""
    never_plants = (river.actions.decode(river.mdp.actions) <= ERADICATE).all(axis=0)
    restricted = river.mdp.follow(np.flatnonzero(never_plants))
    start = river.start_distribution()
    optimum = start @ AutoSolver().solve(river.mdp, river.objective).values
    restricted_optimum = start @ AutoSolver().solve(restricted, river.objective).values
    return float(100 * (optimum - restricted_optimum) / abs(optimum))


def tamarisk_study(folders: Sequence[Path]) -> Page:
    """The study's page, from a run of `estimate` on each of the three presets."""
    behaviours = {}  # by the river's name, and then by policy
    runs = {}
    for folder in folders:
        river = require_river(build("problem", read_config(folder)), "of this study")
        behaviours[river.name] = {
            ESTIMATED: Behaviour(river, policy_pairs(river, load_policy(river, folder))),
            OPTIMAL: Behaviour(river, optimal_solution(river, cache_dir=None).pairs),
        }
        runs[folder] = read_json(folder / "result.json")
    if missing := PRESETS - set(behaviours):
        raise PolicySearchError(f"The study's report needs a run on {missing.pop()}; run all three presets.")

    page = Page("The Tamarisk study")
    page.paragraph(
        "Each state and action was sampled until every outcome's interval was narrow, and the estimated model was "
        "solved. The talk does not give all of its constants, and ours are not tuned to its findings. Each finding "
        "is judged on the estimated policy, with the exact optimum beside it."
    )
    page.table(pd.DataFrame(runs.values())[list(HEADINGS)].rename(columns=HEADINGS))
    page.heading("The findings")
    page.table(_findings(behaviours))
    for folder, run in runs.items():
        page.heading(run["title"])
        page.paragraph("The discounted number of treatments that a reach of each zone gets, from the usual start.")
        tables = {policy: behaviour.uses for policy, behaviour in behaviours[run["problem"]].items()}
        page.table(pd.concat(tables, names=["policy", "zone"]).round(3).reset_index())
        page.figures(folder / "policy.png", description="What the estimated policy does in each reach")
    return page


def _findings(behaviours: dict[str, dict[str, Behaviour]]) -> pd.DataFrame:
    """A row for each test on each river, with a verdict for each policy."""
    losses = {name: loss_from_eradicating_only(policies[ESTIMATED].river) for name, policies in behaviours.items()}
    rows = []
    for name, policies in behaviours.items():
        for policy, behaviour in policies.items():
            checks = list(_check_zones(behaviour))
            if name == "tamarisk_no_upstream":
                checks += _check_sweep(behaviour)
            if name == "tamarisk_exogenous":
                checks += _check_eradication(behaviour, losses)
            for check in checks:
                verdict = "holds" if check.holds else "does not hold"
                rows.append((check.finding, check.test, name, policy, f"{verdict}: {check.figures}"))
    table = pd.DataFrame(rows, columns=["finding", "test", "problem", "policy", "verdict"])
    table = table.pivot(index=["finding", "test", "problem"], columns="policy", values="verdict")
    return table.rename_axis(columns=None).reset_index()


def _check_zones(behaviour: Behaviour) -> Iterator[Check]:
    restored = behaviour.uses["restore"].round(3)
    yield Check(
        finding="1. Restore midstream",
        test="A midstream reach is restored more often than any other",
        holds=restored.idxmax() == "midstream",
        figures=_by_zone(restored),
    )
    planted = behaviour.uses["plant"].round(3)
    yield Check(
        finding="2. Plant upstream",
        test="A headwater is planted at least 0.01 times",
        holds=planted["headwaters"] >= 0.01,
        figures=_by_zone(planted),
    )


def _check_sweep(behaviour: Behaviour) -> Iterator[Check]:
    finding = "3. Sweep downstream"
    steps = [behaviour.clearing_step(zone) for zone in ZONES]
    yield Check(
        finding,
        test="On a fully invaded river, the mean step of clearing rises downstream",
        holds=steps == sorted(steps),
        figures=_by_zone(steps),
    )
    share = behaviour.shares["eradicate"]
    yield Check(
        finding, test="Most treatments are eradication alone", holds=share > 0.5, figures=f"{100 * share:.0f} %"
    )


def _check_eradication(behaviour: Behaviour, losses: dict[str, float]) -> Iterator[Check]:
    finding = "4. Eradication alone is weak"
    loss = losses[behaviour.river.name]
    yield Check(
        finding,
        test="It loses more than on either river without arrivals",
        holds=loss == max(losses.values()),
        figures=", ".join(f"{each:.3g} % on {river}" for river, each in losses.items()),
    )
    yield Check(finding, test="It loses over 10 %", holds=loss > 10, figures=f"{loss:.3g} %")
    share = 1 - behaviour.shares["eradicate"]
    yield Check(finding, test="Most treatments plant natives", holds=share > 0.5, figures=f"{100 * share:.0f} %")


def _by_zone(values: Sequence[float]) -> str:
    return ", ".join(f"{zone} {value:.3g}" for zone, value in zip(ZONES, values, strict=True))
