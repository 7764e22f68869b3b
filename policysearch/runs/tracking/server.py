"""A tracking server's credentials and refusals. No message may hold a password."""

import os
from urllib.parse import unquote, urlsplit

from mlflow.exceptions import MlflowException


def move_credentials_to_environment(uri: str) -> str:
    """Put a URI's login where MLflow reads it from, and return the URI without it."""
    parts = urlsplit(uri)
    if parts.username:
        os.environ["MLFLOW_TRACKING_USERNAME"] = unquote(parts.username)
        os.environ["MLFLOW_TRACKING_PASSWORD"] = unquote(parts.password or "")
    host = parts.netloc.rpartition("@")[2]
    return parts._replace(netloc=host).geturl()


def describe_fault(error: Exception) -> str:
    """The cause and the remedy, to follow "The server". The error's own text could hold a password, so is not used."""
    text = str(error)
    code = getattr(error, "error_code", None)
    if "Invalid Host header" in text:
        return "refuses the name that it was called by (403); start it with --allowed-hosts NAME:PORT"
    if code == "PERMISSION_DENIED" or "error code 403" in text:
        return (
            "refuses this user (403); ask the owner of the problem's experiment for the permission EDIT, or if the "
            "server has no logins, start it with --allowed-hosts NAME:PORT"
        )
    if code == "UNAUTHENTICATED" or "error code 401" in text:
        return "asks for a login (401); set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
    kind = code if isinstance(error, MlflowException) else type(error).__name__
    return f"failed ({kind}); check that it is up"
