"""The commands fit, resume and predict."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from opinionlab.cli import options as o
from opinionlab.cli.console import needs, progress_bar, read, say, show


def fit(
    model: o.Model,
    file: o.File,
    out: Annotated[Path, Option(metavar="DIR", help="Where the model and its report go.")],
    text: o.Text = None,
    score: o.Score = None,
    user: o.User = None,
    item: o.Item = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    topics: Annotated[int | None, Option(help="The number of topics.")] = None,
    sweeps: Annotated[int | None, Option(help="Sweeps a chain; for TLCM, iterations.")] = None,
    chains: Annotated[int | None, Option(help="Chains; for TLCM, starts.")] = None,
    method: Annotated[str | None, Option(help="The inference method.")] = None,
    lexicon: o.Lexicon = None,
    paper: o.Paper = False,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = -1,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier result.")] = False,
) -> None:
    """Fit a model to a file; save it, with a report and tables."""
    from opinionlab.report.folder import digest, require_free

    require_free(out, overwrite, inputs=(file, lexicon))
    given = {"n_topics": topics, "n_sweeps": sweeps, "n_chains": chains, "method": method}
    estimator = o.build(
        model, paper, settings, lexicon=lexicon, random_state=seed, n_jobs=jobs, **given
    )
    choices = {"text": text, "score": score, "encoding": encoding, "sheet": sheet}
    choices |= {"user": user, "item": item} if model == "tlcm" else {"user": "none", "item": "none"}
    table = read(file, needs(model), **choices)
    estimator.notes = {"model": model, "file": str(file.resolve()), "sha256": digest(file)}
    estimator.notes |= {"choices": choices, "columns": table.attrs["reading"]["columns"]}
    run_and_report(estimator, partial(estimator.fit, table), table, out)


def resume(
    folder: o.Folder,
    sweeps: Annotated[
        int | None, Option(help="Go on to so many sweeps or iterations in all.")
    ] = None,
    file: Annotated[Path | None, Option(help="The fitted file, if it has moved.")] = None,
) -> None:
    """Finish an interrupted fit, or lengthen a finished one."""
    from opinionlab.estimators.storage import load
    from opinionlab.report.folder import digest, require_untouched

    estimator = load(folder)
    notes = _notes(estimator)
    if "sha256" not in notes or not folder.is_dir():
        raise ValueError(f"{folder} was not written by `opinionlab fit`; use resume() in Python.")
    require_untouched(folder)
    file = file or Path(notes["file"])
    if not file.is_file() or digest(file) != notes["sha256"]:
        raise ValueError(f"{file} is missing or has changed; give the fitted file with --file.")
    table = read(file, needs(notes["model"]), **notes["choices"])
    run_and_report(estimator, partial(estimator.resume, sweeps), table, folder)


def predict(
    folder: o.Folder,
    file: o.File,
    text: o.Text = None,
    user: o.User = None,
    item: o.Item = None,
    score: Annotated[str | None, Option(hidden=True)] = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    level: Annotated[float, Option(help="The probability of the interval.")] = 0.9,
) -> None:
    """Print CSV with a prediction for each row of a file."""
    from opinionlab.estimators.storage import load
    from opinionlab.report.tables import named_rows, to_csv

    estimator = load(folder)
    rates = hasattr(estimator, "explain")
    chosen = {"user": user, "item": item} if rates else {"text": text}
    unused = dict.fromkeys(("text", "score", "user", "item"), "none")
    usual = {
        role: name for role, name in _notes(estimator).get("columns", {}).items() if role in chosen
    }
    table = read(
        file, list(chosen), encoding=encoding, sheet=sheet, prefer=usual, **unused | chosen
    )
    if rates:
        results = table[["user", "item"]].join(estimator.explain(table))
        guessed, reason = (
            ~(results["known_user"] & results["known_item"]),
            "an unknown user or item",
        )
    else:
        results = estimator.predict_interval(table["text"], level)
        guessed, reason = results["known_words"] == 0, "no known word"
    if guessed.any():
        say(f"A fallback was used for {reason} in {named_rows(table.index[guessed])}.")
    sys.stdout.buffer.write(to_csv(results.rename_axis("row")).encode())


def run_and_report(estimator: Any, run: Callable[..., Any], table: Any, out: Path) -> None:
    """Run with checkpoints in `out`, then write the report there and print its main parts."""
    from opinionlab.estimators.storage import MODEL_FILE
    from opinionlab.report import folder

    try:
        with progress_bar(f"Fitting {type(estimator).__name__}") as progress:
            run(checkpoint=out / MODEL_FILE, progress=progress)
    except KeyboardInterrupt:
        if hasattr(estimator, "finished_"):
            folder.remove_report(out)
            say(f"Interrupted. Go on with: opinionlab resume {out}")
        raise
    for block in folder.write_report(estimator, table, out):
        if block.printed:
            show(block.title, block.content)
    say(f"Wrote {out / folder.PAGE}, with the model and the tables beside it.")


def _notes(estimator: Any) -> dict[str, Any]:
    return estimator.notes if isinstance(estimator.notes, dict) else {}
