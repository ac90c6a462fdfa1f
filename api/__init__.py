"""LJST, Bi-LJST and TLCM: declared in NumPyro, fitted fast, and shown to agree.

Each name is imported when it is first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opinionlab.corpus.reading import read_reviews
    from opinionlab.estimators.baselines import JST, TSM, ReverseJST
    from opinionlab.estimators.ljst import LJST, BiLJST
    from opinionlab.estimators.storage import load
    from opinionlab.estimators.tlcm import TLCM
    from opinionlab.examples import example_reviews

__all__ = [
    "JST",
    "LJST",
    "TLCM",
    "TSM",
    "BiLJST",
    "ReverseJST",
    "example_reviews",
    "load",
    "read_reviews",
]

_MODULES = {
    "LJST": "estimators.ljst",
    "BiLJST": "estimators.ljst",
    "JST": "estimators.baselines",
    "ReverseJST": "estimators.baselines",
    "TSM": "estimators.baselines",
    "TLCM": "estimators.tlcm",
    "example_reviews": "examples",
    "load": "estimators.storage",
    "read_reviews": "corpus.reading",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
