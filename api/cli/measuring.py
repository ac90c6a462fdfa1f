"""The commands evaluate, compare and fetch."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
lazy import pandas as pd

from opinionlab.cli import options as o
from opinionlab.cli.console import progress_bar, read, say, show, show_json
from opinionlab.estimators.registry import MAPS, entry
lazy from opinionlab import corpus, validation
lazy from opinionlab.estimators.saving.archive import replacing
lazy from opinionlab.validation.evaluation import ljst, tlcm
lazy from opinionlab.validation.evaluation.topic_numbers import COLUMNS, advice


def evaluate(
    model: o.Model,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="For TLCM, one a category.")],
    text: o.Text = None,
    score: o.Score = None,
    user: o.User = None,
    item: o.Item = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    header: o.Header = None,
    splits: Annotated[int, Option(help="The number of random splits.")] = 5,
    topics: Annotated[str | None, Option(help="Numbers of topics to try, as 5,10,20.")] = None,
    labelled: Annotated[str, Option(help="Labelled shares of all rows, as 0.1,0.8.")] = "0.8",
    group: Annotated[str | None, Option(help="Keep this column's groups on one side.")] = None,
    overlap: Annotated[
        int | None, Option(help="Keep texts that share so many words in a row on one side.")
    ] = None,
    test: Annotated[Path | None, Option(help="A fixed test file, in place of splits.")] = None,
    baselines: Annotated[bool, Option(help="Also JST, reverse JST and TSM.")] = True,
    cnn: Annotated[bool, Option(help="For TLCM, also the CNN head.")] = True,
    leak: Annotated[bool, Option("--leak", help="For TLCM, let EM see the test texts.")] = False,
    lexicon: o.Lexicon = None,
    paper: o.Paper = False,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    jobs: o.Jobs = -1,
    as_json: o.Json = False,
) -> None:
    """Measure a model over repeated splits, beside its baselines."""
    estimator = o.build(model, paper, settings, lexicon=lexicon)
    family = entry(model).family
    choices = {"text": text, "score": score, "encoding": encoding, "sheet": sheet, "header": header}
    if family is not MAPS:  # Columns without a role keep their names, for --group.
        user, item = user or "none", item or "none"
    choices |= {"user": user, "item": item}
    if family is MAPS and (topics or group or overlap or test or labelled != "0.8"):
        raise ValueError("--topics, --labelled, --group, --overlap and --test are not for TLCM.")
    if family is not MAPS and len(files) > 1:
        raise ValueError("Only TLCM is evaluated on several files at once.")
    tables = {str(file): read(file, [*family.fits_on, "score"], **choices) for file in files}
    with progress_bar("Evaluating") as progress:
        common: dict = {"n_splits": splits, "seed": seed, "n_jobs": jobs, "progress": progress}
        if family is MAPS:
            results = tlcm.evaluate_tlcm(tables, estimator, cnn=cnn, leak=leak, **common)
            summary = tlcm.summarise_tlcm(results)
            words = results.groupby("category")[
                ["test_reviews", "perplexity", "unigram_perplexity"]
            ]
            title = f"Test MSE, and its paired difference from {tlcm.REFERENCE} with a 95% interval"
            shown = {title: summary, "Perplexity per word of the test reviews": words.mean()}
        else:
            table, alone = tables[str(files[0])], {type(estimator).__name__: estimator}
            results = ljst.evaluate_ljst(
                table,
                ljst.with_baselines(estimator) if baselines else alone,
                labelled=_listed(labelled, float, "--labelled"),
                n_topics=_listed(topics, int, "--topics") if topics else None,
                group=f"{group}_original" if f"{group}_original" in table else group,
                overlap=overlap,
                test=test and read(test, ["text", "score"], **choices),
                **common,
            )
            summary = ljst.summarise_ljst(results)
            shown = _topic_tables(summary, type(estimator).__name__, splits)
    if as_json:
        show_json(summary=summary, splits=results)
    else:
        for title, part in shown.items():
            show(title, part)


def compare(
    model: o.Model,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Else simulated reviews.")] = None,
    text: o.Text = None,
    score: o.Score = None,
    user: o.User = None,
    item: o.Item = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    header: o.Header = None,
    methods: Annotated[str | None, Option(help="Such as gibbs,cvb0; by default all.")] = None,
    budget: Annotated[float, Option(help="Seconds that one fit may take.")] = 20.0,
    plot: Annotated[Path | None, Option(help="A new image file for the curves.")] = None,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Compare inference methods on one model."""
    if plot:
        o.require_new_file(plot, (".png", ".svg", ".pdf"), "--plot")
    choices = {"text": text, "score": score, "user": user, "item": item}
    table = file and read(
        file, entry(model).family.fits_on, encoding=encoding, sheet=sheet, header=header, **choices
    )
    names = _listed(methods, str.strip, "--methods") if methods else None
    with progress_bar("Comparing") as progress:
        found = validation.compare(
            model,
            table,
            names,
            budget=budget,
            seed=seed,
            progress=progress,
            **o.parse_settings(settings),
        )
    if as_json:
        show_json(**vars(found))
    else:
        if len(found.exact):
            show("Distance from the exact posterior of a tiny corpus", found.exact)
        corpus = file.name if file else "simulated reviews"
        show(f"The longest fit to {corpus}; perplexity is per {found.unit}", found.summary)
    if plot:
        with replacing(plot) as image:
            found.plot().savefig(image, format=plot.suffix[1:].lower(), dpi=150)
        say(f"Wrote {plot}.")


def fetch(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Without any, list them.")
    ] = None,
    folder: Annotated[Path | None, Option(help="Where to keep them.")] = None,
) -> None:
    """Download public data sets, and print their paths."""
    if not names:
        print("\n".join(f"{name:30}{dataset.credit}" for name, dataset in corpus.DATASETS.items()))
    for name in names or []:
        print(corpus.fetch(name, folder))
        say(f"Credit: {corpus.DATASETS[name].credit}.")


def _topic_tables(summary: pd.DataFrame, name: str, n_splits: int) -> dict[str, Any]:
    """The means, and for each labelled share the choice among the numbers of topics."""
    means = summary.drop(columns=COLUMNS, errors="ignore")
    shown: dict[str, Any] = {f"Means over {n_splits} splits": means}
    for share, rows in summary.xs(name, level="model").groupby("labelled"):
        numbers = rows.droplevel("labelled").sort_index()
        if "chosen" in numbers and numbers["chosen"].any():
            measures = numbers.filter(regex="perplexity|gap|stability|npmi").dropna(
                axis=1, how="all"
            )
            shown[f"{name} by its number of topics, with {share:.0%} labelled"] = measures
            shown[f"The choice with {share:.0%} labelled"] = advice(numbers)
    return shown


def _listed(listed: str, kind: Callable[[str], Any], option: str) -> list:
    try:
        return [kind(part) for part in listed.split(",")]
    except ValueError:
        raise ValueError(f"{option} takes values parted by commas, not {listed!r}.") from None
