"""The four findings of Dietterich, Taleghan and McGregor's Tamarisk study, put to the estimated policies."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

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
POLICIES = ("estimated policy", "exact optimum")


class Conduct:
    """What a policy does on a river, computed exactly."""

    def __init__(self, river: Tamarisk, pairs: Array) -> None:
        self.river, self.chain = river, river.mdp.follow(pairs)
        self.plans = river.actions.decode(self.chain.actions)
        headwater = np.array([not above for above in river.river.tributaries])
        self.zones = dict(
            zip(ZONES, (headwater, ~headwater & (river.river.depth > 0), river.river.depth == 0), strict=True)
        )
        uses = {
            TREATMENTS[t]: {z: self._total(self._share(z, [t])) for z in ZONES} for t in (ERADICATE, PLANT, RESTORE)
        }
        self.uses = pd.DataFrame(uses)  # discounted, for each reach of a zone
        totals = self.uses.mul([self.zones[zone].sum() for zone in ZONES], axis=0)
        self.shares = totals.sum() / totals.sum().sum()

    def _share(self, zone: str, treatments: list[int]) -> Array:
        return np.isin(self.plans[self.zones[zone]], treatments).mean(axis=0)

    def _total(self, rewards: Array) -> float:
        values = AutoSolver().solve(replace(self.chain, rewards=rewards), self.river.objective).values
        return float(self.river.start_distribution() @ values)

    def clearing_step(self, zone: str, steps: int = 40) -> float:
        """The mean step of a zone's clearings, from a fully invaded river."""
        invaded = np.repeat([self.river.slots, 0], self.river.reaches)[:, None]
        chances, start, expected = [], self.river.index(invaded)[0], self._share(zone, [ERADICATE, RESTORE])
        for _ in range(steps):
            chances.append(expected[start])
            expected = self.chain.expect(expected)
        return float(np.average(np.arange(1, steps + 1), weights=np.array(chances) + 1e-300))


def loss_from_eradicating_only(river: Tamarisk) -> float:
    """In % of the optimum."""
    mdp, start = river.mdp, river.start_distribution()
    narrowed = mdp.follow(np.flatnonzero((river.actions.decode(mdp.actions) <= ERADICATE).all(axis=0)))
    best, limited = (start @ AutoSolver().solve(model, river.objective).values for model in (mdp, narrowed))
    return float(100 * (best - limited) / abs(best))


def tamarisk_study(folders: Sequence[Path]) -> Page:
    page, conducts, runs = Page("The Tamarisk study"), {}, {}
    for folder in folders:
        river = require_river(build("problem", read_config(folder)), "of this study")
        policies = policy_pairs(river, load_policy(river, folder)), optimal_solution(river, None).pairs
        conducts[river.name] = dict(zip(POLICIES, (Conduct(river, pairs) for pairs in policies), strict=True))
        runs[folder] = read_json(folder / "result.json")
    if missing := {"tamarisk", "tamarisk_no_upstream", "tamarisk_exogenous"} - set(conducts):
        raise PolicySearchError(f"The study's report needs a run on {missing.pop()}; run all three presets.")
    page.paragraph(
        "Each state and action was sampled until every outcome's interval was narrow, and the estimated model was "
        "solved. The talk does not give all of its constants, and ours are not tuned to its findings. Each finding "
        "is judged on the estimated policy, with the exact optimum beside it."
    )
    columns = {"title": "problem", "simulator_steps": "samples", "model_optimum": "the model's own optimum"}
    columns |= {"optimum_low": "interval from", "optimum_high": "to", "optimum": "true optimum"}
    columns |= {"regret_percent": "regret (%)", "noise_states": "states whose advice is noise"}
    page.table(pd.DataFrame(runs.values())[list(columns)].rename(columns=columns))
    page.heading("The findings")
    page.table(_findings(conducts))
    for folder, run in runs.items():
        page.heading(run["title"])
        page.paragraph("The discounted number of treatments that a reach of each zone gets, from the usual start.")
        tables = {name: conduct.uses for name, conduct in conducts[run["problem"]].items()}
        page.table(pd.concat(tables, names=["policy", "zone"]).round(3).reset_index())
        page.figures(folder / "policy.png", description="What the estimated policy does in each reach")
    return page


def _findings(conducts: dict[str, dict[str, Conduct]]) -> pd.DataFrame:
    losses = {name: loss_from_eradicating_only(both[POLICIES[0]].river) for name, both in conducts.items()}
    rows = []

    def judge(finding: str, test: str, name: str, policy: str, holds: bool, figures: str) -> None:
        rows.append((finding, test, name, policy, f"{'holds' if holds else 'does not hold'}: {figures}"))

    def by_zone(values: Sequence[float]) -> str:
        return ", ".join(f"{zone} {value:.3g}" for zone, value in zip(ZONES, values, strict=True))

    for name, both in conducts.items():
        for policy, conduct in both.items():
            restore, plant, shares = conduct.uses["restore"].round(3), conduct.uses["plant"].round(3), conduct.shares
            test = "A midstream reach is restored more often than any other"
            judge("1. Restore midstream", test, name, policy, restore.idxmax() == "midstream", by_zone(restore))
            test = "A headwater is planted at least 0.01 times"
            judge("2. Plant upstream", test, name, policy, plant["headwaters"] >= 0.01, by_zone(plant))
            if name == "tamarisk_no_upstream":
                finding, steps = "3. Sweep downstream", [conduct.clearing_step(zone) for zone in ZONES]
                test = "On a fully invaded river, the mean step of clearing rises downstream"
                judge(finding, test, name, policy, steps == sorted(steps), by_zone(steps))
                test, share = "Most treatments are eradication alone", shares["eradicate"]
                judge(finding, test, name, policy, share > 0.5, f"{100 * share:.0f} %")
            if name == "tamarisk_exogenous":
                finding, test = "4. Eradication alone is weak", "It loses more than on either river without arrivals"
                figures = ", ".join(f"{loss:.3g} % on {river}" for river, loss in losses.items())
                judge(finding, test, name, policy, losses[name] == max(losses.values()), figures)
                judge(finding, "It loses over 10 %", name, policy, losses[name] > 10, f"{losses[name]:.3g} %")
                test, share = "Most treatments plant natives", 1 - shares["eradicate"]
                judge(finding, test, name, policy, share > 0.5, f"{100 * share:.0f} %")
    table = pd.DataFrame(rows, columns=["finding", "test", "problem", "policy", "verdict"])
    return (
        table.pivot(index=["finding", "test", "problem"], columns="policy", values="verdict")
        .rename_axis(columns=None)
        .reset_index()
    )
