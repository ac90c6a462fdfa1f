"""Check a derivation against a NumPyro program, compare methods, and evaluate models.

The checks load JAX, so they are imported when they are first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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
    "exact_posterior",
]

_MODULES = {
    "check_conditional": "oracles.conditional",
    "check_em_step": "oracles.em_step",
    "check_sweep": "oracles.sweep",
    "collapsed_log_joint": "oracles.collapsed",
    "exact_posterior": "oracles.posterior",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
