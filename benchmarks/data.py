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


def path(name: str) -> Path:
    """Where a data set lies."""
    return Path(os.environ["OPINIONLAB_DATA"]) / LOCAL[name] if name in LOCAL else fetch(name)


@cache
def table(name: str) -> pd.DataFrame:
    """Its reviews."""
    return read_reviews(path(name))
