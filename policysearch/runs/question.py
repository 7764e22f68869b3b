"""A config's `objective` and `risk`, which ask another question of its problem."""

from collections.abc import Mapping
from typing import Any

from policysearch.core.objective import NEARLY_UNDISCOUNTED
from policysearch.core.posing import AVERAGE
from policysearch.core.risk import RiskLimit
from policysearch.errors import PolicySearchError, check_choice
from policysearch.runs.config import Config

RISK_KEYS = ("variable", "below", "above", "equals", "limit", "measure")


def question_of(config: Config) -> dict[str, Any]:
    """The arguments `objective` and `risk` of a command, and of `posed`."""
    section = config.get("risk") or {}
    if not isinstance(section, Mapping):
        raise PolicySearchError(
            f"risk is {section!r}; set its parts, as risk.variable=NAME risk.below=25 risk.limit=0.05."
        )
    for key in section:
        check_choice("risk setting", key, RISK_KEYS)
    given: dict[str, Any] = {key: value for key, value in section.items() if value is not None}
    is_asked = bool(given.keys() - {"measure"}) or given.get("measure", "share") != "share"
    risk = RiskLimit(given.pop("variable", None), **given) if is_asked else None
    return {"objective": config.get("objective"), "risk": risk}


def model_config(config: Config) -> Config:
    """The config to build the model from. An average needs no discount, but a model is built with one."""
    section = config.get("problem")
    if config.get("objective") != AVERAGE or not isinstance(section, Mapping):
        return config
    if section.get("discount", 0) not in (None, 1):
        return config
    return {**config, "problem": {**section, "discount": NEARLY_UNDISCOUNTED}}
