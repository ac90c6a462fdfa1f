"""Reviews to try things on, without a download."""

import pandas as pd

from opinionlab.corpus.datasets import DATASETS, cached_path
from opinionlab.corpus.reading import read_reviews
lazy from opinionlab.models.examples import gear_reviews, hotel_reviews

REAL = {"texts": "yelp50", "products": "Musical_Instruments"}


def example_reviews(kind: str = "texts", *, real: bool = True) -> pd.DataFrame:
    """Short "texts" with scores, or reviews of "products" with users and items too.

    They are real if `real` is set and the data set has been fetched, and simulated otherwise.
    ``attrs["description"]`` says which.
    """
    if kind not in REAL:
        raise ValueError(f"kind must be 'texts' or 'products', not {kind!r}.")
    if real and (path := cached_path(REAL[kind])).exists():
        table = read_reviews(path).filter(["text", "score", "user", "item"])
        description = f"{len(table):,} real reviews: {REAL[kind]} ({DATASETS[REAL[kind]].credit})."
    else:
        example = hotel_reviews(1000) if kind == "texts" else gear_reviews(1500, 100, 60)
        table, description = example.table, example.description
    table.attrs["description"] = description
    return table
