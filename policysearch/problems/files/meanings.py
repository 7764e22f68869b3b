"""What an unused column or variable of a model's file may hold. Each reader lists the names that suggest them."""

from policysearch.formats.account import Meaning

REWARD = Meaning(
    "a reward or a cost", remedy="make one column or variable called reward or cost of all that is to count"
)
EPISODE_END = Meaning("where episodes end", remedy="flag the rows that end an episode in a column called done")
ROW_COUNT = Meaning("how often each row was seen", remedy="repeat each row that often in its place")
ALLOWED_ACTIONS = Meaning("which actions are allowed")
OBSERVATIONS = Meaning("observations of a hidden state")
OBJECTIVE = Meaning("a discount or a horizon")
START = Meaning("where the process starts")
NEXT_STATE = Meaning("part of the next state")
YEAR = Meaning(
    "the year in which a row counts", remedy="use the columns from, action, year and reward, with rows for every year"
)
ROW_PAIRS = Meaning("the state and action of each row")

# These are variables that a setting takes the place of.
STORED_START = Meaning(START.description, remedy="set problem.start")
STORED_TERMINAL_REWARDS = Meaning("what the end is worth", remedy="set problem.terminal_rewards")
STORED_HORIZON = Meaning("a horizon", remedy="set problem.horizon")
