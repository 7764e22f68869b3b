"""The command that made a run, as it would be typed again."""

import shlex
from contextlib import suppress

from policysearch.errors import PolicySearchError
from policysearch.runs.stored import StoredRun, read_provenance


def command_line(run: StoredRun) -> str | None:
    """It is quoted for a POSIX shell. None for a run that was saved from Python, or whose provenance is damaged."""
    with suppress(PolicySearchError):
        provenance = read_provenance(run.folder)
        if "overrides" in provenance:
            words = ["policysearch", run.result["command"], *provenance.get("flags", ()), *provenance["overrides"]]
            return shlex.join(words)
    return None
