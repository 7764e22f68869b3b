"""The command that made a run, as it would be typed again."""

import shlex
from contextlib import suppress

from policysearch.errors import PolicySearchError
from policysearch.runs.secrets import without_secrets
from policysearch.runs.stored import StoredRun, read_provenance


def command_line(run: StoredRun) -> str | None:
    """For a POSIX shell, less any passwords. None for a run that was saved from Python, or whose record is damaged."""
    with suppress(PolicySearchError):
        provenance = read_provenance(run.folder)
        if "overrides" in provenance:
            words = ["policysearch", run.result["command"], *provenance.get("flags", ()), *provenance["overrides"]]
            return shlex.join(map(without_secrets, words))
    return None
