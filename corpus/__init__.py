"""Tables and text to arrays: reading, tokens, vocabulary, biterms, splits and data sets."""

from opinionlab.corpus.datasets import CATEGORIES, DATASETS, fetch

__all__ = ["CATEGORIES", "DATASETS", "fetch"]
