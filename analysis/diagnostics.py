"""R-hat, effective sample size and Monte Carlo error: the package's one adapter to ArviZ."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
lazy import arviz
lazy import xarray

from opinionlab.inference.recurrence import RECURRING

Traces = Mapping[str, ArrayLike]
Dims = Mapping[str, Sequence[str]] | None
Coords = Mapping[str, Any] | None

# Both limits are those of Vehtari et al. (2021), "Rank-normalization, folding, and localization".
MAX_R_HAT = 1.01
MIN_ESS_PER_CHAIN = 100
MIN_DRAWS = 8  # ArviZ needs four, and a single chain is cut in two.
PREDICTION_NOISE = 0.2  # Noise of a fifth of the predictions' spread adds 4% to their variance.

# What each status means for the reader, worst first.
_FINDINGS = {
    "not finite": "Some draws of {names} are not finite, so the fit cannot be used.",
    "too few draws": "There are too few draws to judge {names}: run more sweeps.",
    "stuck": (
        "One chain is stuck apart from the others on {names}: run more sweeps, and more chains "
        "to see which of the two states is the usual one."
    ),
    "chains disagree": (
        "The chains disagree on {names} (R-hat up to {r_hat:.2f}). They are still moving or have "
        "settled in different modes, which is usual on real text. Quote no posterior interval "
        "for these; run more sweeps, and if R-hat stays, give the range across chains."
    ),
    "drifting": "The chain is drifting in {names} (R-hat up to {r_hat:.2f}): run more sweeps.",
    "few effective draws": (
        "There are few effective draws of {names} (down to {ess:.0f}), so their means are rough: "
        "run more sweeps."
    ),
    "constant": "No chain ever moved in {names}: the model fixes them, or the sampler is broken.",
    "ok": "The draws of {names} have mixed, so their posterior means and intervals hold.",
}


def to_arviz(
    traces: Traces,
    *,
    n_warmup: int = 0,
    dims: Dims = None,
    coords: Coords = None,
    sample_stats: Traces | None = None,
) -> Any:
    """Return ArviZ data, which is a ``DataTree``.

    Args:
        traces: for each quantity, [chain, draw, ...] with the warm-up draws first.
        n_warmup: how many draws go to the group ``warmup_posterior``.
        dims: for each quantity, the names of its axes after ``draw``.
        coords: for each named axis, its labels.
        sample_stats: what the sampler says of each draw, laid out like ``traces``.
    """
    groups = {}
    for group, arrays in (("posterior", traces), ("sample_stats", sample_stats)):
        if arrays:
            groups[group] = _dataset(arrays, slice(n_warmup, None), dims, coords)
            if n_warmup:
                groups[f"warmup_{group}"] = _dataset(arrays, slice(n_warmup), dims, coords)
    return xarray.DataTree.from_dict(groups)


def diagnose(
    traces: Traces, *, n_warmup: int = 0, dims: Dims = None, coords: Coords = None
) -> pd.DataFrame:
    """Return a row for each scalar in ``traces``, whose arguments are those of ``to_arviz``.

    The columns are ``quantity``, ``mean``, ``sd``, ``mcse`` (of the mean), ``ess_bulk``,
    ``ess_tail`` (5% and 95%), ``r_hat`` (rank-normalised, split) and ``status``, which is "ok" or
    names the trouble. Figures that would mislead are NaN: ArviZ gives a constant chain full ESS.
    """
    kept = _dataset(traces, slice(n_warmup, None), dims, coords)
    return pd.concat([_diagnose_quantity(kept[name]) for name in traces])


def verdict(
    table: pd.DataFrame | None,
    *,
    noise: float | None = None,
    stability: ArrayLike | None = None,
    recurs: str = "across the chains",
    n_divergent: int = 0,
) -> str:
    """Say in plain words on what the chains agree, and what to do about the rest.

    Args:
        table: from ``diagnose``, or None for a method that makes no draws.
        noise: from `chain_noise`, or None to say nothing of the predictions.
        stability: [topic] from 0 to 1.
        recurs: where a stable topic is found again.
        n_divergent: how many of NUTS' transitions after warm-up diverged.
    """
    sentences = []
    if n_divergent:
        sentences.append(
            f"NUTS diverged in {n_divergent} of its transitions, so all that follows may be "
            "biased: lengthen the warm-up, or check it against a Gibbs sampler."
        )
    if noise is not None:
        sentences.append(_judge_predictions(noise))
    if stability is not None:
        sentences.append(_judge_topics(np.asarray(stability, dtype=float), recurs))
    if table is not None:
        sentences.extend(_judge_draws(table))
    return " ".join(filter(None, sentences))


def have_mixed(table: pd.DataFrame) -> bool:
    """Whether all that moves, in a table from `diagnose`, has a good R-hat and enough draws."""
    return bool(table["status"].isin(["ok", "constant"]).all())


def chain_noise(predictions: NDArray) -> float:
    """The error of the mean of [chain, row] predictions, over their spread. NaN for one chain."""
    if len(predictions) < 2:
        return np.nan
    error = np.sqrt(predictions.var(axis=0, ddof=1).mean() / len(predictions))
    return float(error / max(predictions.mean(axis=0).std(), error, 1e-12))


def scalar_names(trace: Any) -> list[str]:
    """Names such as "share[high]" for the scalars of a DataArray [chain, draw, ...]."""
    labels = product(*(trace[axis].values for axis in trace.dims[2:]))
    return [f"{trace.name}[{', '.join(map(str, at))}]" if at else trace.name for at in labels]


def _dataset(arrays: Traces, draws: slice, dims: Dims, coords: Coords) -> Any:
    """The given draws as an xarray Dataset in which every axis has labels."""
    variables = {}
    for name, values in arrays.items():
        trace = np.asarray(values)
        if trace.ndim < 2:
            raise ValueError(f"The trace of {name} must have the axes [chain, draw, ...].")
        axes = (dims or {}).get(name) or [f"{name}_dim_{i}" for i in range(trace.ndim - 2)]
        variables[name] = (("chain", "draw", *axes), trace[:, draws])
    dataset = xarray.Dataset(variables)
    labels = {axis: np.arange(size) for axis, size in dataset.sizes.items()}
    given = {axis: list(values) for axis, values in (coords or {}).items() if axis in labels}
    return dataset.assign_coords({**labels, **given})


def _diagnose_quantity(trace: Any) -> pd.DataFrame:
    names = scalar_names(trace)
    draws = trace.values.astype(float).reshape(*trace.shape[:2], len(names))
    columns = ["mean", "sd", "mcse", "ess_bulk", "ess_tail", "r_hat"]
    table = pd.DataFrame(np.nan, index=names, columns=columns)
    table.insert(0, "quantity", trace.name)
    if draws.shape[1] < MIN_DRAWS:
        return table.assign(status="too few draws")

    finite = np.isfinite(draws).all(axis=(0, 1))
    table.loc[finite, "mean"] = draws[..., finite].mean(axis=(0, 1))
    table.loc[finite, "sd"] = draws[..., finite].std(axis=(0, 1), ddof=1)
    table["status"] = np.where(finite, "constant", "not finite")
    moving = finite & ~_same(draws, draws[:1, :1]).all(axis=(0, 1))
    if moving.any():
        draws = draws[..., moving]
        table.loc[moving, "mcse"] = _statistic("mcse", draws, method="mean")
        table.loc[moving, "ess_bulk"] = _statistic("ess", draws, method="bulk")
        table.loc[moving, "ess_tail"] = _statistic("ess", draws, method="tail", prob=(0.05, 0.95))
        table.loc[moving, "r_hat"] = _r_hat(draws)
        table.loc[moving, "status"] = [
            _status(draws[..., i], row.r_hat, min(row.ess_bulk, row.ess_tail))
            for i, row in enumerate(table[moving].itertuples())
        ]
    return table


def _same(left: NDArray, right: NDArray) -> NDArray:
    """Equal but for rounding."""
    return np.isclose(left, right, rtol=1e-13, atol=0)


def _statistic(name: str, draws: NDArray, **options: Any) -> NDArray:
    """One of ArviZ's statistics for each scalar of [chain, draw, scalar]."""
    dataset = xarray.Dataset({"x": (("chain", "draw", "scalar"), draws)})
    with np.errstate(divide="ignore", invalid="ignore"):  # A chain may have no variance.
        return getattr(arviz, name)(dataset, **options)["x"].values


def _r_hat(draws: NDArray) -> NDArray:
    if len(draws) == 1:
        half = draws.shape[1] // 2
        draws = np.stack([draws[0, :half], draws[0, -half:]])
    return _statistic("rhat", draws, method="rank")


def _status(draws: NDArray, r_hat: float, ess: float) -> str:
    """Judge one scalar that moves, from its [chain, draw] values."""
    n_chains, n_draws = draws.shape
    frozen = _same(draws[:, n_draws // 2 :], draws[:, -1:]).all(axis=1)
    if frozen.any():
        return f"chain {frozen.argmax()} stuck"
    if r_hat <= MAX_R_HAT:
        return "ok" if ess >= MIN_ESS_PER_CHAIN * n_chains else "few effective draws"
    if n_chains == 1:
        return "drifting"
    means = draws.mean(axis=1)
    farthest = np.abs(means - np.median(means)).argmax()
    others = np.delete(draws, farthest, axis=0)
    apart = abs(means[farthest] - others.mean()) > others.std()
    if n_chains > 2 and apart and _r_hat(others[..., None])[0] <= MAX_R_HAT:
        return f"chain {farthest} stuck"
    return "chains disagree"


def _judge_draws(table: pd.DataFrame) -> list[str]:
    """A sentence for each finding, naming the quantities for which it is the worst."""
    findings = list(_FINDINGS)
    severity = table["status"].str.replace(r"chain \d+ ", "", regex=True).map(findings.index)
    worst = severity.groupby(table["quantity"]).transform("min")
    return [
        _FINDINGS[findings[level]].format(
            names=_listed(rows["quantity"].unique()),
            r_hat=rows["r_hat"].max(),
            ess=rows[["ess_bulk", "ess_tail"]].min().min(),
        )
        for level, rows in table.groupby(worst)
    ]


def _judge_predictions(noise: float) -> str:
    if np.isnan(noise):
        return "One chain cannot show whether another start would give other results."
    size = f"the noise in their average is {noise:.0%} of the spread between rows"
    if noise <= PREDICTION_NOISE:
        return f"The chains agree on the predictions ({size})."
    return f"The predictions depend on the chain ({size}): average over more chains."


def _judge_topics(stability: NDArray, recurs: str) -> str:
    if np.isnan(stability).all():
        return ""
    recurring = np.flatnonzero(stability >= RECURRING)
    if len(recurring) == len(stability):
        return f"Every topic recurs {recurs}."
    if not len(recurring):
        return (
            f"No topic recurs closely {recurs}: read the topics as one of several "
            "descriptions that fit, or try fewer topics."
        )
    named = _listed(f"topic {number}" for number in recurring)
    return (
        f"Of the {len(stability)} topics, these recur {recurs}: {named}. "
        "Read the others as one of several descriptions that fit, or try fewer topics."
    )


def _listed(items: Any) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last
