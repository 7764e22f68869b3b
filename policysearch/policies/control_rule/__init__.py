"""The harvest control rule: each lever as a product of ramps."""

from policysearch.policies.control_rule.numbered import NumberedRule
from policysearch.policies.control_rule.rule import ControlRule

__all__ = ["ControlRule", "NumberedRule"]
