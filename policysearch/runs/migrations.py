"""Upgrading the configs that an earlier release stored. That is done as they are read, and no file is rewritten."""

from collections.abc import Mapping
from typing import Any

# Format 1 named each part by the module that then held it. Configs now use the public names, which do not move.
FORMAT_1_MODULES = {
    "abstraction": "bins cliques epsilon kmeans min_gap rules",
    "optimizers": "actor_critic cma_es gp_ei q_learning random_search reinforce smac",
    "planning": "auto backward iteration linear_program",
    "problems": "files.model gym islands.model simulator tamarisk.model",
    "problems.cases": "fire fishery reserve sea_otter wolves",
}
MOVED = {
    **{
        f"policysearch.{package}.{module}": "policysearch"
        for package, modules in FORMAT_1_MODULES.items()
        for module in modules.split()
    },
    "policysearch.policies": "policysearch",
    "policysearch.runs.compare": "policysearch.commands.compare",
    "policysearch.runs.studies.kmdp": "policysearch.studies.kmdp",
    "policysearch.runs.studies.tamarisk": "policysearch.studies.tamarisk",
}
FORMAT_1_RIVER = "policysearch.problems.tamarisk.model"  # it read no constants from a river's table


def upgrade_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A stored config, with each `_target_` under its present name, and settings that keep what the run meant.

    >>> upgrade_config({"problem": {"_target_": "policysearch.problems.cases.fire.Fire"}, "seed": 0})
    {'problem': {'_target_': 'policysearch.Fire'}, 'seed': 0}
    """
    upgraded = dict(config)
    for group, section in config.items():
        if isinstance(section, Mapping) and "_target_" in section:
            module, _, name = str(section["_target_"]).rpartition(".")
            if module in MOVED:
                upgraded[group] = {**section, "_target_": f"{MOVED[module]}.{name}"}
            if module == FORMAT_1_RIVER and section.get("network"):
                upgraded[group]["shape_only"] = True
    return upgraded
