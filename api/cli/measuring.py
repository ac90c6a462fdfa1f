"""The commands evaluate, compare and fetch."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from opinionlab.cli import options as o
from opinionlab.cli.console import needs, progress_bar, read, say, show, show_json


def evaluate(
    model: o.Model,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="For TLCM, one a category.")],
    text: o.Text = None,
    score: o.Score = None,
    user: o.User = None,
    item: o.Item = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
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
    choices = {"text": text, "score": score, "user": user, "item": item}
    choices |= {"encoding": encoding, "sheet": sheet}
    if model == "tlcm" and (topics or group or overlap or test or labelled != "0.8"):
        raise ValueError("--topics, --labelled, --group, --overlap and --test are not for TLCM.")
    if model != "tlcm" and len(files) > 1:
        raise ValueError("Only TLCM is evaluated on several files at once.")
    if model != "tlcm":  # Columns without a role keep their names, for --group.
        choices |= {"user": user or "none", "item": item or "none"}
    tables = {str(file): read(file, [*needs(model), "score"], **choices) for file in files}
    with progress_bar("Evaluating") as progress:
        common = {"n_splits": splits, "seed": seed, "n_jobs": jobs, "progress": progress}
        if model == "tlcm":
            from opinionlab.validation.evaluation import tlcm

            results = tlcm.evaluate_tlcm(tables, estimator, cnn=cnn, leak=leak, **common)  # type: ignore[arg-type]
            summary = tlcm.summarise_tlcm(results)
            title = f"Test MSE, and its paired difference from {tlcm.REFERENCE} with a 95% interval"
        else:
            from opinionlab.validation.evaluation import ljst

            table = tables[str(files[0])]
            results = ljst.evaluate_ljst(
                table,
                ljst.with_baselines(estimator)
                if baselines
                else {type(estimator).__name__: estimator},
                labelled=_listed(labelled, float, "--labelled"),
                n_topics=_listed(topics, int, "--topics") if topics else None,
                group=f"{group}_original" if f"{group}_original" in table else group,
                overlap=overlap,
                test=test and read(test, ["text", "score"], **choices),
                **common,  # type: ignore[arg-type]
            )
            summary, title = ljst.summarise_ljst(results), f"Means over {splits} splits"
    if as_json:
        show_json(summary=summary, splits=results)
    else:
        show(title, summary)
        if model == "tlcm":
            words = results.groupby("category")[
                ["test_reviews", "perplexity", "unigram_perplexity"]
            ]
            show("Perplexity per word of the test reviews", words.mean())


def compare(
    model: o.Model,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Else simulated reviews.")] = None,
    text: o.Text = None,
    score: o.Score = None,
    user: o.User = None,
    item: o.Item = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    methods: Annotated[str | None, Option(help="Such as gibbs,cvb0; by default all.")] = None,
    budget: Annotated[float, Option(help="Seconds that one fit may take.")] = 20.0,
    plot: Annotated[Path | None, Option(help="A new image file for the curves.")] = None,
    settings: o.Settings = None,
    seed: o.Seed = 0,
    as_json: o.Json = False,
) -> None:
    """Compare inference methods on one model."""
    from opinionlab import validation

    if plot and (
        plot.exists() or not plot.parent.is_dir() or plot.suffix not in (".png", ".svg", ".pdf")
    ):
        raise ValueError("--plot must name a new .png, .svg or .pdf file in a folder that exists.")
    choices = {"text": text, "score": score, "user": user, "item": item}
    table = file and read(file, needs(model), encoding=encoding, sheet=sheet, **choices)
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
        found.plot().savefig(plot, dpi=150)
        say(f"Wrote {plot}.")


def fetch(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Without any, list them.")
    ] = None,
    folder: Annotated[Path | None, Option(help="Where to keep them.")] = None,
) -> None:
    """Download public data sets, and print their paths."""
    from opinionlab import corpus

    if not names:
        print("\n".join(f"{name:30}{dataset.credit}" for name, dataset in corpus.DATASETS.items()))
    for name in names or []:
        print(corpus.fetch(name, folder))
        say(f"Credit: {corpus.DATASETS[name].credit}.")


def _listed(listed: str, kind: Callable[[str], Any], option: str) -> list:
    try:
        return [kind(part) for part in listed.split(",")]
    except ValueError:
        raise ValueError(f"{option} takes values parted by commas, not {listed!r}.") from None
