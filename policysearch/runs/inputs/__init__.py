"""The files that a run reads: keeping copies in its folder, and putting those back to repeat the run."""

from policysearch.runs.inputs.keeping import (
    changed_files,
    common_roots,
    hash_files,
    keep_inputs,
    kept_name,
    named_files,
)
from policysearch.runs.inputs.restoring import as_it_ran

__all__ = ["as_it_ran", "changed_files", "common_roots", "hash_files", "keep_inputs", "kept_name", "named_files"]
