"""One-line messages for configs that Hydra cannot compose.

Hydra raises one type of exception for most faults. They are told apart by the exception's attributes and cause, and by
looking at the overrides, never by its text. All this runs only after a failure, so it costs a good command nothing.
"""

from contextlib import suppress

from hydra import compose, initialize_config_dir
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType, Quote, QuotedString, ValueType
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig
from omegaconf.errors import ConfigAttributeError, ConfigKeyError
from yaml import YAMLError

from policysearch import CONF
from policysearch.cli.arguments import Arguments
from policysearch.errors import suggest

OPTIONAL_GROUPS = ("policy", "solver")  # a config has no such section until one is chosen


def explain_config_error(error: Exception, arguments: Arguments, *, is_sweep: bool) -> str:
    """The cause and the remedy if the fault is a usual one, and otherwise the start of Hydra's own message."""
    if isinstance(error, MissingConfigException):
        if error.missing_cfg_file and error.options:
            group, _, name = error.missing_cfg_file.rpartition("/")
            return f"There is no {group} {name!r}. {suggest(name, error.options)}"
    elif isinstance(error, OverrideParseException):
        return (
            f"Cannot read {error.override!r}; write key=value, and put a value with special characters in \"'quotes'\"."
        )
    elif isinstance(error, ConfigCompositionException):
        return _explain_overrides(error, arguments, is_sweep) or first_paragraph(error)
    return first_paragraph(error)


def first_paragraph(error: BaseException) -> str:
    """The start of an exception's message, on one line."""
    paragraph = str(error).strip().split("\n\n")[0]
    return " ".join(paragraph.split())


def _explain_overrides(error: ConfigCompositionException, arguments: Arguments, is_sweep: bool) -> str | None:
    overrides = OverridesParser.create().parse_overrides(arguments.overrides)
    swept = [override for override in overrides if override.is_sweep_override()]
    if swept and not is_sweep:  # Hydra checks this first, and stops at the first such override
        if swept[0].value_type is ValueType.SIMPLE_CHOICE_SWEEP:
            return f"{swept[0].input_line!r} has several values; add -m to run each, or write a list in [brackets]."
        return None
    if isinstance(error.__cause__, ConfigAttributeError | ConfigKeyError):
        settings = [override for override in overrides if not _chooses_group(override, arguments)]
        return _explain_unknown_key(error.__cause__, settings)
    choices = [override for override in overrides if _chooses_group(override, arguments)]
    group = _unused_group(choices, arguments)
    if group:
        return f"There is no setting {group!r} here; see --help."
    return None


def _chooses_group(override: Override, arguments: Arguments) -> bool:
    """Whether an override picks a config from a group, as problem=fire does, and does not set a value."""
    return any((folder / override.key_or_group).is_dir() for folder in (CONF, *arguments.config_dirs))


def _explain_unknown_key(cause: ConfigAttributeError | ConfigKeyError, overrides: list[Override]) -> str:
    key = _key_as_typed(str(cause.full_key), overrides)
    section = cause.parent_node
    if not isinstance(section, DictConfig):
        return f"There is no setting {key!r} here; see --help."
    group = key.partition(".")[0]
    is_top_level = "hydra" in section
    if group in OPTIONAL_GROUPS and is_top_level and group not in section:
        return f"Choose a {group} before setting its keys, with {group}=NAME; --help lists the names."
    siblings = [str(name) for name in section if not str(name).startswith("_") and name != "hydra"]
    last_part = key.rpartition(".")[2]
    return f"There is no setting {key!r}. {suggest(last_part, siblings, most=40)}"


def _key_as_typed(missing: str, overrides: list[Override]) -> str:
    """The whole key of the override that failed. OmegaConf gives it only as far as its first unknown part."""
    for override in overrides:
        key = override.key_or_group
        if override.type is OverrideType.CHANGE and (key == missing or key.startswith(f"{missing}.")):
            return key
    return missing


def _unused_group(choices: list[Override], arguments: Arguments) -> str | None:
    """The first group that is chosen although the command has no place for it, as in `solve optimizer=smac`."""
    accepted = [each for each in choices if each.is_add() and not each.is_sweep_override()]
    with suppress(HydraException, YAMLError):  # then the fault is another one
        for choice in choices:
            if choice.type is not OverrideType.CHANGE:
                continue
            if choice.get_key_element() not in _groups_in_use(accepted, arguments):
                return choice.get_key_element()
            if not choice.is_sweep_override():
                accepted.append(choice)  # its config may bring in more groups
    return None


def _groups_in_use(choices: list[Override], arguments: Arguments) -> set[str]:
    """The groups in the command's defaults list, given these choices."""
    folders = [QuotedString(f"file://{folder.absolute()}", Quote.single) for folder in arguments.config_dirs]
    overrides = [str(choice.input_line) for choice in choices]
    if folders:
        overrides.append(f"hydra.searchpath=[{','.join(folder.with_quotes() for folder in folders)}]")
    with initialize_config_dir(str(CONF), version_base="1.3"):
        config = compose(arguments.config_name, overrides, return_hydra_config=True)
    return set(config.hydra.runtime.choices)
