"""The report's sections."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from policysearch.commands.report import findings
from policysearch.commands.report.lookup import lookup_table
from policysearch.core.text import plain_number
from policysearch.policies.preferences import WEIGHTS_NOTE
from policysearch.reports.outlook import draw_measure, shown_measures
from policysearch.reports.page import Page
from policysearch.runs.config import flatten
from policysearch.runs.outlooks import THIS_POLICY
from policysearch.runs.secrets import HIDDEN, is_secret, without_secrets

MOST_PANELS = 6
LONGEST_SETTING = 300  # characters


class Material(NamedTuple):
    """What a report is made from.

    Attributes:
        run, outlook, policy_table, config, provenance: the content of its folder's files. The table is all text.
        figure: of the policy.
        command: that made the run.
        folder: the run's, within its output folder.
    """

    run: dict[str, Any]
    figure: Figure | Path | None
    outlook: pd.DataFrame | None
    policy_table: pd.DataFrame | None
    provenance: Mapping[str, Any]
    why_no_outlook: str = ""
    config: Mapping[str, Any] = MappingProxyType({})
    command: str | None = None
    folder: str | None = None


def report_page(material: Material) -> Page:
    run = material.run
    page = Page(f"A policy for {run['problem']}")
    page.paragraph("A policy says what to do each year, given what is seen. This one comes from a model of the system.")
    page.heading("In short")
    page.items(findings.in_short(run))
    page.paragraph(findings.meaning_of_score(run))
    _add_policy(page, material)
    page.heading("How it compares")
    page.table(findings.comparison(run))
    _add_outlook(page, material)
    _add_risk(page, material)
    _add_assumptions(page, material)
    _add_repetition(page, material)
    return page


def _add_policy(page: Page, material: Material) -> None:
    run = material.run
    page.heading("What to do")
    for sentence in run.get("plain_words", ()):
        page.paragraph(sentence)
    if run["description"]:
        if run["description"][-1].startswith("otherwise"):
            page.paragraph("Each year, follow the first line that applies.")
        lines = [line for line in run["description"] if WEIGHTS_NOTE not in line]
        page.lines(lines)
        if lines != run["description"]:
            page.paragraph(
                "That is a summary, with the weightiest first. The policy adds up all of these, so it cannot be "
                "followed by hand. The analyst can turn each year's survey into a work plan, or search for plain rules."
            )
    if material.figure:
        page.figures(material.figure, description="The policy as a figure")
    if not run["description"]:
        _add_lookup(page, material)


def _add_lookup(page: Page, material: Material) -> None:
    run = material.run
    table = None if material.policy_table is None else lookup_table(material.policy_table)
    if table is None:
        page.paragraph(
            "The policy is too long to write out here. The analyst can give its action for any survey, or search for a "
            "few rules that do nearly as well."
        )
    else:
        page.paragraph("Look up this year's action by what is seen:")
        page.table(table)
    if run.get("randomizes"):
        page.paragraph(
            f"One decision is left to chance: {run['randomizes']}. A policy that never does that is within the "
            f"limit too, and scores {plain_number(run['value'] - run['plain_value'])} less."
        )


def _add_outlook(page: Page, material: Material) -> None:
    outlook = material.outlook
    if outlook is None and not material.why_no_outlook:
        return
    page.heading("What will happen")
    if outlook is None:
        page.paragraph(f"The policy could not be simulated. {material.why_no_outlook}")
        return
    risk = findings.risk_of(material.run)
    measures = shown_measures(outlook, risk, MOST_PANELS)
    page.paragraph(
        "The model was run many times from its start. Each line is the average of those futures, and its band holds 8 "
        "of 10 of them." + (" A dotted level is the one to stay clear of." if risk and risk.equals is None else "")
    )
    panels = [draw_measure(outlook, measure, risk) for measure in measures]
    page.figures(*panels, description=[f"{measure} by year" for measure in measures])
    page.paragraph(
        "Under this policy, these futures average as follows. Luck in the sample blurs the last digit or two."
    )
    page.table(_milestones(outlook, measures))


def _milestones(outlook: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    own = outlook[outlook["policy"] == THIS_POLICY]
    last = int(own["year"].max())
    means = own.set_index(["measure", "year"])["mean"]
    is_chance = own.groupby("measure")["low"].count() == 0
    rows = []
    for measure in filter(is_chance.__contains__, measures):
        write = findings.percent if is_chance[measure] else plain_number
        row = {"": measure}
        for year in dict.fromkeys((0, 1, min(5, last), last)):
            mean = means.get((measure, year))
            row[f"Year {year}" if year else "Start"] = "" if pd.isna(mean) else write(float(f"{mean:.3g}"))
        rows.append(row)
    return pd.DataFrame(rows)


def _add_risk(page: Page, material: Material) -> None:
    run = material.run
    page.heading("The risk")
    risk = findings.risk_of(run)
    if risk is None:
        page.paragraph("No limit on risk was set. The policy aims at the best average, however bad a bad year may be.")
    else:
        page.paragraph(findings.risk_in_words(run, risk))
        objective = run["objective"]
        if risk.measure == "share" and not objective["horizon"] and objective["discount"] < 1:
            page.paragraph("Later years count for less in that share, as they do in the score.")
        if material.outlook is not None and (worst := findings.worst_year(material.outlook, risk)):
            page.paragraph(worst)
    if spread := findings.spread_of_scores(run):
        page.paragraph(spread)
    if material.outlook is None:
        return
    extremes = _extremes(material.outlook, shown_measures(material.outlook, risk, MOST_PANELS))
    if len(extremes):
        page.paragraph(
            "In any year, at most 1 in 10 of this policy's simulated futures lay below Low, and as few above High."
        )
        page.table(extremes)


def _extremes(outlook: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    own = outlook[(outlook["policy"] == THIS_POLICY) & (outlook["year"] > 0) & outlook["measure"].isin(measures)]
    ends = own.groupby("measure", sort=False).agg(Low=("low", "min"), High=("high", "max")).dropna()
    return ends.map(plain_number).reset_index(names="")


def _add_assumptions(page: Page, material: Material) -> None:
    run = material.run
    page.heading("Assumptions and inputs")
    page.items(findings.how_sure(run))
    if "model" in run:
        page.paragraph(f"The model, as it was read: {run['model']}.")
    unused = ("discount", "horizon") if run["objective"].get("average") else ()
    settings = [
        (key, HIDDEN if is_secret(key) else _setting_text(value))
        for key, value in flatten(material.config.get("problem") or {})
        if value not in (None, "stored") and not key.startswith("_") and key not in unused
    ]
    if settings:
        page.table(pd.DataFrame(settings, columns=["Setting", "Value"]))
    inputs = [(Path(name).name, digest[:12]) for name, digest in material.provenance["inputs"].items()]
    if inputs:
        page.table(pd.DataFrame(inputs, columns=["Input file", "Start of its SHA-256"]))


def _setting_text(value: object) -> str:
    text = without_secrets(str(value))
    return text if len(text) <= LONGEST_SETTING else f"{text[:LONGEST_SETTING]} ..."


def _add_repetition(page: Page, material: Material) -> None:
    run = material.run
    page.heading("For the analyst")
    version = material.provenance["versions"].get("policysearch", "")
    date = material.provenance.get("finished", "")[:10]
    page.paragraph(f"This is the run {run['name']}, made by policysearch {version}{f' on {date}' if date else ''}.")
    if material.command:
        page.paragraph("This command repeats it:")
        page.lines([material.command])
    else:
        page.paragraph(
            f"It was made in Python, by ps.{run['command']} with seed {run['seed']}; that script repeats it."
        )
    if material.config and material.folder:
        page.paragraph("From the output folder, this repeats it with the inputs that were kept, and checks the result:")
        page.lines([f"policysearch rerun {shlex.quote(material.folder)}"])
    page.items(run["remarks"])
