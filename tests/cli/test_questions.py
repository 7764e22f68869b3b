"""Risk, the average reward and sensitivity on the command line."""

from pathlib import Path

import pandas as pd
import pytest

import policysearch as ps
from tests.models import stock
from tests.runs import results, write

LOW = "risk.variable=stock", "risk.below=25"
CYCLE = "from,action,to,probability,reward\na,go,b,1,1\nb,go,a,1,3\n"
ENDING = "from,action,to,probability,reward,done\nalive,go,alive,0.5,1,0\nalive,go,lost,0.5,0,1\n"


@pytest.fixture
def model(cli):
    ps.export(stock(idle_action="quota 0"), "stock.npz")
    return "problem=file", "problem.transitions=stock.npz", "problem.discount=0.95"


def test_a_randomised_optimum_is_saved_advised_and_repeated(cli, model):
    output = cli("solve", *model, *LOW, "risk.limit=0.05")[1]
    ((run, result),) = results().items()
    assert (result["value"], result["risk"]) == pytest.approx((64.7752, 0.05), abs=1e-4)
    assert f"leaves one decision to chance: {result['randomizes']}" in output
    (tossed,) = pd.read_csv(run / "policy_by_year.csv").dropna(subset="or_chance").itertuples()
    assert result["randomizes"].startswith(
        f"in year {tossed.year}, where stock = {tossed.stock}, draw lots: {tossed.or_action}"
    )

    for file, value in (("policy.json", "value"), ("plain_policy.json", "plain_value")):
        cli(
            "evaluate",
            *model,
            *LOW,
            "risk.limit=0.05",
            "policy=saved",
            f"policy.path={run / file}",
            f"output_dir={value}",
        )
        (again,) = results(value).values()
        assert (again["value"], again["within_limit"]) == (pytest.approx(result[value]), True)
    assert cli("rerun", run)[0] == 0

    write("survey.csv", f"stock\n{tossed.stock}\n12\n")
    advice = ps.advise(run, "survey.csv", year=tossed.year)
    assert advice.plan["action"][0] == tossed.action
    assert "the run's action" not in advice.plan
    assert "draws lots" in " ".join(advice.remarks)
    assert "holds from the model's start" in " ".join(advice.remarks)


def test_a_sweep_of_the_limit_is_a_trade_off(cli, model):
    assert cli("solve", "-m", *model, *LOW, "risk.limit=0.0005,0.01,0.2,0.5,null")[0] == 0
    output = cli("compare")[1]
    found = ps.compare()
    assert found.sensitivity["value"].tolist() == pytest.approx([55.7890, 74.5643, 75.4737, 75.4737], abs=1e-4)
    assert "From 0.5 up, risk.limit does not bind" in output
    assert "the least risk that any has is 0.00127" in found.missing["why"][0]
    assert sorted(pd.read_csv("outputs/reports/runs.csv")["risk.limit"].dropna()) == [0.01, 0.2, 0.5]
    value, limits = (figure for name, figure in found.plot().items() if "against risk.limit" in name)
    assert value.axes[0].lines[0].get_ydata() == pytest.approx(found.sensitivity["value"])
    assert limits.axes[0].lines[0].get_ydata()[0] > limits.axes[0].lines[0].get_ydata()[-1]
    assert len(list(Path("outputs/reports/sensitivity").glob("*.svg"))) == 2


def test_a_budget_that_never_binds_is_named(cli):
    cli("solve", "-m", "problem.reaches=2", "problem.budget=50,100", "output_dir=rich")
    assert "problem.budget never binds" in cli("compare", "rich")[1]
    cli("solve", "-m", "problem.reaches=2", "problem.budget=0.6,50", "output_dir=poor")
    output = cli("compare", "poor")[1]
    assert "never binds" not in output
    assert "From 50 up, problem.budget does not bind" in output


def test_sampled_differences_are_paired_and_hold_the_exact_ones(cli):
    sweep = "evaluate", "-m", "problem.reaches=2", "problem.eradicate_cost=0.5,0.6"
    cli(*sweep, "episodes=2000", "exact=false", "policy=eradicate_upstream_first", "output_dir=sampled")
    cli(*sweep, "policy=eradicate_upstream_first", "output_dir=exact")
    exact = ps.compare("exact").sensitivity.iloc[1]
    sampled = ps.compare("sampled").sensitivity.iloc[1]
    assert sampled["difference_low"] < exact["difference"] < sampled["difference_high"] < 0
    assert sampled["difference_high"] - sampled["difference_low"] < (sampled["high"] - sampled["low"]) / 3


def test_an_average_needs_no_discount(cli):
    cycle = "problem=file", f"problem.transitions={write('cycle.csv', CYCLE)}"
    assert cli("solve", *cycle, "objective=average")[0] == 0
    assert cli("evaluate", *cycle, "objective=average", "problem.discount=1", "policy=table", "episodes=4")[0] == 0
    assert [result["value"] for result in results().values()] == pytest.approx([2, 2])
    assert len(ps.compare().table["problem"].unique()) == 1
    for run in results():
        assert (
            cli("rerun", run)[0]
            == cli("advise", run, write("survey.csv", "state\na\n"))[0]
            == cli("report", run)[0]
            == 0
        )
    assert "add problem.discount=" in cli("solve", *cycle)[2]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("risk.limit=0.1", "A risk needs its event"),
        ("risk.variable=stock risk.limit=0.1", "Say which values of stock to avoid"),
        ("risk.variable=Stock risk.below=3", "Did you mean 'stock'?"),
        ("risk.variable=stock risk.below=3 risk.limit=5", "for 5 %, set it to 0.05"),
        ("risk.variable=stock risk.below=low", "risk.below is 'low'"),
        ("risk.variable=stock risk.below=0", "No year can have stock below 0"),
        ("risk.variable=stock risk.below=30 risk.above=20", "swap risk.below and risk.above"),
        ("risk.variable=stock risk.below=3 risk.measure=any", "Choose from: share, ever"),
        ("objective=mean", "There is no objective 'mean'"),
        ("objective=average solver=backward_induction", "needs a last year"),
        ("problem.transitions=ending.csv risk.variable=state risk.equals=lost", "set risk.equals=ended"),
        (
            "problem.transitions=ending.csv problem.discount=1 risk.variable=state risk.equals=ended",
            "risk.measure=ever",
        ),
    ],
)
def test_a_bad_question_gets_one_clear_error(cli, model, settings, message):
    write("ending.csv", ENDING)
    status, _, errors = cli("solve", *model, *settings.split())
    assert (status, errors.count("\n")) == (1, 1)
    assert message in errors
    assert not results()
