"""Several inference methods on one model and one corpus, in one table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import pandas as pd

from opinionlab.corpus.columns import standardise
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.splits import related_rows, split_rows
from opinionlab.estimators.methods import map_method, topic_method
from opinionlab.estimators.registry import MAPS, TOPICS, Entry, entry
from opinionlab.estimators.settings import require_positive
from opinionlab.validation.comparison.race import race

if TYPE_CHECKING:
    from matplotlib.figure import Figure

N_SIMULATED = 250
# Every method gets the same model: fixed priors, a random start, two chains and one thread.
_SETTINGS: dict = {
    TOPICS: {"n_chains": 2, "learn_priors": False, "init": "random", "thin": 1},
    MAPS: {"n_starts": 2, "sigma": (2.0, 0.5), "early_stopping": False, "tol": 0},
}


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        summary: a row for each method, from its longest fit.
        curves: a row for each method and length of fit.
        exact: each method's distance from the exact posterior; empty for a real file.
        unit: what the perplexity is per, "word" or "biterm".
    """

    summary: pd.DataFrame
    curves: pd.DataFrame
    exact: pd.DataFrame
    unit: str

    def plot(self) -> "Figure":
        """Held-out perplexity and prediction error against time."""
        from opinionlab.analysis.plots import plot_curves

        titles = {"perplexity": f"held-out perplexity per {self.unit}", "rmse": "held-out RMSE"}
        return plot_curves(self.curves, {k: v for k, v in titles.items() if k in self.curves})


def compare(
    model: str,
    table: pd.DataFrame | None = None,
    methods: Sequence[str] | Mapping[str, Any] | None = None,
    *,
    budget: float = 20.0,
    seed: int = 0,
    progress: Callable[[int, int], object] | None = None,
    **settings: Any,
) -> Comparison:
    """Fit 80% of the table with each method, at growing lengths, and measure on the rest.

    Args:
        model: "ljst", "bi-ljst", "tlcm" or a baseline.
        table: reviews. Without it, a tiny corpus and a simulated one are used.
        methods: names, or a mapping from labels to names or to your own methods; by default all.
        budget: the seconds that one fit may take, compiling apart.
        seed: of the split and the fits.
        progress: called with the methods done and planned.
        settings: for the estimator.
    """
    about, budget, extra = entry(model), require_positive(budget, "budget"), None
    chosen, fixed, exact = _chosen(about, methods), _SETTINGS[about.family], {}
    if table is None:
        from opinionlab.validation.comparison.recovery import example_for, recovery
        from opinionlab.validation.comparison.tiny import distance_from_exact

        example, sizes = example_for(model, N_SIMULATED, seed)
        table, fixed = example.table, fixed | sizes
        planted = all(settings.get(name, size) == size for name, size in sizes.items())
        extra = partial(recovery, example=example) if planted else None
        exact = {name: distance_from_exact(model, method, seed) for name, method in chosen.items()}
    table = standardise(table, need=about.family.fits_on)
    table = table.filter(["text", "score", "user", "item"])
    score_scale(table.get("score", []), settings.get("score_range"), table.index)
    train, test = (table.iloc[rows] for rows in split_rows(related_rows(table["text"]), seed=seed))
    base = about.estimator(n_jobs=1, random_state=seed).set_params(**fixed | settings)

    curves, summary = [], dict[str, dict[str, Any]]()
    for name, method in chosen.items():
        points, status = race(base.set_params(method=method), train, test, budget, extra)
        curves += [{"method": name, **point} for point in points]
        summary[name] = {**(points[-1] if points else {}), "status": status}
        if progress:
            progress(len(summary), len(chosen))
    if not curves and not any("budget" in row["status"] for row in summary.values()):
        raise ValueError(next(iter(summary.values()))["status"])
    return Comparison(_by_method(summary), pd.DataFrame(curves), _by_method(exact), about.unit)


def _chosen(model: Entry, methods: Sequence[str] | Mapping[str, Any] | None) -> dict[str, Any]:
    if methods is None:
        has_twin = model.has_twin and find_spec("pyro") is not None
        methods = [name for name in model.family.methods if name != "pyro-svi" or has_twin]
    chosen = dict(methods) if isinstance(methods, Mapping) else {name: name for name in methods}
    if not chosen:
        raise ValueError("Give at least one method.")
    for method in chosen.values():
        map_method(method, 0) if model.family is MAPS else topic_method(method, 0, 0)
    return chosen


def _by_method(rows: dict[str, dict]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="method"))
    return table[sorted(table, key=lambda name: name == "status")]
