"""What each rule of a list is worth: how often it is used, and what is lost without it."""

from contextlib import suppress
from dataclasses import replace

from policysearch.commands.scoring import Scorer
from policysearch.core.end_components import EndlessError
from policysearch.core.policy import Policy
from policysearch.core.random import Stream
from policysearch.optimizers.rule_search.situations import Situations
from policysearch.policies import RuleList
from policysearch.runs.results import RuleWorth, Score
from policysearch.simulation.monte_carlo import TRUNCATION, sample_policy
from policysearch.simulation.rollouts import Schedule
from policysearch.simulation.states_met import states_met

WATCHED_UNITS = 100_000  # sites x steps, about, in which the rules' uses are counted
LONGEST_WATCH = 20_000  # steps of an episode
FEWEST_EPISODES = 200


def worth_of_rules(policy: Policy, scorer: Scorer) -> list[RuleWorth]:
    """For each rule but `otherwise`, or nothing for another class of policy. Sampled losses share their episodes."""
    if not isinstance(policy, RuleList) or not policy.count:
        return []
    episodes = min(scorer.episodes, max(FEWEST_EPISODES, scorer.episodes // 10))

    def score(each: Policy) -> Score:
        return scorer.score(each) if scorer.known else Score.of(sample_policy(each, episodes, scorer.seed))

    whole = score(policy)
    worths = []
    for position, share in enumerate(_shares(policy, scorer)[: policy.count]):
        worth = RuleWorth(policy.rule_in_words(position), share)
        with suppress(EndlessError):
            without = score(policy.without(position))
            loss = whole.gain_on(without)
            worth = worth._replace(loss=loss["gain"], loss_se=loss["gain_se"], risk=without.risk and without.risk.value)
        worths.append(worth)
    return worths


def _shares(policy: RuleList, scorer: Scorer) -> list[float]:
    """Of the steps in which each rule decides something. A step counts as much as its reward does."""
    problem = policy.problem
    schedule = Schedule.of(problem, TRUNCATION, thinned=True)
    schedule = replace(schedule, horizon=min(schedule.horizon, LONGEST_WATCH))
    length = problem.usual_length if problem.objective.until_absorption else problem.objective.total_weight(0)
    if problem.objective.long_run:
        length = schedule.horizon
    wanted = WATCHED_UNITS / policy.choices.n_units / length
    episodes = int(min(max(wanted, 16), scorer.episodes, 2000))
    met = states_met(policy, range(episodes), schedule, scorer.seed, Stream.MONITORING)
    return Situations(policy, met.states).shares(policy).tolist()
