"""A map of a network of sites: where a policy treats, and what becomes of each site."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from scipy.sparse import triu
from scipy.sparse.csgraph import connected_components, dijkstra

from policysearch.core.network import Sites
from policysearch.core.policy import Policy
from policysearch.core.problem import variable_measures
from policysearch.core.sites import SiteProblem
from policysearch.numerics.compute import Array
from policysearch.reports.footer import add_footer
from policysearch.reports.lettering import fold, list_names
from policysearch.reports.place_names import place_names
from policysearch.reports.style import COLOURS, GREY, fix_layout, new_figure, styled
from policysearch.reports.usage import count_treatments, watch

STEPS = 10
MOST_PANELS = 9
LABELLED_UP_TO = 40  # sites
LEADERS = 4  # the sites with the highest values, which are named where not all can be
MOST_LINKS = 60_000  # that are drawn, counting each way
MOST_ARROWS = 150
WIDE_HEIGHT = 3.8  # inches, of a panel
NARROW_HEIGHT = 2.6
ARROW_SIZE: dict[str, Any] = {"units": "inches", "scale": 11, "width": 0.018, "headwidth": 4}
PIVOTS = 30  # sites whose distances to all others lay a network out


@styled
def draw_site_map(problem: SiteProblem, policy: Policy, title: str) -> Figure:
    """A panel for each treatment that is used, and then one for each site variable. The first is the largest."""
    sites = problem.sites
    times, steps = count_treatments(policy, STEPS)
    used = {name: counts for name, counts in zip(problem.treatments[1:], times, strict=True) if counts.any()}
    most_used_first = sorted(used, key=lambda name: -used[name].sum())
    panels = [(f"{name}: mean times in the first {steps} steps", used[name]) for name in most_used_first]
    panels += _outcomes(problem, policy)
    caption = []
    if never := [name for name in problem.treatments[1:] if name not in used]:
        caption.append(f"Never used in the first {steps} steps: {list_names(never)}.")
    if left_out := [heading.rpartition(":")[0] for heading, _ in panels[MOST_PANELS:]]:
        caption.append(f"Not shown: {list_names(left_out)}.")
    if len(sites) > LABELLED_UP_TO and used:
        caption.append("The most treated sites are named.")
    panels = panels[:MOST_PANELS]

    wide = 1 if len(panels) % 2 else 2  # so that the others pair up
    heights = [WIDE_HEIGHT] * wide + [NARROW_HEIGHT] * math.ceil((len(panels) - wide) / 2)
    figure = new_figure(title, height=0.4 + sum(heights))
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights)
    positions = layout(sites)
    dot_area = float(np.clip(2000 / len(sites) ** 0.75, 1, 220))
    to_name = []
    for number, (heading, values) in enumerate(panels):
        is_wide = number < wide
        axes = figure.add_subplot(grid[number, :] if is_wide else grid[wide + number])
        area = dot_area if is_wide else 0.45 * dot_area
        _draw_panel(axes, sites, positions, values, COLOURS[number % 6], area)
        axes.set_title(fold(heading, 60 if is_wide else 28))
        has_names = number == 0 if len(sites) <= LABELLED_UP_TO else number < len(used)
        if has_names:
            to_name.append((axes, _sites_to_name(values, is_wide), math.sqrt(area) / 2))
    add_footer(figure, caption=caption)
    fix_layout(figure)
    for axes, wanted, radius in to_name:
        place_names(axes, positions, sites.names, wanted, radius)
    return figure


def _sites_to_name(values: Array, is_wide: bool) -> list[int]:
    """From the highest value down: all of a small network, and otherwise a few that stand out."""
    order = np.argsort(-values, kind="stable")
    if len(values) <= LABELLED_UP_TO:
        return order.tolist()
    leaders = order[: LEADERS if is_wide else LEADERS // 2]
    return leaders[values[leaders] > values.min()].tolist()


def _outcomes(problem: SiteProblem, policy: Policy) -> list[tuple[str, Array]]:
    """Each site variable's mean over the episodes that are still running at the last step."""
    for transition in watch(policy, STEPS + 1):
        last = transition
    measures = variable_measures(problem.site_variables, problem.observe_sites(last.states))
    return [(f"{name}: mean after {last.step} steps", values.mean(axis=1)) for name, values in measures.items()]


def _draw_panel(axes: Axes, sites: Sites, positions: Array, values: Array, colour: str, dot_area: float) -> None:
    if 0 < sites.links.nnz <= MOST_LINKS:
        _draw_links(axes, sites, positions)
    shades = LinearSegmentedColormap.from_list(colour, ["#F4F4F4", colour])
    is_small = len(sites) <= 300
    order = np.argsort(values, kind="stable")  # the highest on top
    dots = axes.scatter(
        x=positions[order, 0],
        y=positions[order, 1],
        c=values[order],
        s=dot_area,
        cmap=shades,
        vmin=min(0, values.min()),
        vmax=values.max() if values.any() else 1,
        edgecolors="#555555",
        linewidths=0.6 if is_small else 0,
        zorder=2,
    )
    axes.figure.colorbar(dots, ax=axes, shrink=0.6)
    axes.margins(0.12 if is_small else 0.03)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()


def _draw_links(axes: Axes, sites: Sites, positions: Array) -> None:
    """A heavier link is wider. On a small network, an arrow shows which way a one-way link runs."""
    links = (sites.links if sites.directed else triu(sites.links)).tocoo()
    starts, ends = positions[links.col], positions[links.row]
    weights = np.abs(links.data) / (np.abs(links.data).max() or 1)
    widths = np.clip(16 / np.sqrt(len(sites)), 0.3, 2) * (0.3 + 0.7 * weights)
    axes.add_collection(
        LineCollection(list(np.stack([starts, ends], axis=1)), colors=GREY, linewidths=widths, zorder=1)
    )
    if sites.directed and links.nnz <= MOST_ARROWS:
        middles = 0.4 * starts + 0.6 * ends
        headings = ends - starts
        headings /= np.maximum(np.linalg.norm(headings, axis=1, keepdims=True), 1e-12)
        axes.quiver(*middles.T, *headings.T, pivot="middle", color="#888888", zorder=1, **ARROW_SIZE)


def layout(sites: Sites) -> Array:
    """(sites, 2): their own positions, or else each connected part in a square of its own, the largest first."""
    if sites.positions is not None:
        return np.asarray(sites.positions, float)
    _, parts = connected_components(sites.links, directed=False)
    members = np.split(np.argsort(parts, kind="stable"), np.bincount(parts).cumsum()[:-1])
    positions = np.empty((len(sites), 2))
    page_width = 1.25 * np.sqrt(len(sites))
    left = top = row_height = 0.0
    for part in sorted(members, key=len, reverse=True):
        side = np.sqrt(len(part))
        if left and left + side > page_width:
            left, top, row_height = 0.0, top - row_height, 0.0
        centre = left + side / 2, top - side / 2
        positions[part] = centre + (side - 0.9) * _spread_out(sites, part)
        left += side
        row_height = max(row_height, side)
    return positions


def _spread_out(sites: Sites, part: Array) -> Array:
    """Positions within ±0.5 for a connected part, such that sites with few links between them lie close.

    It is classical scaling on the distances to a few pivots (Brandes and Pich 2006). A part whose names are printed is
    then relaxed by stress majorization, which parts sites that would coincide.
    """
    if len(part) == 1:
        return np.zeros((1, 2))
    links = abs(sites.links[part][:, part])
    pivots = np.linspace(0, len(part) - 1, min(len(part), PIVOTS)).astype(int)
    distances = dijkstra(links, directed=False, indices=pivots, unweighted=True).T
    centred = distances**2 - (distances**2).mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    vectors, sizes, _ = np.linalg.svd(centred, full_matrices=False)
    points = vectors[:, :2] * np.sqrt(sizes[:2])
    if len(pivots) == len(part):
        points = _relaxed(points, distances)
    points -= (points.max(axis=0) + points.min(axis=0)) / 2
    return points / np.ptp(points)


def _relaxed(points: Array, distances: Array) -> Array:
    """Move the points to lower Σ (|x_i - x_j| - d_ij)² / d_ij²."""
    weights = np.divide(1, distances**2, out=np.zeros_like(distances), where=distances > 0)
    points = points + np.random.default_rng(0).normal(0, 0.05, points.shape)
    for _ in range(200):
        offsets = points[:, None] - points
        lengths = np.maximum(np.linalg.norm(offsets, axis=-1), 1e-9)
        wanted = points + offsets * (distances / lengths)[..., None]  # where each other point would have this one
        points = (points + np.einsum("ij,ijk->ik", weights, wanted) / weights.sum(axis=1)[:, None]) / 2
    return points
