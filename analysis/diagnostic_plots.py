"""Trace, rank, ESS and predictive plots, drawn alike from ArviZ 0.23's and 1.x's data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import rankdata

from opinionlab.analysis.diagnostics import MIN_DRAWS, MIN_ESS_PER_CHAIN, diagnose, scalar_names

MAX_PANELS = 12
_COLUMNS = 3
_RANK_BINS = 20


def plot_trace(data: Any, names: Sequence[str] | None = None) -> Figure:
    """Each chain's draws in order, with warm-up shaded. Chains that have mixed overlap.

    Args:
        data: from ``to_arviz``.
        names: the quantities to show; by default all. The first twelve scalars are drawn.
    """
    scalars = _scalars(data, "posterior", names)
    warmup = _scalars(data, "warmup_posterior", names) if hasattr(data, "warmup_posterior") else {}
    figure, panels = _panels(list(scalars), "draw (warm-up shaded)")
    for panel, (name, draws) in zip(panels, scalars.items(), strict=True):
        early = warmup.get(name, draws[:, :0])
        panel.plot(np.hstack([early, draws]).T, linewidth=0.7)
        panel.axvspan(0, early.shape[1], color="0.92", zorder=0)
        if draws.size and (reach := np.ptp(draws)) > 0:  # The first draws would flatten the rest.
            panel.set_ylim(draws.min() - reach, draws.max() + reach / 2)
    _legend(figure, panels[0].lines, [f"chain {i}" for i in range(len(panels[0].lines))])
    return figure


def plot_rank(data: Any, names: Sequence[str] | None = None) -> Figure:
    """Where each chain's draws rank among all draws. Chains that have mixed are flat."""
    scalars = _scalars(data, "posterior", names)
    figure, panels = _panels(list(scalars), "rank among all draws")
    edges = np.linspace(0, 1, _RANK_BINS + 1)
    for panel, draws in zip(panels, scalars.values(), strict=True):
        ranks = (rankdata(draws).reshape(draws.shape) - 0.5) / draws.size
        counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
        scale = 0.9 / counts.max()
        for chain, heights in enumerate(counts * scale):
            panel.stairs(chain + heights, edges, baseline=chain, fill=True)
            panel.axhline(chain + heights.mean(), color="0.2", linestyle="--", linewidth=0.7)
        panel.set_yticks(range(len(draws)), [f"chain {i}" for i in range(len(draws))])
    return figure


def plot_ess(data: Any, names: Sequence[str] | None = None) -> Figure:
    """Effective sample size as draws are added. It grows in a line if the chains have mixed."""
    scalars = _scalars(data, "posterior", names)
    figure, panels = _panels(list(scalars), "draws a chain")
    for panel, draws in zip(panels, scalars.values(), strict=True):
        lengths = np.linspace(MIN_DRAWS, draws.shape[1], 10).astype(int)
        table = pd.concat([diagnose({str(n): draws[:, :n]}) for n in lengths])
        panel.plot(table.index.astype(int), table[["ess_bulk", "ess_tail"]].to_numpy(), ".-")
        panel.axhline(MIN_ESS_PER_CHAIN * len(draws), color="0.2", linestyle="--", linewidth=0.7)
        panel.set_ylim(bottom=0)
    _legend(figure, panels[0].lines, ["bulk ESS", "tail ESS", "enough"])
    return figure


def plot_predictive(table: pd.DataFrame) -> Figure:
    """The observed statistics of a predictive check, beside the range of the replicates."""
    figure = Figure(figsize=(6.5, 0.6 + 0.9 * len(table)), layout="constrained")
    panels = figure.subplots(len(table), squeeze=False)[:, 0]
    for panel, row in zip(panels, table.itertuples(), strict=True):
        panel.plot([row.lower, row.upper], [0, 0], linewidth=8, alpha=0.6)
        panel.plot(row.observed, 0, "kD")
        panel.set_title(row.Index, loc="left", fontsize="medium")
        panel.set_yticks([])
        panel.spines[["left", "right", "top"]].set_visible(False)
    _legend(figure, panels[0].lines, ["95% of replicates", "observed"])
    return figure


def _scalars(data: Any, group: str, names: Sequence[str] | None) -> dict[str, np.ndarray]:
    """[chain, draw] for each of the first scalars of these quantities."""
    dataset = getattr(data, group)
    known = list(dataset.data_vars)
    scalars: dict[str, np.ndarray] = {}
    for name in [names] if isinstance(names, str) else names or known:
        if name not in known:
            raise ValueError(f"There is no quantity {name!r}; there are {', '.join(known)}.")
        trace = dataset[name]
        if not trace.size:
            raise ValueError("There are no draws after warm-up to plot.")
        columns = np.moveaxis(trace.values.reshape(*trace.shape[:2], -1), -1, 0)
        scalars.update(zip(scalar_names(trace), columns[:MAX_PANELS], strict=False))
    return dict(list(scalars.items())[:MAX_PANELS])


def _panels(titles: list[str], x_label: str) -> tuple[Figure, list]:
    n_columns = min(len(titles), _COLUMNS)
    n_rows = -(-len(titles) // n_columns)
    figure = Figure(figsize=(1.5 + 3.3 * n_columns, 0.8 + 2.1 * n_rows), layout="constrained")
    panels = [figure.add_subplot(n_rows, n_columns, 1 + i) for i in range(len(titles))]
    for panel, title in zip(panels, titles, strict=True):
        panel.set_title(title, fontsize="medium", parse_math=False)
    figure.supxlabel(x_label, fontsize="medium")
    return figure, panels


def _legend(figure: Figure, lines: Any, labels: list[str]) -> None:
    figure.legend(lines, labels, loc="outside upper center", ncols=4, frameon=False)
