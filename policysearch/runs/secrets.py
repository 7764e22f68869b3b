"""Keeping passwords out of what is handed to others: a report, and the titles in its figures."""

import re

HIDDEN = "(hidden)"
SECRET_NAME = r"(?:[\w.]*[._])?(?:password|passwd|secret|token|api_?key)(?:_\w*)?"


def is_secret(key: str) -> bool:
    """Whether a setting's name says that it is one."""
    return re.fullmatch(SECRET_NAME, key, re.IGNORECASE) is not None


def without_secrets(text: str) -> str:
    """One setting or its value, with the login of an address hidden, and the value of such a setting.

    >>> [without_secrets(text) for text in ("db=pg://me:pw@host/fish", "api_key=a b", "secretary_birds=3")]
    ['db=pg://(hidden)@host/fish', 'api_key=(hidden)', 'secretary_birds=3']
    """
    text = re.sub(r"(?<=://)[^/\s@]+@", f"{HIDDEN}@", text)
    return re.sub(rf"(\b{SECRET_NAME}=)[^&]*", rf"\1{HIDDEN}", text, flags=re.IGNORECASE)
