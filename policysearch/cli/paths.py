"""A path is what was typed. Hydra's grammar would split it at commas, refuse its accents, or read it as a number."""

import glob
import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

OUTPUTS = ("output_dir", "to")
INPUTS = ("records", "policy.path", *(f"problem.{key}" for key in ("transitions", "rewards", "network", "sites")))
HYDRAS_OWN = re.compile(r"^(null$|['\"{]|(choice|glob|range|interval|sort|shuffle|tag|int|float|str|bool)\()|\$\{")
PLAIN = re.compile(r"[A-Za-z_.][A-Za-z0-9_./-]*")  # what Hydra leaves as it is, but for a few words
WORDS = ("true", "false", "null", "inf", "nan")


def quote_paths(override: str) -> str:
    """The override with each path in quotes. A comma is part of a path only where that whole path exists."""
    key, equals, value = override.partition("=")
    name = key.lstrip("+")
    is_path = name in (*OUTPUTS, *INPUTS)
    if not equals or not value or name.startswith(("hydra", "~")):
        return override
    if _exists(value) and value != "null" and (is_path or _looks_like_path(value)):
        return f"{key}={','.join(map(_quoted, _expanded(name, value)))}"
    if HYDRAS_OWN.search(value):
        return override
    listed = value.startswith("[") and value.endswith("]")
    parts = _split(value[1:-1] if listed else value)
    if any(re.search(r"^['\"\[{]", part) and not _exists(part) for part in parts):
        return override
    items: list[str] = []
    for part in parts:
        if is_path and part != "null":
            items += map(_quoted, _expanded(name, part))
        else:
            items.append(_quoted(part) if _looks_like_path(part) and _exists(part) else part)
    return f"{key}=[{','.join(items)}]" if listed else f"{key}={','.join(items)}"


def _split(value: str) -> list[str]:
    """At each comma that is not inside the longest path that exists."""
    pieces, parts = value.split(","), list[str]()
    while pieces:
        count = next((n for n in range(min(len(pieces), 8), 1, -1) if _exists(",".join(pieces[:n]).strip())), 1)
        parts.append(",".join(pieces[:count]).strip() if len(pieces) > 1 or parts else value)
        del pieces[:count]
    return parts


def _looks_like_path(text: str) -> bool:
    """For a setting that may be anything, so that seed=1 stays a number beside a folder called 1."""
    return re.search(r"[/\\]|\.[A-Za-z]", text) is not None


def _matches(pattern: str) -> list[str]:
    path = os.path.expanduser(pattern)  # noqa: PTH111
    return sorted(glob.glob(glob.escape(path).replace("[*]", "*")))  # noqa: PTH207


def _exists(text: str) -> bool:
    """Also as FILE:NAME, and as a pattern."""
    file, _, name = text.rpartition(":")
    return bool(_matches(text) or (file and "," not in name and _matches(file)))


def _expanded(name: str, path: str) -> list[str]:
    """A pattern of saved policies is a sweep over them."""
    if name != "policy.path" or os.path.exists(path):  # noqa: PTH110
        return [path]
    return _matches(path) or sorted(glob.glob(path)) or [path]  # noqa: PTH207


def _quoted(path: str) -> str:
    if PLAIN.fullmatch(path) and path.casefold() not in WORDS and not re.match(r"\.\d", path):
        return path
    return QuotedString(path.replace("${", "\\${"), Quote.single).with_quotes()
