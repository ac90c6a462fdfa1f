"""The checks of a setting. Each returns the setting as a plain Python value."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def draw_seed(random_state: Any) -> int:
    """The whole number that stands for any of scikit-learn's kinds of `random_state`."""
    if isinstance(random_state, Integral):
        return require_whole(random_state, "random_state", 0)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    raise ValueError(f"random_state must be a whole number or None, not {random_state!r}.")


def require_whole(value: Any, name: str, least: int = 1) -> int:
    """`value`, if it is a whole number from `least` up."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}.")
    return int(value)


def require_positive(value: Any, name: str) -> float:
    """`value`, if it is a finite number above 0."""
    if not isinstance(value, Real) or not 0 < float(value) < np.inf:
        raise ValueError(f"{name} must be a number above 0, not {value!r}.")
    return float(value)


def require_one_of(value: Any, name: str, choices: Collection) -> Any:
    """`value`, if it is one of `choices` and of the same type."""
    plain = value.item() if isinstance(value, np.generic) else value
    if not any(type(plain) is type(choice) and plain == choice for choice in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return plain
