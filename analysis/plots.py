"""Pictures of topics and maps. Words are drawn as they are, never read as mathematics."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter
from numpy.typing import ArrayLike

MAX_WORD = 16  # Letters that fit in a cell of a map.


def plot_topics(cell_shares: pd.DataFrame, labels: Sequence[str]) -> Figure:
    """A bar for each row of [topic, sentiment] shares."""
    n_topics, n_levels = cell_shares.shape
    figure = Figure(figsize=(9, 1.3 + 0.32 * n_topics), layout="constrained")
    axes, left = figure.subplots(), np.zeros(n_topics)
    colours = colormaps["coolwarm_r"](np.linspace(0.05, 0.95, n_levels))
    for (level, shares), colour in zip(cell_shares.items(), colours, strict=True):
        axes.barh(range(n_topics), shares, left=left, color=colour, label=level)
        left += shares.to_numpy()
    names = [f"{topic}: {textwrap.shorten(label, 55)}" for topic, label in enumerate(labels)]
    axes.set_yticks(range(n_topics), names, parse_math=False)
    axes.set(xlabel="share of all words", ylim=(n_topics - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=min(n_levels, 5), frameon=False)
    return figure


def plot_opinions(counts: pd.DataFrame) -> Figure:
    """For each row, its `complaints` to the left and its `praise` to the right, worst first."""
    counts = counts.iloc[np.argsort(-counts["complaints"].to_numpy(), kind="stable")]
    figure = Figure(figsize=(5.5, 0.9 + 0.42 * len(counts)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(counts))
    for name, sign, colour in (("complaints", -1, "#c8503c"), ("praise", 1, "#3f72b5")):
        bars = axes.barh(places, sign * counts[name], 0.4, color=colour, label=name)
        axes.bar_label(bars, [f"{count:,.0f}" for count in counts[name]], padding=3, size=9)
    reach = 0.16 * max(counts.max().sum(), 1)
    left, right = -counts["complaints"].max() - reach, counts["praise"].max() + reach
    for place, name in enumerate(counts.index):
        axes.text(left, place - 0.27, textwrap.shorten(name, 60), parse_math=False)
    axes.set(xlim=(left, right), ylim=(len(counts) - 0.6, -0.7))
    axes.set_axis_off()
    figure.legend(loc="outside upper center", ncols=2, frameon=False, title="texts with")
    return figure


def plot_map(
    words: pd.DataFrame, shading: ArrayLike, grid: tuple[int, int], title: str, faint: np.ndarray
) -> Figure:
    """Each class's [class, rank] words in its place, shaded by `shading`; grey where `faint`."""
    if np.size(shading) != len(words):
        raise ValueError(f"shading must have a value for each of the {len(words)} classes.")
    shading = np.asarray(shading).reshape(grid)
    size = (max(1.35 * grid[1], 5.5), 0.5 + (0.35 + 0.17 * words.shape[1]) * grid[0])
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    # The scale ends above the largest value, so that black words stay legible.
    axes.pcolormesh(shading, cmap="Blues", vmin=0, vmax=2.2 * shading.max(), edgecolors="0.75")
    for number, (row, column) in enumerate(np.ndindex(grid)):
        listed = "\n".join(word[:MAX_WORD] for word in words.iloc[number] if word)
        style = {"fontsize": 9, "parse_math": False, "ha": "center", "va": "center"}
        colour = "0.38" if faint[number] else "black"
        axes.text(column + 0.5, row + 0.55, listed, color=colour, **style)  # type: ignore[arg-type]
        for offset, text, side in (
            (0.04, number, "left"),
            (0.96, f"{shading[row, column]:.0%}", "right"),
        ):
            axes.text(
                column + offset, row + 0.04, str(text), size=7, color="0.3", va="top", ha=side
            )
    axes.invert_yaxis()
    axes.set_axis_off()
    axes.set_title(title, fontsize="medium", parse_math=False)
    return figure


def plot_curves(curves: pd.DataFrame, titles: Mapping[str, str]) -> Figure:
    """A panel for each named column against `seconds`, with a line for each `method`."""
    if not titles:
        raise ValueError("No fit ended within the budget, so there is nothing to plot.")
    figure = Figure(figsize=(0.5 + 4.5 * len(titles), 4), layout="constrained")
    panels = figure.subplots(1, len(titles), squeeze=False)[0]
    for panel, (column, title) in zip(panels, titles.items(), strict=True):
        for method, points in curves.groupby("method", sort=False):
            panel.plot(points["seconds"], points[column], "o-", label=method, markersize=4)
        panel.set(xscale="log", xlabel="seconds, compiling apart", ylabel=title)
        panel.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter(NullFormatter())
        panel.spines[["top", "right"]].set_visible(False)
    figure.legend(handles=panels[0].lines, loc="outside upper center", ncols=4, frameon=False)
    return figure
