"""Several inference methods on one model and one corpus, in one table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from typing import Any

import pandas as pd
lazy from matplotlib.figure import Figure

from opinionlab.corpus.columns import standardise
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.splits import related_rows, split_rows
from opinionlab.estimators.methods import map_method, topic_method
from opinionlab.estimators.registry import MAPS, TOPICS, entry
from opinionlab.estimators.settings import require_positive, require_whole
from opinionlab.validation.comparison.estimator_entrant import EstimatorEntrant
from opinionlab.validation.comparison.race import Outcome, race
lazy from opinionlab.analysis.plots import plot_curves
lazy from opinionlab.estimators.derived.derivation import Derivation
lazy from opinionlab.estimators.derived.fit import METHODS, derived_method
lazy from opinionlab.validation.comparison.program_entrant import Field
lazy from opinionlab.validation.comparison.recovery import example_for, recovery
lazy from opinionlab.validation.comparison.tiny import distance_from_exact

Methods = Sequence[Any] | Mapping[str, Any] | None
Runner = Callable[[Any, float], Outcome]  # From a method and a budget.

N_SIMULATED, N_CHAINS = 250, 2
# Every method gets the same model: fixed priors, a random start, two chains and one thread.
_SETTINGS: dict = {
    TOPICS: {"n_chains": N_CHAINS, "learn_priors": False, "init": "random", "thin": 1},
    MAPS: {"n_starts": N_CHAINS, "sigma": (2.0, 0.5), "early_stopping": False, "tol": 0},
}


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        summary: a row for each method, from its longest fit.
        curves: a row for each method and length of fit.
        exact: each method's distance from the exact posterior; empty for a real file, or for a
            program with too many states to enumerate.
        unit: what the perplexity is per, "word", "biterm" or "observation".
    """

    summary: pd.DataFrame
    curves: pd.DataFrame
    exact: pd.DataFrame
    unit: str

    def plot(self) -> Figure:
        """Held-out perplexity and prediction error, or the log joint, against time."""
        titles = {"perplexity": f"held-out perplexity per {self.unit}", "rmse": "held-out RMSE"}
        titles["log_joint"] = "log joint"
        return plot_curves(self.curves, {k: v for k, v in titles.items() if k in self.curves})


def compare(
    model: str | Callable[[], Any] | Derivation,
    table: pd.DataFrame | None = None,
    methods: Methods = None,
    *,
    held_out: Callable[[], Any] | Derivation | None = None,
    budget: float = 20.0,
    seed: int = 0,
    progress: Callable[[int, int], object] | None = None,
    **settings: Any,
) -> Comparison:
    """Fit with each method at growing lengths, and measure each fit.

    Our models fit 80% of the table and are measured on the rest. A program is timed on all its
    data, and its perplexity is that of a random tenth of them, from a second fit to the others.

    Args:
        model: "ljst", "bi-ljst", "tlcm" or a baseline; or a program that `derive` takes, or its
            derivation.
        table: reviews, for our models. Without it, a tiny corpus and a simulated one are used.
        methods: names and your own methods, or a mapping from labels to those; by default all ours.
        held_out: the program bound to other observations, to score in place of the random tenth.
            Your own method gets a perplexity only with it, since it may read all the data.
        budget: the seconds that one fit may take, compiling apart.
        seed: of the split and the fits.
        progress: called with the methods done and planned.
        settings: for the estimator. A program takes `n_chains`.
    """
    budget = require_positive(budget, "budget")
    if isinstance(model, str):
        if held_out is not None:
            raise ValueError("held_out is for a program; our models hold out a part of the table.")
        unit = entry(model).unit
        chosen, run = _of_estimator(model, table, methods, seed, settings)
    else:
        if table is not None:
            raise ValueError("A program holds its own data: give no table, and write methods=.")
        unit = "observation"
        chosen, run = _of_program(model, held_out, methods, seed, settings)

    curves, summary, exact = [], dict[str, dict[str, Any]](), {}
    for name, method in chosen.items():
        points, status, verdict = run(method, budget)
        curves += [{"method": name, **point} for point in points]
        summary[name] = {**(points[-1] if points else {}), "status": status}
        if verdict:
            exact[name] = verdict
        if progress:
            progress(len(summary), len(chosen))
    statuses = [row["status"] for row in summary.values()]
    if isinstance(model, str) and not curves and not any("budget" in each for each in statuses):
        raise ValueError(statuses[0])
    return Comparison(_by_method(summary), pd.DataFrame(curves), _by_method(exact), unit)


def _of_estimator(
    model: str, table: pd.DataFrame | None, methods: Methods, seed: int, settings: dict[str, Any]
) -> tuple[dict[str, Any], Runner]:
    about, extra, is_simulated = entry(model), None, table is None
    has_twin = about.has_twin and find_spec("pyro") is not None
    usual = [name for name in about.family.methods if name != "pyro-svi" or has_twin]
    chosen, fixed = _labelled(usual if methods is None else methods), _SETTINGS[about.family]
    for method in chosen.values():
        map_method(method, 0) if about.family is MAPS else topic_method(method, 0, 0)
    if table is None:
        example, sizes = example_for(model, N_SIMULATED, seed)
        table, fixed = example.table, fixed | sizes
        planted = all(settings.get(name, size) == size for name, size in sizes.items())
        extra = partial(recovery, example=example) if planted else None
    table = standardise(table, need=about.family.fits_on)
    table = table.filter(["text", "score", "user", "item"])
    score_scale(table.get("score", []), settings.get("score_range"), table.index)
    train, test = (table.iloc[rows] for rows in split_rows(related_rows(table["text"]), seed=seed))
    base = about.estimator(n_jobs=1, random_state=seed).set_params(**fixed | settings)

    def run(method: Any, budget: float) -> Outcome:
        verdict = distance_from_exact(model, method, seed) if is_simulated else {}
        entrant = EstimatorEntrant(base.set_params(method=method), train, test, extra)
        return race(entrant, budget)._replace(verdict=verdict)

    return chosen, run


def _of_program(
    program: Any, held_out: Any, methods: Methods, seed: int, settings: dict[str, Any]
) -> tuple[dict[str, Any], Runner]:
    if unknown := sorted(settings.keys() - {"n_chains"}):
        raise ValueError(f"A program takes only the setting n_chains, not {', '.join(unknown)}.")
    chosen = _labelled(METHODS if methods is None else methods)
    for method in chosen.values():
        derived_method(method, None, 0)
    n_chains = require_whole(settings.get("n_chains", N_CHAINS), "n_chains")
    return chosen, Field(program, held_out, n_chains, seed).run


def _labelled(methods: Sequence[Any] | Mapping[str, Any]) -> dict[str, Any]:
    """Without a mapping, a user's method goes by the name of its function, module or class."""
    if isinstance(methods, Mapping):
        chosen = dict(methods)
    else:
        listed = [methods] if isinstance(methods, str) or callable(methods) else list(methods)
        chosen = {
            each if isinstance(each, str) else getattr(each, "__name__", type(each).__name__): each
            for each in listed
        }
        if len(chosen) < len(listed):
            raise ValueError("Two methods have the same name: drop one, or label them in a dict.")
    if not chosen:
        raise ValueError("Give at least one method.")
    return chosen


def _by_method(rows: dict[str, dict]) -> pd.DataFrame:
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="method"))
    return table[sorted(table, key=lambda name: name == "status")]
