"""What the figures show, and the files that they are saved as."""

import io
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import QuadMesh
from matplotlib.colors import to_hex
from matplotlib.text import Text

import policysearch as ps
from policysearch.reports.choices import action_numbers, numbers_in
from policysearch.reports.curve import draw_curve
from policysearch.reports.outcomes import draw_outcomes
from policysearch.reports.policy import draw_policy
from policysearch.runs.folder import save_figure

pytestmark = pytest.mark.rendered

QUOTAS = [f"quota {2 * i}" for i in range(14)]
SIX = {name: [0.0, 10.0] for name in "abcdef"}


class Still:
    def step(self, states, actions, draws):
        return states, np.zeros(states.shape[-1])


class ByHand(ps.Policy):
    """`rule(values, step)` gives the actions."""

    def __init__(self, problem, rule, stationary=True):
        super().__init__(problem)
        self.rule = rule
        self.stationary = stationary

    def act(self, states, step=0):
        actions = np.asarray(self.rule(self.problem.observe(states), step))
        return actions.astype(np.int32) if self.problem.actions.exclusive else actions

    def settings(self):
        return {}


def drawn(variables, actions, rule, stationary=True, **settings):
    problem = ps.from_simulator(Still, variables, actions, 0.9, **settings)
    return draw_policy(ByHand(problem, rule, stationary), "title")


def panels(figure):
    """The axes that are no colour bars, none of which may be empty."""
    found = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    assert all(axes.has_data() for axes in found)
    return found


def labels(axes):
    return axes.get_xlabel(), axes.get_ylabel()


def ticks(axes):
    return {label.get_position()[1]: label.get_text() for label in axes.get_yticklabels()}


def cells(axes):
    (mesh,) = (collection for collection in axes.collections if isinstance(collection, QuadMesh))
    return mesh.get_array()


def caption(figure):
    return " ".join(word for text in figure.texts for word in text.get_text().split())


def assert_legible(figure, texts):
    """No text covers another or leaves the figure."""
    figure.draw_without_rendering()
    boxes = [Text.get_window_extent(text).padded(-1) for text in texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)


def long_names(count):
    return tuple(f"North Fork of Cottonwood Creek {i}" for i in range(count))


# Actions and levers


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["0", "0.05", "1e-05"], [0, 0.05, 1e-5]),
        (["change -2", "change +1,500"], [-2, 1500]),
        (["plan-1", "plan-2"], [1, 2]),
        (["cull 5 % in 2030", "cull 10 % in 2030"], [5, 10]),
        (["leave", "cull 2"], None),
        (["1 of 2", "2 of 3"], None),
    ],
)
def test_names_that_differ_in_one_number(names, numbers):
    assert numbers_in(names) == numbers


def test_declared_amounts_order_any_names():
    assert action_numbers(ps.NamedActions(("heavy", "light"), amounts=(9, 2))).tolist() == [9, 2]


@pytest.mark.parametrize(
    ("variables", "settings"),
    [
        ({"stock": [0, 100]}, {}),
        ({"stock": [0, 10**7]}, {}),
        ({"stock": [0.0, 100.0]}, {}),
        ({"truth": [0, 9], "stock": [0, 100]}, {"observed": ["stock"]}),
    ],
    ids=["listed", "too many to list", "continuous", "hidden"],
)
def test_numbered_actions_are_a_curve_under_their_own_names(variables, settings):
    most = variables["stock"][1]
    (axes,) = panels(drawn(variables, QUOTAS, lambda values, _: 13 * values[0] // most, **settings))
    stock, quota = axes.lines[0].get_data()
    assert quota.tolist() == (2 * (13 * stock // most)).tolist()
    assert labels(axes) == ("stock", "action")
    assert len(ticks(axes)) >= 4
    assert all(name == f"quota {place:g}" for place, name in ticks(axes).items())


def test_numbered_actions_against_two_variables_are_shades_in_their_order():
    figure = drawn({"prey": [0, 9], "foxes": [0, 4]}, QUOTAS[::-1], lambda values, _: values.sum(axis=0))
    (axes,) = panels(figure)
    assert cells(axes).tolist() == (26 - 2 * np.add.outer(range(5), range(10))).tolist()
    assert set(ticks(figure.axes[-1]).values()) <= set(QUOTAS)


def test_each_lever_is_drawn_against_what_matters_to_it():
    levers = {"rate": [0.0, 1.0], "gear": ["net", "line"]}
    figure = drawn(SIX, levers, lambda values, _: [values[4] / 10, values[1] + values[5] > 10])
    assert [labels(axes) for axes in panels(figure)] == [("e", "rate"), ("b", "f")]


def test_a_third_variable_gets_a_map_for_each_value():
    variables = {"season": ["wet", "dry"], "moon": [0, 3], "fuel": [0, 9], "wind": [0, 9]}
    wet, dry = panels(drawn(variables, ["wait", "burn"], lambda values, _: values[2] > values[3] + 5 * values[0]))
    assert (wet.get_title(), dry.get_title(), dry.get_xlabel()) == ("season = wet", "season = dry", "fuel")
    assert (cells(wet).sum(), cells(dry).sum()) == (45, 10)


def test_the_caption_says_how_much_a_map_leaves_out():
    variables = {name: [0, 3] for name in "abc"}
    levers = {"crews": [0, 9], "rate": [0.0, 1.0]}
    figure = drawn(variables, levers, lambda values, _: [values.sum(axis=0), 0 * values[0]])
    assert "The median crews over the others is drawn" in caption(figure)


@pytest.mark.parametrize("limits", [[0, 5], [0.0, 5.0]])
def test_a_table_for_each_year_is_one_map(limits):
    figure = drawn({"deer": limits}, QUOTAS, lambda values, step: 0 * values[0] + step, stationary=False, horizon=12)
    (axes,) = panels(figure)
    assert labels(axes) == ("year", "deer")
    assert cells(axes)[0].tolist() == list(range(0, 24, 2))


def test_years_that_are_alike_share_a_panel():
    variables = {"a": [0, 3], "b": [0, 3]}
    figure = drawn(variables, ["wait", "burn"], lambda values, step: values[0] > step // 9, False, horizon=10)
    assert [axes.get_title() for axes in panels(figure)] == ["Years 1 to 9 of 10", "Year 10 of 10"]


def test_a_model_that_changes_by_year_and_can_end(tmp_path):
    rows = [
        {"year": year, "from": state, "action": action, "to": state, "probability": 0.5, "done": done}
        for year in range(3)
        for state in range(4)
        for action in range(3)
        for done in (False, True)
    ]
    table = pd.DataFrame(rows)
    table["reward"] = table["action"] == table["year"]
    table.astype({"reward": int}).to_csv(tmp_path / "model.csv", index=False)
    problem = ps.from_files(transitions=str(tmp_path / "model.csv"), discount=0.9, horizon=3)
    (axes,) = panels(draw_policy(ps.solve(problem).policy, "title"))
    assert labels(axes) == ("year", "state")
    assert cells(axes).tolist() == [[0, 1, 2]] * 4


# Rivers and sites


def river_figure(reaches, lopsided, rule):
    below = [max(i - 1 - i % 3, 0) if lopsided else (i - 1) // 2 for i in range(1, reaches)]
    problem = ps.Tamarisk(network=ps.River(long_names(reaches), (-1, *below)))
    return draw_policy(ps.FixedRule(problem, rule), "title")


@pytest.mark.parametrize("lopsided", [False, True])
@pytest.mark.parametrize("reaches", [7, 36])
def test_a_small_river_names_every_reach(reaches, lopsided):
    figure = river_figure(reaches, lopsided, "upstream_first")
    tree, bars = panels(figure)
    assert bars.get_title() == "restore"
    assert "eradicate, plant" in caption(figure)
    assert {" ".join(name.split()) for name in ticks(tree).values()} == set(long_names(reaches))
    assert_legible(figure, tree.get_yticklabels())


@pytest.mark.parametrize("lopsided", [False, True])
def test_a_large_river_names_a_few_and_stays_a_small_file(lopsided, tmp_path):
    figure = river_figure(1000, lopsided, "upstream_first")
    plan, restored = panels(figure)
    assert plan.texts
    assert restored.texts
    assert_legible(figure, [*plan.texts, *restored.texts])
    figure.savefig(tmp_path / "river.svg")
    assert (tmp_path / "river.svg").stat().st_size < 500_000


@pytest.mark.parametrize("reaches", [7, 1000])
def test_a_river_that_is_left_alone_is_one_panel(reaches):
    figure = river_figure(reaches, False, "do_nothing")
    assert len(panels(figure)) == 1
    assert "eradicate, plant, restore" in caption(figure)


def test_a_site_map_names_what_fits():
    def step(state, treated, sites, rng):
        return state, np.zeros(state["fuel"].shape[1])

    x, y = np.random.default_rng(0).random((2, 30))
    sites = pd.DataFrame({"site": long_names(30), "x": x, "y": y})
    problem = ps.from_sites(step, sites, None, {"fuel": [0, 5]}, {"thin": 1, "burn": 2}, budget=3, discount=0.9)
    figure = draw_policy(ps.FixedRule(problem, "thin_most_fuel"), "title")
    thinned, _ = panels(figure)
    assert "Never used in the first 10 steps: burn." in caption(figure)
    assert len(thinned.texts) >= 8
    assert_legible(figure, thinned.texts)


def test_islands_have_no_panel_for_an_unused_treatment():
    figure = draw_policy(ps.FixedRule(ps.IslandNetwork(islands=2), "do_nothing"), "title")
    assert [axes.get_title() for axes in panels(figure)] == ["infested"]
    assert "light, strong" in caption(figure)


# The curve and the outcomes


def curve_figure(values, rules):
    curve = pd.DataFrame({"simulator_steps": 100 * np.arange(len(values)), "value": values, "value_se": 0.1})
    return draw_curve(curve, {"title": "title", "name": "search", "optimum": None, "rules": rules})


@pytest.mark.parametrize("count", [7, 12, 24])
def test_each_rule_has_its_own_colour_and_a_whole_label(count):
    rules = {name * (1 + i % 4): {"value": i / count} for i, name in enumerate(long_names(count))}
    figure = curve_figure([0, 1], rules)
    (axes,) = panels(figure)
    assert len({to_hex(line.get_color()) for line in axes.lines}) == count + 1
    assert_legible(figure, [*figure.legends[0].get_texts(), axes.xaxis.label])


def test_a_rule_over_the_risk_limit_is_no_line_to_beat():
    figure = curve_figure([1], {"reckless": {"value": 99, "within_limit": False}, "careful": {"value": 0.5}})
    (axes,) = panels(figure)
    search, rule = axes.lines
    assert search.get_marker() == "o"
    assert rule.get_ydata()[0] == 0.5
    assert axes.get_ylim()[1] < 2
    assert "reckless" in caption(figure)


def test_the_outcomes_axis_takes_a_label():
    sample = ps.evaluate(ps.from_simulator(Still, SIX, QUOTAS, 0.5), episodes=10).score.sample
    assert draw_outcomes(sample, "title", label="reward per step").axes[0].get_xlabel() == "reward per step"


# Files


def odd_figure():
    names = ["<b>x</b>", "$a$", "_hidden", "bell\x07"]
    return drawn({"a": [0, 3], "b & c": [0, 3]}, names, lambda values, _: values[0])


def test_the_svg_keeps_text_as_text_and_its_bytes_repeat(tmp_path):
    save_figure(odd_figure, tmp_path / "one.png")
    save_figure(odd_figure, tmp_path / "two.png")
    assert {path.name for path in tmp_path.iterdir()} == {"one.png", "one.svg", "two.png", "two.svg"}
    assert (tmp_path / "one.svg").read_bytes() == (tmp_path / "two.svg").read_bytes()
    texts = {element.text for element in ElementTree.parse(tmp_path / "one.svg").findall(".//{*}text")}
    assert {"<b>x</b>", "$a$", "_hidden", "bell\N{REPLACEMENT CHARACTER}", "b & c"} <= texts


def test_a_legend_keeps_a_leading_underscore():
    legend = curve_figure([0, 1], {"_mine": {"value": 1}}).legends[0]
    assert legend.get_texts()[-1].get_text() == "_mine (1)"


def test_any_format_and_a_notebook(tmp_path):
    figure = odd_figure()
    figure.savefig(tmp_path / "x.pdf")
    assert (tmp_path / "x.pdf").read_bytes().startswith(b"%PDF")
    for buffer in (io.BytesIO(), io.StringIO()):
        figure.savefig(buffer, format="svg")
        assert ElementTree.fromstring(buffer.getvalue()).tag.endswith("svg")
    assert figure._repr_png_().startswith(b"\x89PNG")
