"""A short list of rules, as `policy=rules`.

rule      one rule
choices   what a rule can read and do, with named actions, with levers and at sites
urgency   the kernel that applies lists of rules to a batch
policy    the policy class
"""

from policysearch.policies.rules.policy import RuleList

__all__ = ["RuleList"]
