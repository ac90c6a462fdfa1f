"""The command demo."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option
lazy import pandas as pd

from opinionlab.cli import checking
from opinionlab.cli.console import say, show
from opinionlab.cli.fitting import run_and_report
from opinionlab.estimators.registry import PAPERS_MODELS, entry
lazy from opinionlab.estimators.saving.archive import replacing
lazy from opinionlab.estimators.saving.models import load
lazy from opinionlab.report.folder import claimed, require_free
lazy from opinionlab.report.tables import to_excel_csv
lazy from opinionlab.validation.comparison.recovery import example_for, recovery

N_REVIEWS = 1500
NOTE = "demo"  # Marks the models that a later demo may replace.


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="Where the reports go.")] = Path(
        "opinionlab-demo"
    ),
) -> None:
    """Validate all three models, and fit them to simulated reviews."""
    for model in PAPERS_MODELS:
        is_ours = any((out / model).glob("*.opinionlab")) and load(out / model).notes == NOTE
        require_free(out / model, is_ours, advice="choose another --out")
    say("The first run compiles the kernels, which takes a few minutes.")
    checking.validate()
    recovered = {}
    for model in PAPERS_MODELS:
        example, settings = example_for(model, N_REVIEWS)
        estimator = entry(model).estimator(**settings)
        estimator.notes, example.table.attrs["description"] = NOTE, example.description
        show(f"=== {type(estimator).__name__} ===", example.description)
        with claimed(out / model):
            fit = partial(estimator.fit, example.table)
            run_and_report(estimator, fit, example.table, out / model, is_new=True)
        if not (reviews := out / model / "simulated_reviews.csv").exists():
            with replacing(reviews) as file:
                file.write(to_excel_csv(example.table))
        recovered[model] = recovery(estimator, example)
    title = "Distance from the planted word distributions (total variation; 0 is exact)"
    table = pd.DataFrame(recovered).T.set_axis(["fitted", "word frequencies alone"], axis=1)
    show(title, table.rename_axis("model"))
