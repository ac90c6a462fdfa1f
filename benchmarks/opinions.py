"""The tables of docs/opinions.md, and the README's picture. It takes about ten minutes."""

import warnings

import numpy as np
import pandas as pd

from benchmarks import data
from benchmarks.tables import DOCS, write_table
from opinionlab import LJST, OpinionlabWarning, read_reviews
from opinionlab.corpus.splits import related_rows, split_rows
from opinionlab.validation.evaluation.aspects import aspect_f1
from opinionlab.validation.evaluation.ridge import ridge_predictions

BEER = {
    "look": ["look", "appearance", "color", "head"],
    "smell": ["smell", "aroma", "nose"],
    "feel": ["feel", "mouthfeel", "body", "carbonation"],
    "taste": ["taste", "flavor"],
}
RESTAURANTS = {
    "food": ["food", "dishes", "menu", "taste"],
    "service": ["service", "staff", "waiter", "waitress"],
    "price": ["price", "prices", "expensive", "cheap"],
    "ambience": ["atmosphere", "decor", "ambience", "music"],
}
N_SPLITS, N_SHUFFLES = 2, 60


def beer() -> dict[str, float]:
    """Trained on the overall ratings of the first 4,000 reviews, and tested on the others."""
    fields = [line.split("\t\t") for line in data.path("beer").read_text("utf-8").splitlines()]
    texts, ratings = [f[3] for f in fields], np.array([f[2].split() for f in fields], float)
    model = LJST(topic_seeds=BEER).fit(texts[:4000], ratings[:4000, 4])
    scores, whole = model.topic_sentiment(texts[4000:])[list(BEER)], model.predict(texts[4000:])
    filled, truth = np.where(scores.isna(), whole[:, None], scores), ratings[4000:, :4]
    centred = [
        (x - x.mean(axis=1, keepdims=True) - x.mean(axis=0)).ravel() for x in (filled, truth)
    ]
    return {
        "Beer: correlation with the aspect ratings, both centred by review and aspect": np.corrcoef(
            centred
        )[0, 1],
        "Beer: RMSE against them, on 2 to 10": np.sqrt(np.mean((filled - truth) ** 2)),
        "Beer: the same for the whole review's prediction": np.sqrt(
            np.mean((whole[:, None] - truth) ** 2)
        ),
    }


def restaurants() -> dict[str, float]:
    """Trained on the mean polarities of the training file's sentences."""
    train, test = data.table("restaurants_train"), data.table("restaurants_test")
    model = LJST(topic_seeds=RESTAURANTS).fit(train["text"], train["score"])
    both = pd.concat([train, test], ignore_index=True)
    scores = model.topic_sentiment(both["text"])[list(RESTAURANTS)].to_numpy()
    truth = pd.DataFrame(both["aspects"].tolist())[list(RESTAURANTS)].to_numpy()
    rows, good, bad = np.nonzero((truth == "positive")[:, :, None] & (truth == "negative")[:, None])
    filled = np.where(np.isnan(scores), model.predict(both["text"])[:, None], scores)
    wins = [np.mean(each[rows, good] > each[rows, bad]) for each in (filled, scores)]
    found, real = ~np.isnan(scores[len(train) :]), pd.notna(truth[len(train) :])
    f1 = aspect_f1(model, train, test)
    return {
        f"Restaurants: of {len(rows)} opposed pairs in one sentence, the right way round": wins[0],
        "Restaurants: the same, where an aspect that was not found counts as wrong": wins[1],
        "Restaurants: precision of the mentions, test file": real[found].mean(),
        "Restaurants: their recall": found[real].mean(),
        "Restaurants: F1 of the polarities by topic scores, test file": f1["f1_topics"],
        "Restaurants: F1 by the sentence's score": f1["f1_document"],
    }


def beside_ridge(table: pd.DataFrame) -> pd.Series:
    """Mean RMSE over some splits."""
    rows, related = [], related_rows(table["text"], None)
    for split in range(N_SPLITS):
        train, test = (table.iloc[part] for part in split_rows(related, (0.8, 0.2), (0, split)))
        model, ends = LJST(random_state=split).fit(train), train["score"].agg(["min", "max"])
        guesses = {
            "LJST": model.predict(test),
            "ridge": ridge_predictions(train, test, 2).clip(*ends),
        }
        rows.append({n: np.sqrt(np.mean((g - test["score"]) ** 2)) for n, g in guesses.items()})
    found = pd.DataFrame(rows).mean()
    return pd.Series(
        {"language": model.language_, **found, "ratio": found["LJST"] / found["ridge"]}
    )


def false_alarms() -> pd.DataFrame:
    """How often a 95% interval leaves out 0, on Yelp's reviews with a column shuffled."""
    table, rng = data.table("yelp"), np.random.default_rng(0)
    survey = LJST().fit(table).survey(table["text"])
    years, sizes = table["date"].astype(str).str[:4], np.arange(len(table))
    columns = {
        "years": years,
        "businesses": table["item"],
        "groups of 50": sizes // 50,
        "two halves": sizes % 2,
    }
    found = {
        f"difference, by {name}": pd.concat(
            survey.sentiment_by(rng.permutation(column))["p_value"] for _ in range(N_SHUFFLES)
        )
        for name, column in columns.items()
    }
    effects = pd.concat(
        survey.topic_effects(rng.permutation(table["score"])) for _ in range(N_SHUFFLES // 2)
    )
    found |= {f"effect of a {name}": effects[f"{name}_p"] for name in ("mention", "complaint")}
    rows = {
        n: {"intervals": p.count(), "without 0": (p.dropna() < 0.05).mean()}
        for n, p in found.items()
    }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("shuffled")


def draw() -> None:
    """Yelp's reviews, with two named topics and six free ones."""
    table, seeds = data.table("yelp"), {name: RESTAURANTS[name] for name in ("service", "price")}
    survey = LJST(6, topic_seeds=seeds).fit(table).survey(table["text"])
    survey.plot().savefig(DOCS / "opinions.png", dpi=110)


def main() -> None:
    """Measure, and write the tables."""
    warnings.simplefilter("ignore", OpinionlabWarning)  # That the lexicon is for English.
    aspects = pd.Series(beer() | restaurants(), name="value").rename_axis("measure")
    write_table("opinions.md", "aspects", aspects.to_frame())
    tables = {n: read_reviews(data.path(n), text=2, score=3) for n in ("marc_de", "marc_ja")}
    tables["yelp"] = data.table("yelp")
    errors = pd.DataFrame({name: beside_ridge(table) for name, table in tables.items()})
    write_table("results.md", "languages", errors.T.infer_objects().rename_axis("file"))
    write_table("opinions.md", "alarms", false_alarms())
    draw()


if __name__ == "__main__":
    main()
