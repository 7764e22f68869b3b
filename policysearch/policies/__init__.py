"""Policy classes."""

from policysearch.policies.constant import Constant
from policysearch.policies.control_rule import ControlRule
from policysearch.policies.default import default_policy
from policysearch.policies.escapement import Escapement
from policysearch.policies.fixed import FixedRule
from policysearch.policies.greedy import Greedy
from policysearch.policies.linear import Linear
from policysearch.policies.mlp import MLP
from policysearch.policies.priority import Priority
from policysearch.policies.randomized import RandomizedTable
from policysearch.policies.rules import RuleList
from policysearch.policies.saved import load_policy, save_policy
from policysearch.policies.table import Table
from policysearch.policies.threshold import Threshold

__all__ = [
    "MLP",
    "Constant",
    "ControlRule",
    "Escapement",
    "FixedRule",
    "Greedy",
    "Linear",
    "Priority",
    "RandomizedTable",
    "RuleList",
    "Table",
    "Threshold",
    "default_policy",
    "load_policy",
    "save_policy",
]
