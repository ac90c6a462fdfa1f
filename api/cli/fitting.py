"""The commands fit, resume and predict."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from opinionlab.cli import options as o
from opinionlab.cli.console import progress_bar, read, say, show, show_csv
from opinionlab.estimators.registry import TOPICS, entry, entry_of
lazy from opinionlab.estimators.running import require_run
lazy from opinionlab.estimators.saving.archive import replacing
lazy from opinionlab.estimators.saving.models import CHECKPOINT_FILE, MODEL_FILE, load
lazy from opinionlab.report import folder
lazy from opinionlab.report.folder import WRITERS, claimed, digest, require_free, require_untouched
lazy from opinionlab.report.grouping import Grouping
lazy from opinionlab.report.tables import ENCODERS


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
    header: o.Header = None,
    topics: Annotated[int | None, Option(help="The number of topics.")] = None,
    sweeps: Annotated[
        int | None, Option(help="Sweeps a chain (default: as needed); for TLCM, iterations.")
    ] = None,
    chains: Annotated[int | None, Option(help="Chains; for TLCM, starts.")] = None,
    method: Annotated[str | None, Option(help="The inference method.")] = None,
    lexicon: o.Lexicon = None,
    seeds: o.Seeds = None,
    language: o.Language = None,
    by: Annotated[str | None, Option(metavar="COL", help="Compare this column's groups.")] = None,
    date: Annotated[
        str | None, Option(metavar="COL", help="Compare periods of these dates.")
    ] = None,
    freq: Annotated[str | None, Option(help="Their length: D, W, M, Q or Y.")] = None,
    dayfirst: Annotated[
        bool | None, Option("--dayfirst/--monthfirst", help="How to read 01/02/2024.")
    ] = None,
    paper: o.Paper = False,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = -1,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier result.")] = False,
) -> None:
    """Fit a model to a file; save it, with a report and tables."""
    family = entry(model).family
    given: dict[str, Any] = {"n_topics": topics, family.steps: sweeps, family.chains: chains}
    given |= {"method": method, "lexicon": lexicon, "topic_seeds": seeds, "language": language}
    grouping = Grouping(by, date, freq, dayfirst)
    if family is not TOPICS and grouping != Grouping():
        raise ValueError("--by and --date compare the topics of a sentiment-topic model.")
    choices = {"text": text, "score": score, "encoding": encoding, "sheet": sheet, "header": header}
    for role, choice in (("user", user), ("item", item)):
        choices[role] = choice if role in family.fits_on else "none"
    with claimed(out):
        require_free(out, overwrite, inputs=(file, lexicon, seeds))
        estimator = o.build(model, paper, settings, random_state=seed, n_jobs=jobs, **given)
        table = read(file, family.fits_on, **choices)
        grouping.keys(table)  # Whatever is wrong with them is said before the fit.
        estimator.notes = {"model": model, "file": str(file.resolve()), "sha256": digest(file)}
        estimator.notes |= {"choices": choices, "columns": table.attrs["reading"]["columns"]}
        estimator.notes["grouping"] = grouping._asdict()
        run_and_report(estimator, partial(estimator.fit, table), table, out, is_new=True)


def resume(
    folder: o.Folder,
    sweeps: Annotated[
        int | None, Option(help="Go on to so many sweeps or iterations in all.")
    ] = None,
    file: Annotated[Path | None, Option(help="The fitted file, if it has moved.")] = None,
) -> None:
    """Finish an interrupted fit, or lengthen a finished one."""
    with claimed(folder):
        if "sha256" not in (notes := _notes(estimator := load(folder))):
            raise ValueError(
                f"The fit in {folder} was not written by `opinionlab fit`; use Python's resume."
            )
        require_run(estimator)
        require_untouched(folder)
        file = file or Path(notes.get("file", "The fitted file"))
        if not file.is_file() or digest(file) != notes["sha256"]:
            raise ValueError(f"{file} is missing or has changed; give the fitted file with --file.")
        table = read(file, entry_of(estimator).family.fits_on, **notes["choices"])
        run_and_report(estimator, partial(estimator.resume, sweeps), table, folder, is_new=False)


def predict(
    folder: o.Folder,
    file: o.File,
    text: o.Text = None,
    user: o.User = None,
    item: o.Item = None,
    score: Annotated[str | None, Option(hidden=True)] = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    header: o.Header = None,
    level: Annotated[float, Option(help="The probability of the interval.")] = 0.9,
    history: Annotated[
        Path | None, Option(metavar="FILE", help="For TLCM: earlier ratings of new users or items.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new .csv, .jsonl or .parquet file to write.")
    ] = None,
) -> None:
    """Give a prediction for each row of a file, by default as CSV on stdout."""
    if out:
        o.require_new_file(out, ENCODERS, "--out")
    estimator = load(folder / MODEL_FILE if (folder / MODEL_FILE).exists() else folder)
    family, given = entry_of(estimator).family, {"text": text, "user": user, "item": item}
    roles, fitted = family.predicts_from, _notes(estimator).get("columns", {})
    choices = {role: given[role] if role in roles else "none" for role in (*given, "score")}
    usual = {role: fitted[role] for role in roles if role in fitted}
    table = read(
        file, roles, encoding=encoding, sheet=sheet, header=header, prefer=usual, **choices
    )
    earlier = history and read(history, (*roles, "score"), prefer=fitted)
    results, remarks = WRITERS[family].predictions(estimator, table, level, earlier)
    for remark in remarks:
        say(remark)
    if out is None:
        show_csv(results.rename_axis("row"))
        return
    with replacing(out) as written:
        written.write(ENCODERS[out.suffix.lower()](results.rename_axis("row")))
    say(f"Wrote {out}.")


def run_and_report(
    estimator: Any, run: Callable[..., Any], table: Any, out: Path, is_new: bool
) -> None:
    """Run with checkpoints in `out`, then write the results there and print their main parts.

    Until then, an earlier model and its report stay as they are.
    """
    checkpoint, has_begun = out / CHECKPOINT_FILE, not is_new
    try:
        with progress_bar(f"Fitting {type(estimator).__name__}") as bar:

            def progress(done: int, planned: int) -> None:
                nonlocal has_begun
                if not has_begun:  # `resume` must never find another fit's.
                    checkpoint.unlink(missing_ok=True)
                has_begun = True
                bar(done, planned)

            run(checkpoint=checkpoint, progress=progress)
    except KeyboardInterrupt:
        if has_begun and checkpoint.exists():
            say(f"Interrupted. Go on with: opinionlab resume {out}")
        raise
    table.attrs["grouping"] = _notes(estimator).get("grouping", {})
    for block in folder.write_results(estimator, table, out):
        if block.printed:
            show(block.title, block.content)
    say(f"Wrote {out / folder.PAGE}, with the model and the tables beside it.")


def _notes(estimator: Any) -> dict[str, Any]:
    return estimator.notes if isinstance(estimator.notes, dict) else {}
