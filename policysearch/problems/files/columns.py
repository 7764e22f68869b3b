"""The columns of tables of transitions, rewards and field records, and what to do with any others."""

import numpy as np

from policysearch.errors import PolicySearchError
from policysearch.formats.tables import NO, YES, Table
from policysearch.numerics.compute import Array

NAMES = {  # matched without regard to case, spaces and punctuation
    "from": "from from_state state_from idstatefrom current_state start_state state s origin source current",
    "action": "action idaction action_id action_name a act decision management treatment",
    "to": "to to_state state_to idstateto next_state state_next end_state new_state s' s’ state' s_next next_s s_prime "
    "sp next destination target successor",
    "probability": "probability prob p pr transition_probability transition_prob trans_prob probabilities freq",
    "reward": "reward rewards r utility payoff benefit",
    "cost": "cost costs",
    "terminated": "terminated is_terminated terminal is_terminal terminals terminations",
    "done": "done dones is_done ended episode_end episode_ends episode_ended episode_over end_of_episode",
    "truncated": "truncated truncations timeout timeouts",
    "estimated": "estimated_model",
}
COLUMNS = {column: names.split() for column, names in NAMES.items()}
PAID = ("reward", "cost")
ENDINGS = ("terminated", "done", "truncated")

MEANINGS = {
    "a reward or a cost": "reward rewards cost costs utility payoff benefit penalty profit revenue damage income bonus",
    "which actions are allowed": "allowed feasible forbidden legal permitted available mask",
    "where episodes end": "done terminal terminated absorbing ends ended finished",
    "a discount or a horizon": "discount gamma horizon",
    "where the process starts": "start initial startprobability initialprobability",
    "observations of a hidden state": "idobservation observation",
}


def some(*columns: str) -> dict[str, list[str]]:
    return {column: COLUMNS[column] for column in columns}


def net_rewards(table: Table) -> Array:
    if "cost" not in table.cells:
        return table.numbers("reward")
    if "reward" in table.cells:
        raise PolicySearchError(f"{table.path} has both rewards and costs; keep one column, with what is to count.")
    table.account.notes.append("costs taken as negative rewards")
    return -table.numbers("cost")


def endings(table: Table) -> Array:
    """Which rows end the episode. One that is only cut off by a time limit does not."""
    flags = {name: table.flags(name) for name in ENDINGS if name in table.cells}
    never = np.zeros(len(table.cells), bool)
    ends = flags.get("terminated", never) | (flags.get("done", never) & ~flags.get("truncated", never))
    if ends.any():
        table.account.notes.append(f"{ends.sum():,} flagged rows end the episode")
    return ends


def refuse_unknown_flags(table: Table, used: list[str]) -> None:
    """A column that marks some rows as true and others as false says something about them."""
    for name in table.cells.columns.difference(used, sort=False):
        cells = set(table.cells[name].drop_duplicates().str.casefold()) - {""}
        marked = cells & set(YES) and (cells & set(NO) or (table.cells[name] == "").any())
        if marked and cells <= {*YES, *NO}:
            remedy = "call it done if it ends the episode"
            raise table.account.refusal(table.path, "column", name, "a rule about the rows that it marks", remedy)
