"""What every reader of a user's file shares: size limits, and one clear error for a damaged file."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from policysearch.errors import PolicySearchError

MAX_FILE_BYTES = 4 * 10**9
NOT_DATA = object()  # stands for a variable that is an object, a function or anything else that cannot be read


def existing_file(path: str | Path, most_bytes: int = MAX_FILE_BYTES) -> Path:
    """The path with ~ expanded. A file that is missing or too large is refused."""
    file = Path(str(path)).expanduser()
    if not file.is_file():
        raise PolicySearchError(f"There is no file {file}; check the path, which is taken from {Path.cwd()}.")
    check_bytes(file, file.stat().st_size, most_bytes)
    return file


def check_unpacked_size(archive: Path, most_bytes: int = MAX_FILE_BYTES) -> None:
    """Refuse a zip archive that would unpack to more than the limit."""
    with zipfile.ZipFile(archive) as members:
        check_bytes(archive, sum(member.file_size for member in members.infolist()), most_bytes)


def check_dense_size(file: Path, shape: Sequence[int]) -> None:
    """Refuse an array of this shape if, as 8-byte floats, it would pass the limit."""
    check_bytes(file, 8 * math.prod(map(int, shape)))


def check_bytes(file: Path, size: int, most: int = MAX_FILE_BYTES) -> None:
    """Refuse a file that holds `size` bytes, if that is more than `most`."""
    if size > most:
        raise PolicySearchError(
            f"{file} holds at least {size // 10**6:,} MB, and the limit for its format is {most // 10**6:,} MB; save "
            "the model as sparse matrices, in .mat, .rds or .npz."
        )


@contextmanager
def parsing(path: Path, form: str) -> Iterator[None]:
    """Turn whatever a format's library raises on a damaged file into one clear error.

    Args:
        form: what the file should be, such as "a NumPy file".
    """
    try:
        yield
    except PolicySearchError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise PolicySearchError(f"{path} cannot be read as {form} ({cause}); save it again.") from error
