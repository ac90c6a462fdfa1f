"""The report of a sentiment-topic model."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis.topics import joined
from opinionlab.corpus.matching import describe_unusable
from opinionlab.estimators.topics.survey import Survey
from opinionlab.report import findings
from opinionlab.report.blocks import Block, data_blocks, quoted
from opinionlab.report.tables import named_rows
from opinionlab.validation.evaluation.ridge import beside_ridge
lazy from opinionlab.analysis.diagnostic_plots import plot_trace

MAX_RATINGS, N_BANDS = 11, 5  # More distinct labels than this are put into bands.


def blocks(model: Any, table: pd.DataFrame) -> Iterator[Block]:
    """The findings, the quality, the topics, the data and the convergence."""
    rows, survey = table.index[model.empty_rows_], model.survey(table["text"])
    by_text = survey.shares.add_prefix("share_")
    if model.can_predict_:
        yield from findings.blocks(model, table, survey)
        by_text = by_text.join(survey.scores.add_prefix("score_"))
        scored = table.filter(["score"]).join(survey.predict_interval())
        yield Block("", "", scored.rename_axis("row"), "predictions")
    yield Block("", "", by_text.rename_axis("row"), "text_topics")
    yield from _quality(model, table)
    yield from _topics(model, survey)
    yield from data_blocks(
        table, pd.DataFrame({"row": rows, "reason": "no word left"}, dtype=object)
    )
    n_labels, found = model.scale_.n_labels, model.lexicon_report_["found"]
    low, high = model.score_range_
    sizes = (
        f"Texts with a score: {n_labels:,}, on a scale from {low:g} to {high:g}. "
        f"Language: {model.language_ or 'none'}. "
        f"Distinct words: {len(model.vocabulary_):,}, of which the lexicon has {found.sum():,}."
    )
    yield Block("Data", "", f"{sizes} {describe_unusable(model.lexicon_report_)}".strip())
    yield Block("", "", model.lexicon_report_, "lexicon")
    chains = model.convergence().removeprefix(f"{model.skill_} ")
    yield Block("Convergence", "Convergence", chains, printed=True)
    if model.samples_:
        diagnostics = model.diagnostics().drop(columns="quantity").rename_axis("quantity")
        yield Block("Convergence", "Diagnostics", diagnostics, "diagnostics", printed=True)
        names = [name for name in ("log_joint", "topic_entropy") if name in diagnostics.index]
        yield Block("Convergence", "Traces of the chains", plot_trace(model.to_arviz(), names))


def predictions(
    model: Any, table: pd.DataFrame, level: float, history: pd.DataFrame | None
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each of the table's, and what should be said about them."""
    if history is not None:
        raise ValueError("--history gives TLCM the earlier ratings of new users and items.")
    found, remarks = model.predict_interval(table["text"], level), []
    if len(rows := table.index[found["known_words"] == 0]):
        remarks.append(f"A fallback was used for no known word in {named_rows(rows)}.")
    if model.skill_ and not model.skill_.beats_mean:
        remarks.append(str(model.skill_))
    return found, remarks


def _topics(model: Any, survey: Survey) -> Iterator[Block]:
    overview = model.topics().sort_values("share", ascending=False, kind="stable")
    yield Block("Topics", "Topics", overview, "topics", printed=True)
    where = "separate halves of the texts" if model.result_.is_pooled else "the other chains"
    note = (
        f"Score is the mean sentiment of the whole texts on a topic. "
        f"Stability is how alike its words come out in "
        f"{where}: 0 for noise, 1 at best. "
        "Lower and upper bound a 90% interval, for these texts and these topics."
    )
    yield Block("Topics", "", note)
    if model.seed_report_ is not None:
        yield Block("Topics", "Seeds", model.seed_report_, "seeds", printed=True)
    yield Block("Topics", "Each topic's share of the words, by sentiment", model.plot())
    words = model.top_words()
    by_level = pd.Series(joined(words.iloc[:, :6]), words.index).unstack(sort=False)
    shown = by_level.iloc[:, np.unique([0, by_level.shape[1] // 2, by_level.shape[1] - 1])]
    if model.skill_ and not model.skill_.beats_mean:
        shown = "Nothing shows that the scores follow the words, so none are listed by sentiment."
    yield Block("Topics", "Words by sentiment", shown)
    tidy = words.stack().rename("word").to_frame()
    yield Block("", "", tidy[tidy["word"] != ""], "top_words")
    typical = survey.typical_documents(2)
    yield Block("Topics", "Typical texts", quoted(typical), "typical_texts")


def _quality(model: Any, table: pd.DataFrame) -> Iterator[Block]:
    if model.skill_:
        text = f"{model.skill_} `opinionlab evaluate` measures on separate test rows."
    else:
        text = "There is no figure of quality, since it needs labels and calibration."
    yield Block("Quality", "Quality", text, printed=True)
    if not model.skill_ or model.held_out_ is None:
        return
    found = beside_ridge(table, model.held_out_)
    scores = found.pop("score")
    squares = found.sub(scores, axis=0).pow(2).add_suffix("_rmse")
    bands = scores
    if scores.nunique() > MAX_RATINGS:
        edges = np.linspace(model.scale_.low, model.scale_.high, N_BANDS + 1)
        names = [f"{low:.6g} to {high:.6g}" for low, high in pairwise(edges)]
        bands = pd.cut(scores, edges, labels=names, include_lowest=True)

    def summary(groups: Any) -> pd.DataFrame:
        means, errors = (part.groupby(groups, observed=True) for part in (found, squares))
        parts = means.size().rename("texts"), means.mean().add_suffix("_mean"), errors.mean() ** 0.5
        return pd.concat(parts, axis=1).rename(lambda n: n if isinstance(n, str) else f"{n:g}")

    quality = pd.concat([summary(bands), summary(lambda _: "all")]).rename_axis("rating")
    yield Block("Quality", "Held-out predictions by true rating", quality, "quality", printed=True)
    if "ridge" in found:
        note = (
            "Ridge is a regression on the tf-idf of words and pairs. The table has the held-out "
            "texts that it scored too, and on which it was tuned."
        )
        yield Block("Quality", "", note)
