"""Lists of rules do what they say, and so do the other policies' words."""

import operator
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import policysearch as ps
from experiments.site_models import WILDFIRE
from policysearch.core.random import Draws, Stream
from policysearch.optimizers.rule_search.moves import Moves
from policysearch.optimizers.rule_search.situations import Situations
from policysearch.policies.conditions import Question, tightest
from tests.models import random_arrays, random_river

SIGNS = {"<=": operator.le, ">": operator.gt, "=": operator.eq}


def number(text):
    return float(text.replace(",", ""))


def holds(phrase, seen):
    if between := re.fullmatch(r"(\S+) < (.+) <= (\S+)", phrase):
        return number(between[1]) < seen[between[2]] <= number(between[3])
    if limit := re.fullmatch(r"(.+) (<=|>|=) (\S+)", phrase):
        return SIGNS[limit[2]](seen[limit[1]], number(limit[3]))
    name, _, categories = phrase.partition(" is ")
    if categories.startswith(("not ", "neither ")):
        return seen[name] not in categories.partition(" ")[2].split(" nor ")
    return seen[name] in categories.split(" or ")


def parts_of(line):
    """A printed line's conditions, and what it says to do."""
    conditions, _, deed = re.sub(r"^\d+\. ", "", line).rpartition(": ")
    return conditions.removeprefix("if ").split(" and ") if conditions.startswith("if ") else [], deed


def follow(lines, seen, allowed):
    """What a ranger would do who had only the printed rules."""
    for line in lines:
        conditions, deed = parts_of(line)
        action = deed.removesuffix(", where allowed").partition(" (where")[0]
        if not line.startswith(" ") and action in allowed and all(holds(c, seen) for c in conditions):
            return action
    return allowed[0]


def follow_at_sites(lines, seen, problem, costs, budget, max_treated):
    """The same for a network. `seen` has what is read at each site."""
    plan = [0] * len(seen)
    for line in lines[1:-1]:
        conditions, deed = parts_of(line)
        treatment, *ranking = re.fullmatch(r"(\w+)(?:, the (most|least) (.+) first)?", deed).groups()
        sites = problem.site_order()[0].tolist()
        if ranking[0]:
            sites.sort(key=lambda site: round(seen[site][ranking[1]], 6), reverse=ranking[0] == "most")
        code = problem.treatments.index(treatment)
        for site in sites:
            fits = costs[code - 1, site] <= budget and np.count_nonzero(plan) < max_treated
            if not plan[site] and fits and all(holds(c, seen[site]) for c in conditions):
                plan[site] = code
                budget -= costs[code - 1, site]
    return plan


def random_rules(problem, seed, states):
    generator = np.random.default_rng(seed)
    policy = ps.RuleList(problem, k=4)
    situations = Situations(policy, states)
    for _ in range(20):
        policy = policy.with_rules(Moves(policy, situations, generator).draw() or policy.rules)
    return ps.RuleList(problem, **policy.settings())


def some_states(problem, seed, count):
    return problem.typical_states(Draws.for_episodes(seed, Stream.SCORING, range(count)))


def as_seen(variables, values):
    return {v.name: v.display(np.array([x]))[0] for v, x in zip(variables, values, strict=True)}


@given(seed=st.integers(0, 9999), scale=st.sampled_from([1e-4, 1, 1e6]))
def test_printed_rules_for_named_actions_are_the_policy(seed, scale):
    rng = np.random.default_rng(seed)
    columns = {"x": scale * rng.normal(size=60), "n": rng.integers(3000, size=60), "soil": rng.choice(list("abcd"), 60)}
    problem = ps.from_arrays(*random_arrays(seed, 60, 4), 0.9, states=columns, actions=["a", "b", "c", "d"])
    states = problem.list_states()
    policy = random_rules(problem, seed, states)
    names = np.array(problem.actions.names)
    read = [
        follow(policy.describe(), as_seen(problem.variables, values), names[menu].tolist())
        for values, menu in zip(problem.observe(states).T, problem.menu(states).allowed.T, strict=True)
    ]
    assert read == names[policy.act(states)].tolist()
    assert policy.count <= 4


@pytest.mark.parametrize("seed", range(12))
def test_printed_rules_for_sites_are_the_policy(seed):
    river = random_river(seed, 9)
    constants = {"slots": np.arange(9) % 4 + 1.0, "eradicate_cost": np.arange(9) % 3 / 4 + 0.25}
    uneven = ps.Tamarisk(network=ps.River(river.names, river.flows_into, constants), max_treated=2 + seed, budget=5)
    problem = WILDFIRE.problem() if seed % 3 == 0 else uneven
    states = some_states(problem, seed, 40)
    policy = random_rules(problem, seed, states)
    values = policy.choices.read(states, range(len(policy.variables)))
    menu = problem.menu(states)
    for episode, plan in enumerate(policy.act(states).T):
        seen = [as_seen(policy.variables, at_site) for at_site in values[..., episode].T]
        limits = menu.costs[..., episode], menu.budget[episode], menu.max_treated
        assert follow_at_sites(policy.describe(), seen, problem, *limits) == plan.tolist()


@pytest.mark.parametrize("problem", [ps.Tamarisk(slots=2), ps.Walleye(), ps.Fire().build()], ids=lambda p: p.name)
def test_policies_act_side_by_side_as_they_do_alone(problem):
    states = some_states(problem, 0, 90)
    if problem.name == "walleye":
        states[-2:] = np.random.default_rng(0).random((2, 90))
    groups = [[random_rules(problem, seed, states) for seed in range(3)]]
    if isinstance(problem, ps.SiteProblem):
        groups.append([ps.Priority(problem).with_theta(np.random.default_rng(s).normal(size=11)) for s in range(3)])
    owners = np.arange(90) % 3
    for policies in groups:
        together = type(policies[0]).side_by_side(policies)(states, 0, owners)
        for owner, policy in enumerate(policies):
            assert np.array_equal(together[..., owners == owner], policy.act(states)[..., owners == owner])


def test_what_a_ranger_reads_on_a_river_is_counted_by_hand():
    river = ps.Tamarisk(reaches=5, slots=4)  # 1 and 2 flow into 0, and 3 and 4 into 1
    state = np.array([[1], [0], [2], [3], [4], [3], [1], [2], [0], [0]], np.int32)
    read = {each.variable.name: np.ravel(each.read(state)).tolist() for each in river.site_conditions()}
    assert read["tamarisk nearby"] == [2, 10, 1, 4, 3]
    assert read["invaded reaches upstream"] == [3, 2, 0, 0, 0]
    assert read["natives just above"] == [3, 0, 0, 0, 0]
    assert read["empty slots just below"] == [0, 0, 0, 3, 3]
    assert read["invaded reaches in all"] == [4]


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2), st.booleans()), max_size=5))
def test_tightest_conditions_mean_the_same_and_none_is_needless(drawn):
    variables = [ps.Variable("x", -1, 3), ps.Variable.categorical("c", ("a", "b", "c"))]
    values = np.array(np.meshgrid(range(-1, 4), range(3))).reshape(2, -1)
    units = np.arange(15)

    def passing(conditions):
        return [u for u in units if all(q.ask(values, units)[u] == answer for q, answer in conditions)]

    conditions = tuple((Question(row, level, bool(row)), answer) for row, level, answer in drawn)
    tight = tightest(conditions, variables)
    assert (passing(tight) if tight is not None else []) == passing(conditions)
    assert all(passing(set(tight) - {one}) != passing(tight) for one in tight or ())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 0}, "policy.k"),
        ({"rules": [{"do": "burn"}] * 2, "k": 1}, "raise it"),
        ({"rules": ["burn"]}, "is no rule"),
        ({"rules": [{"do": "brun"}]}, "burn"),
        ({"rules": [{"do": "burn", "when": []}]}, "no part of a rule called 'when'"),
        ({"rules": [{"do": "burn", "if": [{"variable": "age", "above": 1}]}]}, "years_since_fire"),
        ({"rules": [{"do": "burn", "if": {"variable": "years_since_fire", "below": 1}}]}, "at_most"),
        ({"rules": [{"do": "burn", "if": {"variable": "years_since_fire", "above": 5, "at_most": 2}}]}, "all hold"),
        ({"rules": [{"do": "burn", "most": "years_since_fire"}]}, "puts sites in"),
        ({"variables": []}, "at least one"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(settings, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.RuleList(ps.Fire(), **settings)


@given(seed=st.integers(0, 9999))
def test_a_tables_ranges_are_the_table(seed):
    rng = np.random.default_rng(seed)
    x, soil = np.tile(np.arange(8) / 7, 3), np.repeat(["wet", "dry", "bare"], 8)
    stay = np.tile(np.eye(24), (3, 1, 1))
    problem = ps.from_arrays(stay, np.zeros(24), 0.5, states={"x": x, "soil": soil}, actions=["a", "b", "c"])
    choices = np.sort(rng.integers(3, size=(3, 8)))[rng.integers(3, size=3)].ravel()
    lines = ps.Table(problem, ["a", "b", "c"], choices).describe()
    for values, choice in zip(problem.observe(problem.list_states()).T, choices, strict=True):
        seen = as_seen(problem.variables, values)
        applying = [deed for conditions, deed in map(parts_of, lines) if all(holds(c, seen) for c in conditions)]
        assert applying == ["abc"[choice]]


def test_solve_prints_a_few_ranges_and_otherwise_says_where_its_policy_is():
    assert ps.solve(ps.Wolves()).describe() == [
        "if wolves <= 800: cull 0 %",
        "if 800 < wolves <= 1,142: cull 30 %",
        "if wolves > 1,142: cull 60 %",
    ]
    waiting_pays_until_the_last_year = ps.from_arrays(
        {"wait": np.eye(2), "cut": [[0, 1], [0, 1]]}, [[1, 2.5], [0, 0]], 1, horizon=3
    )
    lines = ps.solve(waiting_pays_until_the_last_year).describe()
    assert any("year > 2" in line and line.endswith(": cut") for line in lines)
    river = ps.solve(ps.Tamarisk(reaches=4))
    assert river.describe() == []
    assert "policy.csv" in river.remarks()[0]


def test_weights_are_put_into_words_with_the_weightiest_first():
    theta = {"clear_height": 0.4, "clear_exposure": -0.9, "clear_spread": 0.6, "clear_native": 1.0}
    assert ps.Priority(ps.Tamarisk(), theta).describe()[1:5] == [
        "eradicate:",
        "  avoids tamarisk seed arriving from other reaches",  # an invaded reach of one slot has no natives
        "  favours tamarisk that seeds other reaches; being far from the outlet",
        "plant or restore: seldom or never",
    ]
    lines = ps.Lookahead(ps.Tamarisk(), {"river_clear": 0.8, "cost": -0.2}).describe()
    assert lines[2:4] == [
        "  favours the chance of clearing the whole river",
        "  avoids tamarisk left standing; spending",
    ]
