"""Draws from unnormalised weights, each a function of one *point*: a uniform number × their total.

The draw is the first index at which the running sum exceeds the point, so a weight of zero is
passed over. A point that rounding has left beyond the total falls to the last index.
"""

from numba import uint64
from numpy.typing import NDArray

from opinionlab.inference.compiled.decorators import lean_inlined

FEW = 64  # Up to so many weights, adding them all costs less than a branch that is mispredicted.


@lean_inlined
def locate(weights: NDArray, point: float) -> tuple[int, float]:
    """The draw, and how far into its weight the point lies, which can serve a further draw."""
    last, passed = uint64(len(weights) - 1), 0.0
    for index in range(last):
        if passed + weights[index] > point:
            return index, point - passed
        passed += weights[index]
    return last, point - passed


@lean_inlined
def draw_index(weights: NDArray, point: float) -> int:
    """The draw alone."""
    if len(weights) > FEW:
        return locate(weights, point)[0]
    n_passed, passed = uint64(0), 0.0
    for index in range(len(weights) - 1):
        passed += weights[index]
        n_passed += uint64(passed <= point)
    return n_passed


@lean_inlined
def draw_columns(running: NDArray, points: NDArray, zeros: NDArray) -> None:
    """Add to `zeros` a draw for each column of running sums [index, column], several at a time."""
    for index in range(len(running) - 1):
        for column in range(len(zeros)):
            zeros[column] += running[index, column] <= points[column]


@lean_inlined
def bits_at(seed: int, position: int) -> int:
    """Number `position` of the SplitMix64 stream, which can be read at any place."""
    bits = seed + uint64(position + 1) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@lean_inlined
def uniform_at(seed: int, position: int) -> float:
    """The same, as a uniform number."""
    return (bits_at(seed, position) >> uint64(11)) * 2.0**-53
