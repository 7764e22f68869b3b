"""Reading run folders of any released format. A damaged one costs only itself."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from policysearch.digest import digest
from policysearch.errors import PolicySearchError
from policysearch.formats.storage import read_csv, read_json
from policysearch.policies.saved import RENAMED
from policysearch.runs.migrations import upgrade_config
from policysearch.runs.results import FORMAT_VERSION, CurvePoint

OUTLOOK = "outlook.csv"
REPORT = "report.html"  # the one file that may come to a run folder, or change, after the run is finished
TEXTS = ("name", "title", "command", "method", "policy", "run_id", "problem_fingerprint")
NUMBERS = ("seed", "value", "value_se", "simulator_steps", "seconds")


class StoredRun(NamedTuple):
    folder: Path
    result: dict[str, Any]  # in the current format


def run_folders(output_dir: Path) -> list[Path]:
    return sorted(path.parent for path in output_dir.glob("*/*/result.json"))


def open_run(run_dir: str | Path) -> StoredRun:
    folder = Path(run_dir).expanduser().absolute()
    if folder.name.endswith("_policy.json"):
        raise PolicySearchError(
            f"{folder.name} is not the policy of its run. Give it a run of its own first, by `evaluate` with "
            f"policy=saved policy.path={folder}"
        )
    folder = folder.parent if folder.is_file() else folder
    if not (path := folder / "result.json").is_file():
        raise PolicySearchError(
            f"{folder} is not a run folder; give one that has a result.json, like outputs/PROBLEM/RUN."
        )

    def read(path: Path) -> dict[str, Any]:
        result = read_json(path)
        if result["format_version"] > FORMAT_VERSION:
            raise PolicySearchError(f"{folder} was saved by a newer policysearch; upgrade to open it.")
        sound = [isinstance(result[key], str) for key in TEXTS] + [isinstance(result[k], int | float) for k in NUMBERS]
        if not all(sound) or not isinstance(result["rules"], dict) or isinstance(result["optimum"], str):
            raise ValueError("an entry is of the wrong kind")
        result["policy"] = RENAMED.get(result["policy"], result["policy"])
        return _upgraded(result, folder) if result["format_version"] == 1 else result

    return StoredRun(folder, _read(path, read))


def open_runs(folders: Iterable[Path]) -> tuple[list[StoredRun], dict[Path, str]]:
    """The runs, oldest first, and for each folder that cannot be read, why. Of a run's copies, the latest counts."""
    runs, damaged = [], {}
    for folder in folders:
        try:
            run = open_run(folder)
        except PolicySearchError as error:
            damaged[folder] = str(error)
            continue
        finished = ""
        with suppress(PolicySearchError):  # those who need it will say so
            finished = read_provenance(folder)["finished"]
        runs.append((finished, -len(str(folder)), run))
    latest = {run.result["run_id"]: run for *_, run in sorted(runs, key=lambda entry: entry[:2])}
    return list(latest.values()), damaged


def read_config(folder: Path) -> dict[str, Any]:
    """Empty for a run that was saved from Python."""
    config = _read(folder / "config.yaml", lambda path: dict(yaml.load(path.read_bytes(), yaml.CSafeLoader)))
    return upgrade_config(config)


def read_provenance(folder: Path) -> dict[str, Any]:
    def read(path: Path) -> dict[str, Any]:
        record = read_json(path)
        return record | {key: record[key] for key in ("finished", "versions", "inputs")}

    return _read(folder / "provenance.json", read)


def read_policy_settings(folder: Path) -> dict[str, Any]:
    return _read(folder / "policy.json", lambda path: read_json(path)["settings"])


def read_curve(folder: Path) -> pd.DataFrame:
    def read(path: Path) -> pd.DataFrame:
        curve = pd.read_csv(path, dtype=float)[list(CurvePoint._fields)]
        if curve.empty or curve.isna().any(axis=None):
            raise ValueError("it is cut short")
        return curve

    return _read(folder / "curve.csv", read)


def policy_figure(folder: Path) -> Path | None:
    """The SVG, or the PNG of a folder that has none. A link could lead to any file, so it does not count."""
    paths = (folder / name for name in ("policy.svg", "policy.png"))
    return next((path for path in paths if path.is_file() and not path.is_symlink()), None)


def read_table(path: Path, text_columns: Iterable[str] | None = None) -> pd.DataFrame:
    """A table that `write_csv` wrote, with the user's text as it was. By default every column is text."""
    return _read(path, lambda path: read_csv(path, text_columns))


def _read(path: Path, read: Any) -> Any:
    try:
        return read(path)
    except PolicySearchError:
        raise
    except Exception as error:
        cause = "missing" if isinstance(error, FileNotFoundError) else "damaged"
        raise PolicySearchError(f"{path} is {cause}; restore it, or delete the folder and repeat the run.") from error


def _upgraded(result: dict[str, Any], folder: Path) -> dict[str, Any]:
    """From format 1, which did not say how a value was found, and gave no identity to a policy or a Python run."""
    from_records = result["command"] == "estimate" and result["method"] != "samples"
    sampled = result["value_se"] > 0 or ("episodes" in result and "error_bound" not in result)
    result["basis"] = "estimated" if from_records else "sampled" if sampled else "exact"
    for rule in result["rules"].values():
        rule["basis"] = "sampled" if result["optimum"] is None else "exact"
    if result["command"] == "evaluate":
        result["policy_id"] = result["run_id"]
        with suppress(OSError):
            result["policy_id"] = digest((folder / "policy.json").read_bytes())
    result.setdefault("variant", result["run_id"])
    return result
