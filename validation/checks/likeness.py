"""How a wrong array resembles the right one."""

from collections.abc import Callable
from itertools import permutations

import numpy as np

from opinionlab.validation.oracles.layout import Floats

CLOSE = 1e-5

_CHANGES: dict[str, Callable[[Floats], Floats]] = {
    "in logs: take its exponential": np.exp,
    "not normalised: divide it by its sums along the last axis": lambda a: (
        a / a.sum(-1, keepdims=True)
    ),
    "in logs, and not normalised: take its softmax": lambda a: (
        np.exp(a) / np.exp(a).sum(-1, keepdims=True)
    ),
    "squared, as a variance is: take its root": np.sqrt,
    "inverted, as a scale is to a rate: take its reciprocal": np.reciprocal,
    "as a precision: take 1 over its root": lambda a: a**-0.5,
    "less 1, as in an exponent or a mode: add 1": lambda a: a + 1,
    "reversed along its last axis": lambda a: a[..., ::-1],
    "shifted by one place, as if one-based: count from 0": lambda a: np.roll(a, 1, -1),
    "shifted by one place, as if one-based: count values from 0": lambda a: np.roll(a, -1, -1),
}


def likeness(name: str, expected: Floats, actual: Floats) -> list[str]:
    """A sentence if one change makes `actual` right wherever `expected` is known; else nothing."""
    changes = {
        f"transposed: put its axes in the order {order}": lambda a, order=order: a.transpose(order)
        for order in list(permutations(range(actual.ndim)))[1:]
    }
    is_known = ~np.isnan(expected)
    for words, change in (changes | _CHANGES).items():
        with np.errstate(all="ignore"):
            changed = change(np.atleast_1d(actual))
        known = np.atleast_1d(is_known)
        if changed.shape == known.shape and np.allclose(
            changed[known], np.atleast_1d(expected)[known], CLOSE, 0
        ):
            return [f"Your {name} is the right one, but {words}."]
    return []
