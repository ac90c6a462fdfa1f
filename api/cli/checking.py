"""The commands validate and errata."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option
lazy import pandas as pd

from opinionlab.cli import options as o
from opinionlab.cli.console import progress_bar, say, show, show_json
from opinionlab.estimators.registry import MODELS, PAPERS_MODELS, entry_of
lazy from opinionlab import validation
lazy from opinionlab.estimators.saving.models import load
lazy from opinionlab.validation.errata.verdicts import eq25_counterexample, errata_table


def validate(
    model: Annotated[
        str | None, Argument(metavar="[MODEL]", help="One model, or 'all' to add the baselines.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Run the slow checks too.")] = False,
    fit: Annotated[
        Path | None,
        Option(metavar="DIR", help="Check a saved fit instead, on its own corpus and state."),
    ] = None,
    as_json: o.Json = False,
    seed: o.Seed = 0,
) -> None:
    """Check the hand-written inference against the NumPyro declarations."""
    if fit is not None and (model is not None or full):
        raise ValueError("--fit checks the saved model alone, so give neither MODEL nor --full.")
    models = PAPERS_MODELS if model is None else list(MODELS) if model == "all" else [model]
    with progress_bar("Checking") as progress:
        if fit is None:
            table = validation.validate(models, full=full, seed=seed, progress=progress)
        else:
            table = _check_fit(fit, seed, progress)
    failed = table[~table["passed"]]
    if as_json:
        show_json(passed=failed.empty, checks=table)
    else:
        shown = table.assign(passed=table["passed"].map({True: "passed", False: "FAILED"}))
        shown = shown.rename(columns={"passed": "verdict"}).drop(
            columns=["counterexample", "scope"]
        )
        show("Hand-written inference against the declarations", shown)
        for row in failed.itertuples():
            show(f"{row.model}, {row.code}, {row.check}:", str(row.counterexample))
    say(f"{len(table) - len(failed)} of {len(table)} checks passed.")
    if len(failed):
        raise Exit(1)


def _check_fit(path: Path, seed: int, progress: Callable[[int, int], object]) -> pd.DataFrame:
    estimator = load(path)
    report = estimator.check(seed=seed, progress=progress)
    if report.remark:
        say(report.remark)
    table = report.table()
    table.insert(0, "model", next(name for name in MODELS if MODELS[name] is entry_of(estimator)))
    return table


def errata(as_json: o.Json = False) -> None:
    """Check each equation of the two papers, as it is printed."""
    table = errata_table()
    if as_json:
        show_json(equations=table)
    else:
        show("The papers' equations against the declarations", table)
        show("Eq. 25 as printed, on two biterms with all priors 1", repr(eq25_counterexample()))
