"""LJST, Bi-LJST and TLCM: declared in NumPyro, fitted fast, and shown to agree."""

from importlib.metadata import version

lazy from opinionlab.corpus.notices import OpinionlabWarning
lazy from opinionlab.corpus.reading import read_reviews
lazy from opinionlab.estimators.derived.derivation import derive
lazy from opinionlab.estimators.maps.model import TLCM
lazy from opinionlab.estimators.saving.models import load
lazy from opinionlab.estimators.topics.kinds import JST, LJST, TSM, BiLJST, ReverseJST
lazy from opinionlab.examples import example_reviews

__all__ = [
    "JST",
    "LJST",
    "TLCM",
    "TSM",
    "BiLJST",
    "OpinionlabWarning",
    "ReverseJST",
    "derive",
    "example_reviews",
    "load",
    "read_reviews",
]
__version__ = version(__name__)
