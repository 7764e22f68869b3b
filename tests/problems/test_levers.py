"""Levers, control rules and hidden state."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import policysearch as ps
from policysearch.core.random import Stream
from policysearch.optimizers.reinforce import policy_gradient
from policysearch.simulation.evaluator import Evaluator
from tests.problems import harvest
from tests.problems.harvest import loss_percent, reed, write_files

LEVERS = {"rate": [-1.0, 3.0], "crews": [0, 4], "gear": ["net", "line", "trap"]}
GEAR_PAYS = {"net": 0.0, "line": 0.5, "trap": -0.3}


def one_decision(state, action, rng):
    return state, -((action["rate"] - state["x"]) ** 2) - (action["crews"] - 1) ** 2 + GEAR_PAYS[action["gear"]]


def mixed(**settings):
    return ps.from_simulator(
        one_decision, {"x": [0.0, 2.0], "season": ["wet", "dry"]}, LEVERS, 1, horizon=1, **settings
    )


def some_states(problem, count=200):
    return problem.typical_states(ps.Draws.for_episodes(0, Stream.MONITORING, range(count)))


def test_the_manual(cli, own_folder):
    write_files(
        {
            "reed.py": harvest.REED + harvest.SURVEYED,
            "problem/reed.yaml": harvest.REED_YAML,
            "problem/surveyed.yaml": harvest.SURVEYED_YAML,
            "survey.csv": "Survey;biomass\n900;1\n200;1400\n",
        }
    )
    status, printed, _ = cli(*shlex.split(harvest.EVALUATE.replace("\\\n", ""))[1:], "episodes=100")
    assert status == 0
    assert "quota = 300 x ramp(biomass, 400, 700)" in printed
    search = shlex.split(harvest.SEARCH.replace("=reed", "=surveyed"))[1:]
    status, printed, errors = cli(*search, "max_steps=100000", "episodes=100", "output_dir=hidden")
    assert (status, "warning" in errors) == (0, False)
    assert re.search(r"quota = [\d.,]+ .*ramp\(survey,", printed)

    (run,) = Path("hidden").glob("*/*/policy.png")
    advice = ps.advise(run.parent, "survey.csv")
    assert list(advice.plan) == ["line", "survey", "action", "quota"]
    assert advice.plan["quota"][0] > advice.plan["quota"][1]
    assert advice.outcome.empty
    assert "biomass" in advice.remarks[0]  # which is named as unused
    assert cli("advise", run.parent, "survey.csv")[0] == 0


@pytest.mark.parametrize("width", [1500.0, 15_000.0])
def test_the_default_search_finds_reeds_rule(width):
    result = ps.search(reed(width=width), max_steps=600_000, episodes=2)
    assert result.name == "cma_es control_rule seed 0"
    assert loss_percent(result.policy) < 0.5


@pytest.mark.parametrize(("make", "most"), [(ps.Escapement, 0.5), (ps.Linear, 2)])
def test_other_classes_scale_themselves_too(make, most):
    problem = reed(width=15_000.0)
    result = ps.search(problem, make(problem), ps.CMAES(400, 8), max_steps=200_000, episodes=2)
    assert loss_percent(result.policy) < most


def test_the_best_constant_is_found_in_a_generous_range():
    problem = reed(width=1e6)
    found = ps.search(problem, ps.Constant(problem), ps.CMAES(90, 8), max_steps=300_000, episodes=200)
    tried = [ps.evaluate(problem, ps.Constant(problem, {"quota": quota}), episodes=200) for quota in range(40, 140, 20)]
    assert found.value > 0.99 * max(result.value for result in tried)


def test_a_threshold_is_not_lost_in_a_generous_range():
    def step(state, action, rng):
        return {"x": rng.uniform(0, 10)}, (state["x"] - 3) * (action == "take")

    problem = ps.from_simulator(step, {"x": [0.0, 1e6]}, ["leave", "take"], 0.5, start={"x": 5})
    policy = ps.search(problem, None, ps.RandomSearch(100), max_steps=60_000, episodes=50).policy
    assert float(policy.describe()[0].split(">=")[1]) == pytest.approx(3, abs=0.5)


def ramp(x, start, end):
    return np.clip((x - start) / (end - start), 0, 1)


def follow_printed(lines, x, season):
    """What a reader of the printed rule would do."""
    settings = {}
    for line in lines:
        if found := re.fullmatch(r"(rate|crews) = (.*?)(, to the nearest whole number)?", line):
            formula = re.sub(r"(\S+) if season is wet or dry\)", r"\1)", found[2])
            formula = re.sub(r"if season is wet, (\S+) if season is dry", r"if season is wet, else \1", formula)
            formula = re.sub(r"season is (\w+)", r"season == '\1'", formula).replace(", else", " else")
            value = eval(re.sub(r"(?<!if) x ", " * ", formula), {"ramp": ramp, "x": x, "season": season})
            settings[found[1]] = round(value) if found[3] else value
        elif (found := re.fullmatch(r"(?:otherwise )?gear = (\w+)(?: if (.*))?", line)) and "gear" not in settings:
            condition = re.sub(r"season is (\w+)", r"season == '\1'", found[2] or "True")
            if eval(condition, {"x": x, "season": season}):
                settings["gear"] = LEVERS["gear"].index(found[1])
    return [settings[name] for name in LEVERS]


@given(st.integers(0, 10**6))
def test_the_printed_rule_is_the_rule(seed):
    problem = mixed()
    rule = ps.ControlRule(problem)
    rule = rule.with_theta(rule.theta_at(np.random.default_rng(seed).random(len(rule.theta))))
    states = some_states(problem, 30)
    by_hand = [follow_printed(rule.describe(), x, ["wet", "dry"][int(season)]) for x, season in states.T]
    np.testing.assert_allclose(rule.act(states), np.transpose(by_hand), atol=1e-9)
    loaded = ps.ControlRule(problem, **json.loads(json.dumps(rule.settings())))
    assert np.array_equal(loaded.act(states), rule.act(states))


def test_a_printed_linear_lever_is_the_policy():
    problem = reed()
    policy = ps.Linear(problem, theta={"quota: base": -0.2, "quota: biomass": 0.7}, levers={"quota": [-100, 500]})
    formula = policy.describe()[0].removeprefix("quota = ").removesuffix(", kept from 0 to 1,500")
    states = some_states(problem)
    expected = eval(formula.replace(" x ", " * "), {"biomass": states}).clip(0, 1500)
    np.testing.assert_allclose(policy.act(states), expected, atol=1e-3)


def exact_sampled_value(policy, temperature):
    """Of `one_decision`, by quadrature over x and over each lever's noise."""
    states = np.array(np.meshgrid((np.arange(400) + 0.5) / 200, [0, 1])).reshape(2, -1)
    scores = policy.scores(states)[0].astype(float)
    spread = np.broadcast_to(temperature * policy.temperature_scale, (5, 1))
    noise = norm.ppf((np.arange(400) + 0.5) / 400)[:, None]
    rates = (1 + 2 * (scores[0] + spread[0] * noise)).clip(-1, 3)
    below = norm.cdf(((np.arange(4)[:, None] + 0.5) / 2 - 1 - scores[1]) / spread[1])
    crews = np.diff(below, axis=0, prepend=0, append=1)
    gears = np.exp(scores[2:] / spread[2:])
    pays = np.array(list(GEAR_PAYS.values())) @ gears / gears.sum(axis=0)
    return (pays - ((rates - states[0]) ** 2).mean(axis=0) - (np.arange(5) - 1) ** 2 @ crews).mean()


def a_sloping_rule(problem):
    rule = ps.ControlRule(problem)
    theta = np.random.default_rng(1).uniform(0.3, 0.9, len(rule.theta))
    for i, parameter in enumerate(rule.parameters):
        theta[i] = {"from": -0.3, "to": 1.5}.get(parameter.name.rpartition(".")[2], theta[i])
    return rule.with_theta(theta + 2 * np.isin(list(rule.named_theta), ["rate.full", "crews.full"]))


@pytest.mark.parametrize(
    "make",
    [lambda problem: ps.Linear(problem, levers={"rate": [0, 2]}), lambda problem: ps.MLP(problem, [2]), a_sloping_rule],
)
def test_the_policy_gradient_matches_finite_differences(make):
    problem = mixed()
    policy = make(problem)
    if not isinstance(policy, ps.ControlRule):
        policy = policy.with_theta(np.random.default_rng(0).uniform(-0.4, 0.4, len(policy.theta)))
    low, high = policy.bounds
    free = np.flatnonzero(low < high)
    steps = 0.003 * np.eye(len(policy.theta))[free]
    ahead, behind = (
        [exact_sampled_value(policy.with_theta(policy.theta + s * h), 0.4) for h in steps] for s in (1, -1)
    )
    expected = (np.array(ahead) - behind) / 0.006
    found = policy_gradient(policy, Evaluator(problem, 0, 10**7), range(60_000), 0.4)[free]
    assert np.abs(expected).max() > 0.5
    np.testing.assert_allclose(found, expected, atol=0.05, rtol=0.03)


@pytest.mark.parametrize("optimizer", [ps.CMAES(), ps.Reinforce(100), ps.ActorCritic(300), ps.A3C(300)], ids=str)
def test_three_kinds_of_lever_are_learned(optimizer):
    result = ps.search(mixed(), None, optimizer, max_steps=60_000, episodes=500)
    assert result.value > 0.4  # the best is 0.5, and the best constant 0.17


def test_candidates_side_by_side_get_what_they_get_alone():
    problem = ps.Walleye(discount=0.8, horizon=None)
    for policy in (ps.ControlRule(problem), ps.Linear(problem)):
        points = np.random.default_rng(0).random((5, len(policy.theta)))
        candidates = [policy.with_theta(policy.theta_at(point)) for point in points]
        evaluator = Evaluator(problem, 0, 10**7)
        alone = [evaluator.mean_return(candidate, range(3, 40)) for candidate in candidates]
        assert evaluator.mean_returns(candidates, range(3, 40)) == alone
        assert evaluator.steps == 10 * evaluator.cost(37)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: mixed(allowed=lambda state, action: True), "Levers may take any setting"),
        (lambda: mixed(idle_action={"rate": 0}), "give each lever's setting"),
        (lambda: mixed(idle_action={"rate": 9, "crews": 0, "gear": "net"}), "within its limits"),
        (lambda: mixed(observed=["y"]), "no variable, for problem.observed, called 'y'"),
        (lambda: ps.Escapement(ps.Walleye(), "biomass"), "policy.as_share=true"),
        (lambda: ps.Threshold(mixed()), "use control_rule"),
        (lambda: ps.ControlRule(ps.Fire()), "has none"),
        (lambda: ps.ControlRule(mixed(), theta={"rate.x.from": 1}), "two ends"),
        (lambda: ps.evaluate(mixed(), TooHigh(mixed())), "sets crews to 2.5 .* whole numbers from 0 to 4"),
    ],
)
def test_a_slip_is_named(attempt, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        attempt()


def test_words_that_yaml_reads_as_true_and_false_are_not_silently_unmatched(cli, own_folder):
    step = 'def step(state, action, rng):\n    return state, 1.0 * (action["fence"] == "yes")'
    config = "defaults: [simulator, _self_]\ncode: frog.step\nvariables: {n: [0, 1]}\ndiscount: 0\nactions: {fence: %s}"
    for words, status in (("[no, yes]", 1), ('["no", "yes"]', 0)):
        write_files({"frog.py": step, "problem/frog.yaml": config % words})
        found, _, errors = cli("check", "--config-dir", ".", "problem=frog")
        assert (found, "put the words in quotes" in errors) == (status, bool(status))


class TooHigh(ps.Constant):
    def act(self, states, step=0):
        return super().act(states) + np.array([[0], [0.5], [0]])


# Hidden state. The reward is for guessing the secret, of which the hint says nothing.


def guess(state, action, rng):
    guessed = action["guess"] if isinstance(action, dict) else action
    return {"secret": rng.random(), "hint": rng.random()}, -abs(guessed - state["secret"])


def guessing(actions, code=guess, **settings):
    variables = {"secret": [0.0, 1.0], "hint": [0.0, 1.0]}
    return ps.from_simulator(code, variables, actions, 1, horizon=4, **settings)


class Peek(ps.DifferentiablePolicy):
    def __init__(self, problem, theta=None):
        super().__init__(problem, [ps.Parameter("trust", 1)], theta)

    def scores(self, states):
        peeked = np.nan_to_num(2 * states[:1] - 1)
        assert self.problem.hidden_state != peeked.any()
        return self.theta * peeked, lambda gradient: (gradient * peeked).sum(axis=1)


@pytest.mark.parametrize("optimizer", [ps.CMAES(160), ps.Reinforce(40), ps.ActorCritic(100)], ids=str)
@pytest.mark.parametrize("make", [ps.ControlRule, ps.Linear, Peek])
def test_no_policy_can_read_a_tempting_secret(make, optimizer):
    values = []
    for observed in (None, ["hint"]):
        problem = guessing({"guess": [0.0, 1.0]}, observed=observed)
        values.append(ps.search(problem, make(problem), optimizer, max_steps=20_000, episodes=1000).value)
    assert values[0] > -0.7
    assert values[1] < -0.96  # the best blind guess loses a quarter in each step


def test_nothing_else_can_read_it_either():
    class Batch:
        def step(self, states, actions, draws):
            return draws.uniform(2), -abs(actions - states[0])

        def allowed(self, states):
            return np.array([~(states[0] > 0.5), states[1] >= 0])

    hidden = guessing([0, 1], observed=["hint"])
    telling = guessing([0, 1], observed=["hint"], allowed=lambda state, action: action == round(state["secret"]))
    attempts = [
        (lambda: ps.Threshold(hidden, ["secret"]), "no state variable"),
        (lambda: ps.Table(hidden), "hidden variables"),
        (lambda: ps.solve(hidden), "more to them than is observed"),
        (lambda: ps.estimate(hidden), "more to them than is observed"),
        (lambda: ps.evaluate(telling), "KeyError: 'secret'.* only the variables in problem.observed"),
        (lambda: guessing([0, 1], Batch, observed=["hint"]), "depends on a hidden variable"),
    ]
    for attempt, message in attempts:
        with pytest.raises(ps.PolicySearchError, match=message):
            attempt()


# The walleye, against the means of 40,000 episodes of a separate implementation.

BIOMASS = "rate.full", "rate.biomass.from", "rate.biomass.to"


@pytest.mark.parametrize(
    ("utility", "theta", "expected"),
    [
        ("yield", {"rate.full": 0.07}, 71.9),
        ("yield", dict(zip(BIOMASS, (0.35, 0.5, 0.85), strict=True)), 106.5),
        ("hara", dict(zip(BIOMASS, (0.44, 0, 3.2), strict=True)), 189.8),
        (
            "trophy",
            dict(zip(BIOMASS, (0.85, 0.25, 1.2), strict=True))
            | {"rate.mean_weight.from": 0.76, "rate.mean_weight.to": 0.76},
            69.6,
        ),
    ],
)
def test_the_walleyes_check_values(utility, theta, expected):
    problem = ps.Walleye(utility)
    result = ps.evaluate(problem, ps.ControlRule(problem, theta=theta), episodes=3000)
    assert result.value == pytest.approx(expected, abs=3 * np.hypot(result.value_se, 0.1))
    assert utility != "yield" or result.rules["constant_rate"].value == pytest.approx(71.9, abs=1)


def test_the_default_search_finds_a_short_trophy_rule():
    result = ps.search(ps.Walleye("trophy"), max_steps=2_000_000, episodes=1000)
    assert result.value > 67
    assert len(result.describe()) == 2
    assert result.simulator_steps <= 2_000_000
