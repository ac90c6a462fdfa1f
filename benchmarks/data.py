"""The public data sets that the benchmarks read."""

import os
from functools import cache
from pathlib import Path

import pandas as pd

from opinionlab import read_reviews
from opinionlab.corpus import fetch

# These cannot be fetched.
LOCAL = {"yelp": "yelp.csv.zip", "All_Beauty": "All_Beauty_5.json.gz", "beer": "beer_aspects.txt"}
LOCAL |= {name: f"{name}.csv" for name in ("marc_de", "marc_ja")}
LOCAL |= {name: f"{name}.zip" for name in ("toys_rating", "toys_sentiment")}


def path(name: str) -> Path:
    """Where a data set lies."""
    return Path(os.environ["OPINIONLAB_DATA"]) / LOCAL[name] if name in LOCAL else fetch(name)


@cache
def table(name: str) -> pd.DataFrame:
    """Its reviews."""
    return _toys() if name == "Toys" else read_reviews(path(name))


def _toys() -> pd.DataFrame:
    """Ratings with the aspect and opinion words of their reviews, in place of the texts."""
    names = ["user", "item", "score", "time"]
    ratings = pd.read_csv(path("toys_rating"), names=names, dtype={"item": str})
    lines = pd.read_csv(path("toys_sentiment"), sep="\t", header=None, quoting=3)[0]
    texts = lines.str.split(",", n=2, expand=True).set_axis(["user", "item", "text"], axis=1)
    texts["text"] = texts["text"].str.replace(r":-?\d+(,|$)|:", " ", regex=True)
    return read_reviews(ratings.merge(texts, "left", ["user", "item"]))
