"""The commands that work on existing runs. They take paths, not Hydra overrides.

Each imports what it needs only after reading its arguments, so that help and errors come at once.
"""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from policysearch.cli.main import FOLDER_COMMANDS
from policysearch.errors import PolicySearchError


class Parser(argparse.ArgumentParser):
    """A parser with one-line errors, and the arguments that several commands share."""

    def error(self, message: str) -> NoReturn:
        raise PolicySearchError(f"{message}; see `{self.prog} --help`.")

    def add_output_dir(self) -> None:
        def folder(text: str) -> Path:
            return Path(text.removeprefix("output_dir=")).expanduser().absolute()

        self.add_argument("output_dir", nargs="?", default="outputs", type=folder, help="default: outputs")

    def add_run_dir(self) -> None:
        self.add_argument("run_dir", type=Path)
        self.add_argument("--trust", action="store_true", help="run code that comes with the folder")


def _folder(text: str) -> Path:
    return Path(text).expanduser()


def run(command: str, arguments: list[str]) -> None:
    handlers = {"compare": _compare, "report": _report, "advise": _advise, "rerun": _rerun, "sync": _sync, "ui": _ui}
    parser = Parser(prog=f"policysearch {command}", description=FOLDER_COMMANDS[command])
    handlers[command](parser, arguments)


def _compare(parser: Parser, arguments: list[str]) -> None:
    parser.add_output_dir()
    parser.add_argument("--to", type=_folder, help="the folder to write; default: OUTPUT_DIR/reports")
    options = parser.parse_args(arguments)
    from policysearch.cli.jobs import show_in_mlflow
    from policysearch.commands.compare import FURTHER_RULES, compare, for_display, series_for_display
    from policysearch.reports.console import print_frame, say

    comparison = compare(options.output_dir)
    for problem, rows in comparison.table.groupby("problem", sort=False):
        print_frame(problem, for_display(rows.drop(columns="kind")))
        if caveat := comparison.caveat(problem):
            say(caveat)
    for problem, rows in comparison.further_rules.groupby("problem", sort=False):
        print_frame(f"{FURTHER_RULES} on {problem}", for_display(rows))
    for series in comparison.series:
        print_frame(series.title, series_for_display(series))
        for verdict in series.verdicts:
            say(verdict)
    print_frame("What if the model is wrong?", comparison.robustness())
    print_frame("Missing or failed runs", comparison.missing)
    files = comparison.save(options.to or options.output_dir / "reports")
    say(f"Report: {files[0]}, with its tables as CSV beside it.")
    if not options.to:
        show_in_mlflow(options.output_dir, lambda tracker: tracker.publish_report(files))


def _report(parser: Parser, arguments: list[str]) -> None:
    parser.add_run_dir()
    parser.add_argument("--usual", type=Path, help="a run that evaluates the usual practice; default: a fixed rule")
    parser.add_argument("--to", type=_folder, help="the file to write; default: RUN_DIR/report.html")
    options = parser.parse_args(arguments)
    from policysearch.cli.jobs import write_report

    write_report(options.run_dir, to=options.to, usual=options.usual, trust=options.trust)


def _advise(parser: Parser, arguments: list[str]) -> None:
    parser.add_run_dir()
    parser.add_argument("states", type=Path, help="a table of plants per reach, or of state variables")
    parser.add_argument("--year", type=int, default=1, help="of a finite horizon; default: 1")
    parser.add_argument("--to", type=_folder, help="the folder to write; default: RUN_DIR/advice/STATES")
    options = parser.parse_args(arguments)
    from policysearch.commands.advise import advise
    from policysearch.reports.console import print_frame, say
    from policysearch.runs.stored import open_run

    advice = advise(options.run_dir, options.states, year=options.year, trust=options.trust)
    print_frame("What to do", advice.plan)
    if "cost" in advice.plan:
        cost = advice.plan["cost"].sum()
        say(f"The cost is {cost:,.6g} in all.\n" if len(advice.plan) else "Treat nothing.\n")
    print_frame("What to expect", advice.outcome)
    for remark in advice.remarks:
        say(remark)
    files = advice.save(options.to or open_run(options.run_dir).folder / "advice" / options.states.stem)
    say(f"Both tables, as CSV, and a figure are in {files[0].parent}." if files[1:] else f"The table is {files[0]}.")


def _rerun(parser: Parser, arguments: list[str]) -> None:
    parser.add_run_dir()
    options = parser.parse_args(arguments)
    from policysearch.commands.rerun import rerun
    from policysearch.reports.console import progress_bar, say

    with progress_bar("rerun") as progress:
        repeat = rerun(options.run_dir, trust=options.trust, progress=progress)
    if not repeat.changes:
        say("The versions and inputs are the same.")
    for line in repeat.changes + repeat.differences:
        say(line)
    if repeat.matches:
        say("The result matches.")
    elif repeat.repeatable:
        raise PolicySearchError("The result does not match; for that, use the versions and inputs in provenance.json.")
    else:
        say("The result does not match, as its record foresees: it depends on the timing of threads, or a time limit.")


def _sync(parser: Parser, arguments: list[str]) -> None:
    parser.add_output_dir()
    output_dir = parser.parse_args(arguments).output_dir
    from policysearch.commands.ui import sync

    added = sync(output_dir)
    print(f"MLflow now shows every run; {added:,} were added.")


def _ui(parser: Parser, arguments: list[str]) -> None:
    parser.add_output_dir()
    parser.add_argument("--port", type=int, help="default: 5000, or a free one")
    options = parser.parse_args(arguments)
    from policysearch.commands.ui import serve_ui

    with serve_ui(options.output_dir, options.port) as (links, server), suppress(KeyboardInterrupt):
        for name, link in links.items():
            print(f"{name}: {link}")
        print("Press Ctrl-C to stop.", flush=True)
        server.wait()
