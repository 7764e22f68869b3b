"""The entry point. It imports only what the chosen command needs, so that help and errors come at once."""

import io
import os
import signal
import sys
import traceback
from importlib import import_module

from policysearch import __version__
from policysearch.errors import PolicySearchError, check_choice

HYDRA_COMMANDS = {
    "search": "find a good policy by simulation",
    "solve": "compute the optimal policy exactly",
    "evaluate": "the value of a policy, and the spread of its outcomes",
    "reduce": "a model of at most K states, or K rules, that loses as little as possible",
    "estimate": "a model from a simulator or from field records, and its optimal policy",
    "check": "what is wrong with your own simulator",
    "export": "write a model to .mat, .npz or a table of transitions",
}
FOLDER_COMMANDS = {
    "compare": "one table and report over the runs in a folder",
    "report": "one page on a run, to hand to a manager",
    "advise": "a run's actions for surveyed states, and what to expect",
    "rerun": "repeat a run, and say whether it matches",
    "sync": "bring MLflow in line with the run folders",
    "ui": "MLflow's UI on the runs in a folder",
}
COMMANDS = HYDRA_COMMANDS | FOLDER_COMMANDS
USAGE = """Near-optimal, explainable policies for managing ecosystems.

usage: policysearch COMMAND [key=value ...]

{}

Start with `policysearch search`. `policysearch COMMAND --help` lists a command's settings.
""".format("\n".join(f"  {name:<10}{purpose}" for name, purpose in COMMANDS.items()))


def main(arguments: list[str] | None = None) -> int:
    """Run a command, by default that in `sys.argv`, and return the exit status."""
    escape_unencodable_output()
    if arguments is None:
        arguments = sys.argv[1:]
    command, *rest = arguments or ["--help"]
    if command == "--version":
        print(f"policysearch {__version__}")
        return 0
    if command in ("-h", "--help", "help"):
        print(USAGE, end="")
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        check_choice("command", command, COMMANDS)
        module = "hydra_app" if command in HYDRA_COMMANDS else "folders"
        import_module(f"policysearch.cli.{module}").run(command, rest)
    except Exception as error:
        notes = getattr(error, "__notes__", ())
        print(f"error: {explain(error)}", *notes, sep="\n", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        return 130
    return 0


def escape_unencodable_output() -> None:
    """Write a character that the output cannot take, such as ā in a Windows log, as its code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def explain(error: BaseException) -> str:
    """An exception as one line for the user. POLICYSEARCH_TRACEBACK also prints its traceback."""
    if os.environ.get("POLICYSEARCH_TRACEBACK"):
        traceback.print_exception(error)
    if isinstance(error, MemoryError):
        return "The machine ran out of memory; use a smaller model or fewer episodes."
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror or error}{place}; check the path, its permissions and the free space."
    if isinstance(error, PolicySearchError):
        return " ".join(str(error).splitlines())
    from policysearch.usercode.loading import explain_exception

    return f"{explain_exception(error)}; set POLICYSEARCH_TRACEBACK=1 to see where."
