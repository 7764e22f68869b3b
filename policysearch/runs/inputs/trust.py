"""A run folder may come from anyone, so the code in it is not run unasked."""

import sys
from collections.abc import Collection
from pathlib import Path

import yaml

from policysearch import CONF
from policysearch.errors import PolicySearchError
from policysearch.runs.config import COMMAND, Config, named_code
from policysearch.runs.inputs.keeping import KEPT
from policysearch.usercode.scripts import find_script, is_r

CODE_SUFFIXES = (".py", ".pyc", ".so", ".pyd", ".r", ".R")
DATA_SUFFIXES = (
    *(".csv", ".tsv", ".txt", ".dat", ".xlsx", ".parquet"),
    *(".json", ".yaml", ".yml", ".toml"),
    *(".mat", ".npy", ".npz", ".h5", ".hdf5", ".nc", ".tif", ".asc"),
    *(".db", ".sqlite", ".sqlite3"),
)


def refuse_untrusted_code(
    config: Config, inputs: Collection[str], unchanged: set[str], folder: Path, mirror: Path
) -> None:
    """Allow only built-in code, and code that the user has too. A command could be anything, so it is never allowed.

    Args:
        config: the run's config.
        inputs: the names of the run's input files.
        unchanged: those of them that are also among the user's own files, with the same content.
        folder: the run folder, for the message.
        mirror: the copy of the inputs, in which this is called.
    """
    if COMMAND in named_code(config):
        raise PolicySearchError(
            f"{folder} would run the command {named_code(config)[COMMAND]}; read its config.yaml and {KEPT}/, and add "
            "--trust if you trust them."
        )
    code = {name for name in inputs if name.endswith(CODE_SUFFIXES)}
    untrusted = _unknown_targets(config, code, mirror)
    if code and not untrusted:
        runnable = {name for name in inputs if not name.lower().endswith(DATA_SUFFIXES)}  # the code may start any
        untrusted = sorted(runnable - unchanged)
    if untrusted:
        raise PolicySearchError(
            f"{folder} would run {untrusted[0]}, which is not built in, and is changed or missing among your own "
            f"files; read its config.yaml and {KEPT}/, and add --trust if you trust them."
        )


def _unknown_targets(config: Config, code_files: set[str], mirror: Path) -> list[str]:
    """The code that the config names, unless it is built in or is in one of these files."""
    built_in = {yaml.load(path.read_bytes(), yaml.CSafeLoader).get("_target_") for path in CONF.glob("*/*.yaml")}
    modules: set[str] = set()
    for file in code_files:
        if not is_r(file):
            modules.update(Path(file).with_suffix("").parts)
    modules -= sys.stdlib_module_names

    def is_known(name: str) -> bool:
        if not is_r(name):
            return name in built_in or name.split(".")[0] in modules
        script = find_script(name.rpartition(":")[0])
        return script is not None and script.path.resolve().is_relative_to(mirror.resolve())

    return [name for name in named_code(config).values() if not is_known(name)]
