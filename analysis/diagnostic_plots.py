"""ArviZ's trace, rank and ESS plots, on figures that pyplot never sees, and a predictive plot."""

import warnings
from collections.abc import Sequence
from typing import Any

import arviz
import numpy as np
import pandas as pd
import xarray
from matplotlib.figure import Figure

from opinionlab.analysis.diagnostics import MIN_DRAWS, MIN_ESS_PER_CHAIN, scalar_names

MAX_PANELS = 12  # Of the quantities named, by default all, the first scalars are drawn.


def plot_trace(data: Any, names: Sequence[str] | None = None) -> Figure:
    """Each chain's draws of `names`, from ``to_arviz``, with warm-up shaded. They should mingle."""
    kept = _scalars(data.posterior, names)
    early = [_scalars(data.warmup_posterior, names)] if hasattr(data, "warmup_posterior") else []
    whole = xarray.concat([*early, kept], "draw")
    figure = _draw("plot_trace", whole.assign_coords(draw=range(whole.draw.size)))
    for panel, draws in zip(figure.axes, kept.values(), strict=True):
        panel.axvspan(0, whole.draw.size - kept.draw.size, color="0.92", zorder=0)
        if 0 < (reach := np.ptp(draws.values)) < np.inf:  # The first draws would flatten the rest.
            panel.set_ylim(draws.min() - reach, draws.max() + reach / 2)
    figure.legend([f"chain {i}" for i in kept.chain.values], loc="outside upper center", ncols=4)
    return figure


def plot_rank(data: Any, names: Sequence[str] | None = None) -> Figure:
    """Where each chain's draws rank among all draws. Chains that have mixed are flat."""
    kept = _scalars(data.posterior, names)
    if kept.chain.size == 1:  # Its halves stand for two.
        halves = kept.head(draw=kept.draw.size // 2), kept.tail(draw=kept.draw.size // 2)
        kept = xarray.concat(halves, "chain", join="override").assign_coords(chain=[0, 1])
    return _draw("plot_rank", kept)


def plot_ess(data: Any, names: Sequence[str] | None = None) -> Figure:
    """Effective sample size as draws are added. It grows in a line if the chains have mixed."""
    kept = _scalars(data.posterior, names)
    n_points = int(np.clip(kept.draw.size // MIN_DRAWS, 1, 10))
    enough = MIN_ESS_PER_CHAIN * kept.chain.size
    figure = _draw("plot_ess_evolution", kept, n_points=n_points, min_ess=enough)
    figure.axes[0].legend(figure.axes[0].lines, ["bulk", "tail", "enough"])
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
    figure.legend(["95% of replicates", "observed"], loc="outside upper center", ncols=2)
    return figure


def _scalars(group: Any, names: Sequence[str] | None) -> xarray.Dataset:
    """A variable [chain, draw] for each of the first scalars of these quantities."""
    known, scalars = list(group.data_vars), []
    for name in [names] if isinstance(names, str) else names or known:
        if name not in known:
            raise ValueError(f"There is no quantity {name!r}; there are {', '.join(known)}.")
        if not (trace := group[name]).size:
            raise ValueError("There are no draws after warm-up to plot.")
        for label, at in zip(scalar_names(trace), np.ndindex(trace.shape[2:]), strict=True):
            scalars.append((label.replace("$", r"\$"), (("chain", "draw"), trace.values[..., *at])))
    return xarray.Dataset(dict(scalars[:MAX_PANELS]), {"chain": group.chain, "draw": group.draw})


def _draw(plot: str, scalars: xarray.Dataset, **options: Any) -> Figure:
    """Hand a panel for each scalar to ArviZ's plot of this name."""
    n_columns, n_rows = min(len(scalars), 3), -(-len(scalars) // 3)
    figure = Figure(figsize=(1 + 4 * n_columns, 3 * n_rows), layout="constrained")
    panels = [figure.add_subplot(n_rows, n_columns, 1 + i) for i in range(len(scalars))]
    places = xarray.Dataset(dict(zip(scalars, panels, strict=True)))
    layout, aes = xarray.DataTree.from_dict({"plot": places}), {"color": ["chain"]}
    if plot == "plot_ess_evolution":  # Chains are pooled, and the tails are `diagnose`'s.
        aes, options["stats"] = {}, {"ess_tail": {"prob": (0.05, 0.95)}}
    options["plot_collection"] = arviz.PlotCollection(scalars, layout, None, aes, "matplotlib")
    with warnings.catch_warnings(action="ignore"):  # Of constant chains, which `diagnose` reports.
        getattr(arviz, plot)(scalars, backend="matplotlib", **options)
    return figure
