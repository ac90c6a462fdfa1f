"""The models by the names that the command line uses. Reading this imports none of them."""

from importlib import import_module
from typing import Any

CLASSES = {
    "ljst": ("ljst", "LJST"),
    "bi-ljst": ("ljst", "BiLJST"),
    "tlcm": ("tlcm", "TLCM"),
    "jst": ("baselines", "JST"),
    "reverse-jst": ("baselines", "ReverseJST"),
    "tsm": ("baselines", "TSM"),
}
PAPERS_MODELS = ("ljst", "bi-ljst", "tlcm")


def require_model(name: str) -> None:
    """Refuse a name that is no model's."""
    if name not in CLASSES:
        raise ValueError(f"The model must be one of {', '.join(CLASSES)}, not {name!r}.")


def estimator_class(name: str) -> Any:
    """The class of this name."""
    require_model(name)
    module, attribute = CLASSES[name]
    return getattr(import_module(f"opinionlab.estimators.{module}"), attribute)
