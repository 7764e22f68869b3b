"""What every problem must do, whether it is built in, made from a user's files, or written outside the package."""

import inspect
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import policysearch as ps
from policysearch.core.random import Stream
from policysearch.runs.config import build
from tests.contract.problems import MANUAL, Outbreak, Pond

INPUTS = Path(__file__).parents[1] / "faults" / "inputs"
CONFIGS = {
    "tamarisk": {"_target_": "policysearch.Tamarisk", "reaches": 3},
    "uneven river": {"_target_": "policysearch.Tamarisk", "network": str(INPUTS / "reach-columns" / "river.csv")},
    "islands": {"_target_": "policysearch.IslandNetwork", "islands": 2, "horizon": 12},
    "sea otter": {"_target_": "policysearch.SeaOtter", "draws": 20, "density_bin": 0.5, "discount": 0.8},
    "wolves": {"_target_": "policysearch.Wolves", "max_population": 60, "start": 20, "target": [10, 30]},
    "reserve": {"_target_": "policysearch.Reserve", "presence": ["1100", "0110", "0011"], "discount": 0.8},
    "fishery": {"_target_": "policysearch.Fishery", "grid_points": 9, "discount": 0.8},
    "fire": {"_target_": "policysearch.Fire", "horizon": 10},
    "file": {
        "_target_": "policysearch.from_files",
        "transitions": str(INPUTS / "done-column" / "steps.csv"),
        "discount": 0.9,
    },
    "simulator": {
        "_target_": "policysearch.from_simulator",
        "code": "tests.contract.problems.deer",
        "variables": {"deer": [0, 12]},
        "actions": ["leave", "cull"],
        "discount": 0.6,
    },
    "levers": {
        "_target_": "policysearch.from_simulator",
        "code": "tests.contract.problems.marsh",
        "variables": {"reeds": [0.0, 10.0]},
        "actions": {"cut": [0.0, 1.0], "crews": [0, 3], "water": ["hold", "flood"]},
        "discount": 0.5,
    },
    "walleye": {"_target_": "policysearch.Walleye", "horizon": 10},
    "gymnasium with a Box": {
        "_target_": "policysearch.Gymnasium",
        "id": "Pendulum-v1",
        "time_limit": 8,
        "discount": 0.5,
    },
    "gymnasium": {"_target_": "policysearch.Gymnasium", "id": "CartPole-v1", "time_limit": 12, "discount": 0.7},
    "site simulator": {"_target_": "experiments.site_models.landscape", "stands": 12},
    "outside, with sites": {"_target_": "tests.contract.problems.Outbreak"},
    "outside, with a hidden state": {"_target_": "tests.contract.problems.Pond"},
    "outside, with its own actions": {"_target_": "tests.contract.problems.Stock"},
}
NO_ADVICE = {
    "outside, with a hidden state": "does not settle the state",
}
OPTIMIZERS = (
    ps.GPEI(evaluations=10, initial_points=8),
    ps.CMAES(evaluations=16, population=8),
    ps.SMAC(evaluations=10, initial_points=8),
    ps.RandomSearch(evaluations=10),
    ps.Reinforce(updates=5),
    ps.ActorCritic(updates=20),
    ps.A3C(updates=20),
    ps.QLearning(updates=100),
)
STEPS = 4000


@cache
def built(name):
    return build("problem", {"problem": CONFIGS[name]})


@pytest.fixture(params=CONFIGS)
def name(request):
    return request.param


@pytest.fixture
def problem(name):
    return built(name)


@pytest.fixture(autouse=True)
def few_episodes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("policysearch.commands.scoring.default_episodes", lambda _: 40)
    monkeypatch.setattr("policysearch.commands.advise.improvement.USUAL_STEPS", 1)


def some_states(problem, count=30):
    return problem.typical_states(ps.Draws.for_episodes(0, Stream.MONITORING, range(count)))


def test_its_members_agree_with_each_other(problem):
    states = some_states(problem)
    kept = problem.observe(states).copy()
    menu = problem.menu(states)
    scores = np.random.default_rng(0).normal(size=(len(problem.actions.options), 30)).astype(np.float32)
    actions = menu.best(scores)
    assert actions.shape == (*problem.actions.shape, 30)
    assert menu.permits(actions).all()
    assert problem.permits(states, actions).all()
    assert not problem.permits(states, actions + 1000).any()
    assert menu.marks(actions).shape == scores.shape
    assert all(np.shape(values) == (30,) for values in problem.state_measures(states).values())
    assert all(np.shape(values) == (30,) for values in problem.action_measures(states, actions).values())
    assert all(menu.permits(rule(states)).all() for rule in problem.rules().values())
    step = problem.step(states, actions, ps.Draws.for_episodes(1, Stream.MONITORING, range(30)))
    assert step.states.shape == states.shape
    assert step.rewards.shape == (30,)
    assert kept.shape == (len(problem.variables), 30)
    assert np.array_equal(kept, problem.observe(states))
    assert ps.check_problem(problem) == []


def test_every_optimizer_searches_it_and_the_policy_is_saved(name, problem):
    states = some_states(problem)
    searches = [(None, optimizer) for optimizer in OPTIMIZERS] + [(ps.MLP(problem, [4]), ps.ActorCritic(updates=20))]
    if name != "outside, with its own actions":
        searches.append((None, ps.RuleSearch(generations=2, candidates=6)))
    for start, optimizer in searches:
        if isinstance(problem.actions, ps.Levers) and isinstance(optimizer, ps.QLearning):
            with pytest.raises(ps.PolicySearchError, match="numeric lever"):
                ps.search(problem, start, optimizer)
            continue
        result = ps.search(problem, start, optimizer, max_steps=STEPS, threads=1)
        assert 0 < result.simulator_steps <= STEPS
        assert all(result.value >= rule.value - 1e-6 for rule in result.rules.values())
        assert result.optimum is None or result.value <= result.optimum + 1e-5
        ps.save_policy(result.searched.policy, "policy.json")
        loaded = ps.load_policy(problem, "policy.json")
        assert np.array_equal(loaded.act(states), result.searched.policy.act(states))


def write_survey(problem, state):
    if isinstance(problem, ps.SiteProblem):
        at_sites = zip(problem.site_variables, problem.observe_sites(state)[..., 0], strict=True)
        shared = zip(problem.shared_variables, problem.observe_shared(state), strict=True)
        columns = {v.name: v.display(x) for v, x in at_sites} | {v.name: v.display(x)[0] for v, x in shared}
        table = pd.DataFrame({"site": problem.sites.names} | columns)[::-1]
    else:
        table = pd.DataFrame(
            {v.name: v.display(x) for v, x in zip(problem.variables, problem.observe(state), strict=True)}
        )
    table.to_csv("survey.csv", index=False)


@pytest.mark.rendered
def test_a_run_is_saved_drawn_scored_again_and_advised_on(name, problem, capsys):
    result = ps.search(problem, None, ps.RandomSearch(evaluations=10), max_steps=STEPS)
    folder = ps.save_run(result, config={"problem": CONFIGS[name]})
    assert capsys.readouterr().err == ""
    assert (folder / "policy.png").stat().st_size > 5000
    assert ps.evaluate(problem, ps.load_policy(problem, folder)).value == pytest.approx(result.value)

    state = problem.start(ps.Draws.for_episodes(3, Stream.MONITORING, range(1)))
    write_survey(problem, state)
    if name in NO_ADVICE:
        with pytest.raises(ps.PolicySearchError, match=NO_ADVICE[name]):
            ps.advise(folder, "survey.csv", trust=True)
        return
    advice = ps.advise(folder, "survey.csv", trust=True)
    assert all(path.is_file() for path in advice.save("advice"))
    own = problem.actions.describe(result.policy.act(state)[..., 0])
    if "the run's action" in advice.plan:
        assert advice.plan["the run's action"][0] == own
    elif isinstance(problem, ps.SiteProblem):
        assert (" + ".join(advice.plan["action"] + " " + advice.plan["site"]) or problem.treatments[0]) == own
    else:
        assert advice.plan["action"].item() == own


def test_what_cannot_apply_is_refused_in_one_line(name, problem):
    is_known = isinstance(problem, ps.KnownProblem)
    has_sites = isinstance(problem, ps.SiteProblem)
    is_listed = isinstance(problem, ps.FiniteProblem) and not problem.too_large()
    has_grid = name == "levers"
    small = {"max_steps": 1_000_000} if has_grid else {}
    attempts = [
        (is_known or has_grid, lambda: ps.solve(problem, **small)),
        (is_known, lambda: ps.export(problem, "model.npz")),
        (
            (is_known or has_grid) and not problem.objective.horizon,
            lambda: ps.reduce(problem, 4, ps.Rules(trials=5), **small),
        ),
        (is_listed, lambda: ps.Table(problem)),
        (is_listed or has_grid, lambda: ps.estimate(problem, width=0.9, resamples=20, **small)),
        (isinstance(problem.actions, ps.Levers), lambda: ps.ControlRule(problem)),
        (name != "outside, with its own actions", lambda: ps.RuleList(problem)),
        (has_sites, lambda: ps.Priority(problem)),
        (isinstance(problem, ps.Tamarisk), lambda: ps.Lookahead(problem)),
        (False, lambda: ps.FixedRule(problem, "no_such_rule")),
    ]
    for applies, attempt in attempts:
        if applies:
            attempt()
        else:
            with pytest.raises(ps.PolicySearchError, match=r"^[^\n]+[;.][^\n]+\.$"):
                attempt()


@pytest.mark.parametrize("make", [ps.Threshold, ps.Linear, ps.MLP])
def test_no_policy_reads_a_hidden_state(make):
    rng = np.random.default_rng(0)
    policy = ps.search(Pond(), make(Pond()), ps.RandomSearch(20), max_steps=100_000).policy
    states = rng.uniform(0, 100, (2, 500))
    other_stocks = np.array([100 - states[0], states[1]])
    assert np.array_equal(policy.act(states), policy.act(other_stocks))
    assert len(set(policy.act(states))) == 2


def test_the_documented_pond_is_fished_by_its_count():
    result = ps.search(Pond(), optimizer=ps.RandomSearch(evaluations=20), max_steps=200_000)
    assert result.describe()[0].startswith("fish, where allowed, if count >=")
    assert result.value > 100 > result.rules["do_nothing"].value == 0


def step_in_place(self, states, actions, draws):
    states[0] = 1 - states[0]
    return ps.Step(states, np.zeros(len(draws)))


@pytest.mark.parametrize(
    ("base", "slip", "message"),
    [
        (Pond, {"objective": 0.8}, r"objective of pond is no ps.Objective; give ps.Discounted"),
        (
            Pond,
            {"start": lambda self, draws: np.ones((len(draws), 2))},
            "start of pond .* episodes along its last axis",
        ),
        (Pond, {"step": lambda self, states, *_: (states, states[0])}, r"returned a tuple; return ps.Step"),
        (Pond, {"step": step_in_place}, "changes the states that it is given"),
        (Pond, {"menu": lambda self, states: ps.ActionMask(np.ones((2, 1), bool))}, r"mask of shape \(2, 1\)"),
        (Outbreak, {"step": lambda self, states, *_: ps.Step(states, states)}, r"rewards of shape \(6, 7\)"),
        (Outbreak, {"site_variables": ps.Variable("sick", 0, 1)}, "must be a tuple; add a comma"),
        (Outbreak, {"menu": Pond.menu}, "return a ps.AllowedTreatments"),
        (Outbreak, {"treatments": ("dose", "cull")}, r"first treatment \('dose'\) leaves a site alone"),
    ],
)
def test_a_slip_in_a_class_is_named(base, slip, message):
    with pytest.raises(ps.PolicySearchError, match=message):
        ps.search(type("Slip", (base,), slip)())


def test_check_finds_a_variable_that_passes_its_limits():
    growing = type("Growing", (Outbreak,), {"step": lambda self, states, *_: ps.Step(2 * states, 0.0 * states[0])})
    growing.menu = lambda self, states: ps.AllowedTreatments(np.ones((2, 5, states.shape[-1])), 3, 2)
    assert "but the model has values from 0 to 1" in ps.check_problem(growing())[0]


def test_a_problem_that_lacks_a_member_is_told_so():
    class Aimless(Pond):
        objective = property(lambda self: self.missing)

    with pytest.raises(ps.PolicySearchError, match="Aimless has no objective"):
        ps.search(Aimless())


@pytest.mark.parametrize(
    "part", [ps.Problem, ps.FiniteProblem, ps.KnownProblem, ps.SiteProblem, ps.ActionSpace, ps.AllowedActions]
)
def test_the_manual_has_every_member(part):
    members = {name for name in (*vars(part), *inspect.get_annotations(part)) if not name.startswith("_")}
    assert {name for name in members if f"`{name}`" not in MANUAL and f"`{name}(" not in MANUAL} == set()


def test_every_public_function_and_class_has_an_example():
    public = {name: getattr(ps, name) for name in dir(ps) if not name.startswith("_")}
    assert [name for name, part in public.items() if ">>>" not in (part.__doc__ or "")] == []
