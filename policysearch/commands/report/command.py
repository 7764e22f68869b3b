"""From a run folder, or a result that is still in memory, to its report."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from policysearch.commands.reopen import reopened_policy
from policysearch.commands.report.findings import USUAL, is_whole_run
from policysearch.commands.report.page import Material, report_page
from policysearch.errors import PolicySearchError
from policysearch.numerics.compute import ensure_threads
from policysearch.runs.best_known import paired_gain, share_episodes
from policysearch.runs.command_line import command_line
from policysearch.runs.identity import versions
from policysearch.runs.outlooks import THIS_POLICY, outlooks_beside_rules
from policysearch.runs.results import Result
from policysearch.runs.stored import (
    OUTLOOK,
    REPORT,
    StoredRun,
    open_run,
    policy_figure,
    read_config,
    read_provenance,
    read_table,
)
from policysearch.simulation.outlook import side_by_side

LARGEST_TABLE = 1_000_000  # bytes, beyond which a policy's table is too long for the page
MOST_CELLS = 30_000  # states x years of such a table in memory

Source = str | Path | Result


def report(run_dir: Source, *, to: str | Path | None = None, usual: Source | None = None, trust: bool = False) -> Path:
    """Write one page that needs no other file, and return its path.

    It has the policy, what that gains and loses, what will happen, the risk, the assumptions and how to repeat the run.

    Args:
        run_dir: a run's folder, or a result.
        to: the file to write. By default it is report.html in the run's folder, or for a result in the current one.
        usual: a run that evaluates the usual practice on the same problem. By default, the first fixed rule stands in.
        trust: allows code that comes with a folder of format 1, whose outlook must be simulated.

    >>> ps.report(ps.solve(ps.Fire())).name
    'report.html'
    """
    material = _gather(run_dir, trust)
    if usual is not None:
        material = _with_usual_practice(material, _gather(usual, trust))
    if to is None:
        to = Path(REPORT) if isinstance(run_dir, Result) else open_run(run_dir).folder / REPORT
    path = Path(to).expanduser().absolute()
    if path.is_dir() or path.suffix.lower() not in (".html", ".htm"):
        raise PolicySearchError(f"A report is a web page, so it cannot be {path}; name a file that ends in .html.")
    return report_page(material).save(path)


def _gather(source: Source, trust: bool) -> Material:
    with ensure_threads():
        return _from_result(source) if isinstance(source, Result) else _from_folder(open_run(source), trust)


def _from_result(result: Result) -> Material:
    solution = result.score.solution
    is_short = solution is not None and solution.policy_pairs.size <= MOST_CELLS
    table = result.yearly_table() if is_short else None
    if is_short and table is None:
        table = result.policy_table()
    figure = result.plot("policy")
    assert isinstance(figure, Figure)
    return Material(
        run=result.record(),
        figure=figure,
        outlook=result.outlook() if result.outlooks else None,
        policy_table=None if table is None else table.astype(str),
        provenance={"versions": versions(), "inputs": {}},
    )


def _from_folder(run: StoredRun, trust: bool) -> Material:
    folder = run.folder
    tables = [folder / name for name in ("policy_by_year.csv", "policy.csv")]
    table = next(filter(Path.exists, tables), None)
    outlook, why_none = _stored_outlook(run, trust)
    return Material(
        run=run.result,
        figure=policy_figure(folder),
        outlook=outlook,
        why_no_outlook=why_none,
        policy_table=read_table(table) if table and table.stat().st_size <= LARGEST_TABLE else None,
        config=read_config(folder),
        provenance=read_provenance(folder),
        command=command_line(run),
        folder=f"{folder.parent.name}/{folder.name}",
    )


def _stored_outlook(run: StoredRun, trust: bool) -> tuple[pd.DataFrame | None, str]:
    """The outlook, or why there is none. A folder that lacks one, as all of format 1 do, has its policy simulated."""
    if (run.folder / OUTLOOK).exists():
        return read_table(run.folder / OUTLOOK, text_columns=("policy", "measure")), ""
    if is_whole_run(run.result):
        return None, ""
    try:
        with reopened_policy(run, trust) as policy:
            rules = [name for name in run.result["rules"] if name in policy.problem.rules()]
            return side_by_side(outlooks_beside_rules(policy, rules, run.result.get("episodes"))), ""
    except PolicySearchError as error:
        return None, str(error)


def _with_usual_practice(material: Material, usual: Material) -> Material:
    """With the other run as the first of the fixed rules."""
    run, other = material.run, usual.run
    if other["problem_fingerprint"] != run["problem_fingerprint"]:
        raise PolicySearchError(
            f"The usual practice was run on {other['title']}, which is another problem than {run['title']}; evaluate "
            "it with the same problem, objective and risk settings."
        )
    gain: dict[str, Any] = {"gain": run["value"] - other["value"], "gain_low": None, "gain_high": None}
    if share_episodes(run, other):
        gain = paired_gain(run, other)
    rule = other | gain | {"description": "; ".join(line for line in other["description"] if not line.startswith(" "))}
    outlook = material.outlook
    if outlook is not None and usual.outlook is not None:
        theirs = usual.outlook[usual.outlook["policy"] == THIS_POLICY].assign(policy=USUAL)
        is_own = outlook["policy"] == THIS_POLICY
        outlook = pd.concat([outlook[is_own], theirs, outlook[~is_own]])
    return material._replace(run=run | {"rules": {USUAL: rule} | run["rules"]}, outlook=outlook)
