"""Quoting paths in overrides, since Hydra would split them at commas, refuse accents, or read them as numbers."""

import glob
import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

PATH_SETTINGS = (
    "output_dir",
    "to",
    "records",
    "policy.path",
    "problem.transitions",
    "problem.rewards",
    "problem.network",
    "problem.sites",
    "problem.links",
)
# null, a quoted string, a mapping, one of Hydra's functions, or an interpolation
HYDRA_SYNTAX = re.compile(r"^(null$|['\"{]|(choice|glob|range|interval|sort|shuffle|tag|int|float|str|bool)\()|\$\{")
PLAIN = re.compile(r"[A-Za-z_.][A-Za-z0-9_./-]*")  # what Hydra reads as text, but for keywords and numbers like .5
KEYWORDS = ("true", "false", "null", "inf", "nan")
MOST_PIECES = 8  # between the commas of one path


def quote_paths(override: str) -> str:
    """The override with each path in quotes. A comma is part of a path only where that whole path exists."""
    key, equals, value = override.partition("=")
    setting = key.lstrip("+")
    if not equals or not value or setting.startswith(("hydra", "~")):
        return override
    if _exists(value) and _is_path(setting, value):
        return f"{key}={_quote_matches(setting, value)}"
    if HYDRA_SYNTAX.search(value):
        return override

    is_list = value.startswith("[") and value.endswith("]")
    parts = _split(value[1:-1] if is_list else value)
    if any(part.startswith(("'", '"', "[", "{")) and not _exists(part) for part in parts):
        return override  # nested or quoted already
    items = ",".join(_quote_matches(setting, part) if _is_path(setting, part) else part for part in parts)
    return f"{key}=[{items}]" if is_list else f"{key}={items}"


def _is_path(setting: str, text: str) -> bool:
    """Whether a value is meant as a path."""
    if setting in PATH_SETTINGS:
        return text != "null"
    # Existing is not enough, since seed=1 must stay a number beside a folder called 1.
    has_slash_or_suffix = re.search(r"[/\\]|\.[A-Za-z]", text) is not None
    return has_slash_or_suffix and _exists(text)


def _split(value: str) -> list[str]:
    """Split at each comma that is not inside a path that exists."""
    if "," not in value:
        return [value]
    pieces = value.split(",")
    parts = []
    while pieces:
        count = _pieces_in_first_part(pieces)
        parts.append(",".join(pieces[:count]).strip())
        del pieces[:count]
    return parts


def _pieces_in_first_part(pieces: list[str]) -> int:
    """How many of the first pieces make the longest path that exists; 1 if none do."""
    for count in range(min(len(pieces), MOST_PIECES), 1, -1):
        if _exists(",".join(pieces[:count]).strip()):
            return count
    return 1


def _matches(pattern: str) -> list[str]:
    """The paths that match a pattern, in which only * is special."""
    path = os.path.expanduser(pattern)  # noqa: PTH111
    return sorted(glob.glob(glob.escape(path).replace("[*]", "*")))  # noqa: PTH207


def _exists(text: str) -> bool:
    """Whether the text names a file or folder: by its path, by a pattern, or as FILE:NAME."""
    if _matches(text):
        return True
    file, _, name = text.rpartition(":")
    return bool(file and "," not in name and _matches(file))


def _quote_matches(setting: str, path: str) -> str:
    """The path in quotes. A pattern of saved policies becomes a sweep over those that match it."""
    paths = [path]
    if setting == "policy.path" and not os.path.exists(path):  # noqa: PTH110
        paths = _matches(path) or sorted(glob.glob(path)) or [path]  # noqa: PTH207
    return ",".join(map(_quote, paths))


def _quote(path: str) -> str:
    if PLAIN.fullmatch(path) and path.casefold() not in KEYWORDS and not re.match(r"\.\d", path):
        return path
    return QuotedString(path.replace("${", "\\${"), Quote.single).with_quotes()
