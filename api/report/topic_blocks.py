"""The report of a sentiment-topic model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.analysis.topics import joined
from opinionlab.corpus.matching import describe_unusable
from opinionlab.report.blocks import Block, data_blocks, quoted, searched
from opinionlab.report.tables import named_rows
lazy from opinionlab.analysis.diagnostic_plots import plot_trace


def blocks(model: Any, table: pd.DataFrame) -> Iterator[Block]:
    """The data, the topics, the quality and the convergence."""
    rows = table.index[model.empty_rows_]
    yield from data_blocks(
        table, pd.DataFrame({"row": rows, "reason": "no word left"}, dtype=object)
    )
    n_labels, found = model.scale_.n_labels, model.lexicon_report_["found"]
    low, high = model.score_range_
    sizes = (
        f"Texts with a score: {n_labels:,}, on a scale from {low:g} to {high:g}. "
        f"Distinct words: {len(model.vocabulary_):,}, of which the lexicon has {found.sum():,}."
    )
    yield Block("Data", "", f"{sizes} {describe_unusable(model.lexicon_report_)}".strip())
    yield Block("", "", model.lexicon_report_, "lexicon")
    yield from _topics(model, table)
    yield from _quality(model, table)
    chains = model.convergence().removeprefix(f"{model.skill_} ")
    yield Block("Convergence", "Convergence", chains, printed=True)
    if model.samples_:
        diagnostics = model.diagnostics().drop(columns="quantity").rename_axis("quantity")
        yield Block("Convergence", "Diagnostics", diagnostics, "diagnostics", printed=True)
        names = [name for name in ("log_joint", "topic_entropy") if name in diagnostics.index]
        yield Block("Convergence", "Traces of the chains", plot_trace(model.to_arviz(), names))


def predictions(model: Any, table: pd.DataFrame, level: float) -> tuple[pd.DataFrame, list[str]]:
    """A row for each of the table's, and what should be said about them."""
    found, remarks = model.predict_interval(table["text"], level), []
    if len(rows := table.index[found["known_words"] == 0]):
        remarks.append(f"A fallback was used for no known word in {named_rows(rows)}.")
    if model.skill_ and not model.skill_.beats_mean:
        remarks.append(str(model.skill_))
    return found, remarks


def _topics(model: Any, table: pd.DataFrame) -> Iterator[Block]:
    yield Block("Topics", "Each topic's share of the words, by sentiment", model.plot())
    yield Block("Topics", "Topics", model.topics(), "topics", printed=True)
    where = "separate halves of the texts" if model.result_.is_pooled else "the other chains"
    note = (
        f"Score is a topic's mean sentiment. Stability is how alike its words come out in "
        f"{where}: 0 for noise, 1 at best. "
        "Lower and upper bound a 90% interval, for these texts and these topics."
    )
    yield Block("Topics", "", note)
    words = model.top_words()
    by_level = pd.Series(joined(words.iloc[:, :6]), words.index).unstack(sort=False)
    shown = by_level.iloc[:, np.unique([0, by_level.shape[1] // 2, by_level.shape[1] - 1])]
    if model.skill_ and not model.skill_.beats_mean:
        shown = "Nothing shows that the scores follow the words, so none are listed by sentiment."
    yield Block("Topics", "Words by sentiment", shown)
    tidy = words.stack().rename("word").to_frame()
    yield Block("", "", tidy[tidy["word"] != ""], "top_words")
    typical = model.typical_documents(searched(table)["text"], 2)
    yield Block("Topics", "Typical texts", quoted(typical), "typical_texts")


def _quality(model: Any, table: pd.DataFrame) -> Iterator[Block]:
    if model.skill_:
        text = f"{model.skill_} `opinionlab evaluate` measures on separate test rows."
    else:
        text = "There is no figure of quality, since it needs labels and calibration."
    yield Block("Quality", "Quality", text, printed=True)
    if model.can_predict_:
        scored = table.filter(["score"]).join(model.predict_interval(table["text"]))
        yield Block("", "", scored.rename_axis("row"), "predictions")
