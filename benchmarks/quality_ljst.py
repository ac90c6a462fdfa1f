"""The LJST tables of docs/results.md. It takes about twenty minutes."""

from typing import Any

import pandas as pd
import tomotopy

from benchmarks import data
from benchmarks.tables import write_table
from opinionlab import LJST, BiLJST
from opinionlab.analysis.measures import coherence
from opinionlab.corpus.pipeline import reader_for
from opinionlab.validation.evaluation.ljst import evaluate_ljst, summarise_ljst, with_baselines

FILES = ("stf_50k", "yelp50", "tweets")


class LabelledOnly(LJST):
    """LJST that is not shown the unlabelled rows."""

    def fit(self, texts: pd.Series, scores: pd.Series) -> Any:
        """Fit the labelled rows."""
        return super().fit(texts[scores.notna()], scores.dropna())


def on_files(models: dict[str, Any], share: float) -> pd.DataFrame:
    """The summary for each file."""
    parts = {
        name: summarise_ljst(evaluate_ljst(data.table(name), models, labelled=[share]))
        for name in FILES
    }
    return pd.concat(parts, names=["file"]).reset_index()


def by_file(summary: pd.DataFrame, value: str) -> pd.DataFrame:
    """[model, file] one measure."""
    return summary.pivot_table(value, "model", "file", sort=False)


def lda_npmi(name: str) -> float:
    """NPMI of tomotopy's LDA with ten topics, on the same tokens and as many sweeps."""
    texts = data.table(name)["text"]
    tokens = reader_for(texts, None, "auto", "auto", True)(texts)
    model = tomotopy.LDAModel(k=10, seed=0)
    for words in filter(None, tokens.lists()):
        model.add_doc(words)
    model.train(500, workers=1)
    topics = [[word for word, _ in model.get_topic_words(k, 10)] for k in range(10)]
    return coherence(topics, tokens)["npmi"].mean()


def coherences(models: dict[str, Any]) -> pd.DataFrame:
    """[model, file] NPMI of a fit to the whole file."""
    npmi = {"tomotopy LDA": {name: lda_npmi(name) for name in FILES}}
    tables = {name: data.table(name) for name in FILES}
    for label, model in models.items():
        npmi[label] = {
            name: model.fit(table).coherence(table)["npmi"].mean() for name, table in tables.items()
        }
    return pd.DataFrame(npmi).T.rename_axis("model")


def main() -> None:
    """Measure, and write the tables."""
    ours = {"LJST": LJST(), "BiLJST": BiLJST()}
    alike = on_files(ours | with_baselines(LJST()), 0.8)
    few = on_files(ours | {"labelled rows only": LabelledOnly()}, 0.1)
    both = pd.concat([alike, few]).query("model in @ours or model == 'ridge'")
    both = both.sort_values("file", kind="stable")[
        ["file", "labelled", "model", "rmse", "rmse_sd", "to_ridge", "coverage"]
    ]
    write_table("results.md", "defaults", both)
    write_table(
        "results.md", "semi-supervised", by_file(few, "rmse").loc[["LJST", "labelled rows only"]]
    )
    write_table("results.md", "alike", by_file(alike, "rmse"))

    write_table("results.md", "topics", coherences(ours))

    published = {"LJST": LJST.paper(), "BiLJST": BiLJST.paper()} | with_baselines(LJST.paper())
    write_table("results.md", "published", by_file(on_files(published, 0.8), "rmse"))

    train, test = data.table("restaurants_train"), data.table("restaurants_test")
    groups = {
        "as published": published,
        "alike": {"LJST": LJST(), "BiLJST": BiLJST()} | with_baselines(LJST()),
    }
    parts = {
        name: summarise_ljst(evaluate_ljst(train, models, test=test))
        for name, models in groups.items()
    }
    f1 = pd.concat(parts, names=["settings"]).reset_index().dropna(subset="f1_topics")
    write_table("results.md", "aspects", f1[["settings", "model", "f1_topics", "f1_document"]])


if __name__ == "__main__":
    main()
