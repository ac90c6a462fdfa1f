"""Check a derivation against a NumPyro program, compare methods, and evaluate models.

The checks load JAX, so they are imported when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opinionlab.validation.comparison.comparison import compare
    from opinionlab.validation.errata.verdicts import errata_table
    from opinionlab.validation.evaluation.ljst import evaluate_ljst, summarise_ljst
    from opinionlab.validation.evaluation.tlcm import evaluate_tlcm, evaluate_words, summarise_tlcm
    from opinionlab.validation.ladder.plan import validate
    from opinionlab.validation.oracles.collapsed import collapsed_log_joint
    from opinionlab.validation.oracles.conditional import check_conditional
    from opinionlab.validation.oracles.em_step import check_em_step
    from opinionlab.validation.oracles.posterior import exact_posterior
    from opinionlab.validation.oracles.sweep import check_sweep

__all__ = [
    "check_conditional",
    "check_em_step",
    "check_sweep",
    "collapsed_log_joint",
    "compare",
    "errata_table",
    "evaluate_ljst",
    "evaluate_tlcm",
    "evaluate_words",
    "exact_posterior",
    "summarise_ljst",
    "summarise_tlcm",
    "validate",
]

_MODULES = {
    "check_conditional": "oracles.conditional",
    "check_em_step": "oracles.em_step",
    "check_sweep": "oracles.sweep",
    "collapsed_log_joint": "oracles.collapsed",
    "exact_posterior": "oracles.posterior",
    "compare": "comparison.comparison",
    "evaluate_ljst": "evaluation.ljst",
    "summarise_ljst": "evaluation.ljst",
    "evaluate_tlcm": "evaluation.tlcm",
    "summarise_tlcm": "evaluation.tlcm",
    "evaluate_words": "evaluation.tlcm",
    "validate": "ladder.plan",
    "errata_table": "errata.verdicts",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
