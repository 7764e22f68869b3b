"""What `estimate` returns."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from policysearch.commands.estimate.assessment import FEW_OBSERVATIONS
from policysearch.estimation.model import UNKNOWN
from policysearch.formats.storage import write_csv
from policysearch.problems.files.export import export
from policysearch.problems.tabular.model import TabularProblem
from policysearch.runs.results import Result

UNDECIDED = "(undecided)"  # the action shown where advice is withheld


@dataclass(kw_only=True, repr=False)
class Estimated(Result):
    """An estimated model, its optimal policy, and how far those can be trusted.

    Attributes:
        model: the estimate, which can be solved, reduced and exported like any known problem.
        trust: a row for each state. It has the `observations` of the advised action, its `support` (the share of
            resampled models in which it is optimal), and whether the advice may be only sampling `noise`.
        unknown: the pairs that were never observed, for a model from records alone.

    >>> _ = Path("plots.csv").write_text("state,action,reward,next_state\\n" + "a,rest,1,a\\n" * 10)
    >>> found = ps.estimate(records="plots.csv", discount=0.5, resamples=20)
    >>> found.trust.to_dict("records")
    [{'observations': 10.0, 'support': 1.0, 'noise': False}]
    """

    model: TabularProblem
    trust: pd.DataFrame
    unknown: pd.DataFrame | None

    def policy_table(self, year: int = 1) -> pd.DataFrame | None:
        table = super().policy_table(year)
        if table is None or year > 1:
            return table
        table["value"] = table["value"].mask(table["action"] == UNKNOWN)
        table.loc[self.details["withheld_states"], ["action", "value"]] = UNDECIDED, np.nan
        clashing_names = {name: f"state_{name}" for name in self.trust}  # a state variable may be called `noise`
        return table.rename(columns=clashing_names).join(self.trust)

    def remarks(self) -> list[str]:
        details = self.details
        lines = [
            f"The estimated optimum is {details['estimated_optimum']:.6g}; its {100 * details['confidence']:g} % "
            f"interval runs from {details['optimum_low']:.6g} to {details['optimum_high']:.6g}.",
            f"In {details['noise_states']:,} of {len(self.trust):,} states the advice may be only sampling noise; "
            "policy.csv marks them.",
        ]
        if not details["bounded_rewards"]:
            lines.append(
                f"An outcome with a chance under {details['missed_outcome_chance']:.2g} may never have been seen. The "
                "interval allows for that, but not for a reward beyond all that were."
            )
        if details["thin_pairs"]:
            lines.append(f"{details['thin_pairs']:,} pairs have under {FEW_OBSERVATIONS} observations.")
        if details["unknown_pairs"]:
            lines.append(
                f"{details['unknown_pairs']:,} pairs were never observed, and are not advised; unknown.csv lists them."
            )
        if details["unknown_states"]:
            lines.append(
                f"States that were reached but never left have no known worth: {details['unknown_states']:,}. The "
                "advice takes the worst case for them, and the interval reaches the best."
            )
        if details["withheld_states"]:
            lines.append(f"In {len(details['withheld_states']):,} states no advice is given. {details['withheld_why']}")
        return [*lines, *super().remarks(), "The model is model.npz in the run folder, for problem=file."]

    def write_files(self, folder: Path) -> None:
        export(self.model, folder / "model.npz")
        if self.unknown is not None:
            write_csv(self.unknown, folder / "unknown.csv")
