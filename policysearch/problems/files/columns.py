"""The columns of tables of transitions, rewards and field records, and what to do with any others."""

import numpy as np

from policysearch.errors import PolicySearchError
from policysearch.formats.tables import NO, YES, Table
from policysearch.numerics.compute import Array
from policysearch.problems.files import meanings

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
YEAR_COLUMN = {"year": ["year"]}
REWARD_COLUMNS = ("reward", "cost")
ENDINGS = ("terminated", "done", "truncated")

# What any other column may hold, and the words in its heading that suggest so.
MEANINGS = {
    meanings.REWARD: "reward rewards cost costs utility payoff benefit penalty profit revenue damage income bonus",
    meanings.ALLOWED_ACTIONS: "allowed feasible forbidden legal permitted available mask",
    meanings.EPISODE_END: "done terminal terminated absorbing ends ended finished",
    meanings.OBJECTIVE: "discount gamma horizon",
    meanings.START: "start initial startprobability initialprobability",
    meanings.OBSERVATIONS: "idobservation observation",
}


def aliases_of(*columns: str) -> dict[str, list[str]]:
    """Just these of `COLUMNS`, each with the headings that it may go by."""
    return {column: COLUMNS[column] for column in columns}


def net_rewards(table: Table) -> Array:
    """Each row's reward: the column `reward`, or minus the column `cost`."""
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
    terminated = flags.get("terminated", never)
    done = flags.get("done", never)
    truncated = flags.get("truncated", never)
    ends = terminated | (done & ~truncated)
    if ends.any():
        table.account.notes.append(f"{ends.sum():,} flagged rows end the episode")
    return ends


def refuse_unknown_flags(table: Table, used: list[str]) -> None:
    """Refuse an unused column that marks some rows as true and others as false or not at all: it may be a rule."""
    for name in table.cells.columns.difference(used, sort=False):
        values = set(table.cells[name].drop_duplicates().str.casefold())
        true = values & set(YES)
        false = values & {*NO, ""}
        if true and false and values == true | false:
            remedy = "call it done if it ends the episode"
            raise table.account.refusal(table.path, "column", name, "a rule about the rows that it marks", remedy)
