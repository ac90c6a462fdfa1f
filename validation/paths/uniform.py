"""A uniform random number that is never drawn: each comparison with it is a random choice.

It is known only by the interval that the comparisons so far have left it, and by the monotone
functions that it has gone through.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import numpy as np

Choose = Callable[[Sequence[float]], int]

SLIVER = 2.0**-50  # What rounding leaves between a cumulative sum and 1, or two equal cuts.


class Unfollowable(BaseException):
    """The code makes a random choice that cannot be followed. The message says what to change.

    Like all that passes through the followed code, it is out of reach of ``except Exception``.
    """


class NeedsFloat(Unfollowable):
    """A uniform number was asked for its value, by code whose globals are `namespace`."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__(
            "turns a uniform number into a float: keep it as rng gives it, take np.log of it if "
            "need be, and compare it with a number"
        )
        self.namespace = namespace


@dataclass
class Draw:
    """Where a number from [0, 1) may still lie."""

    choose: Choose
    low: float = 0.0
    high: float = 1.0

    def is_below(self, cut: float) -> bool:
        """Choose a side of the cut."""
        if cut - self.low <= SLIVER * self.low or self.high - cut <= SLIVER * self.high:
            return cut - self.low > self.high - cut
        width = self.high - self.low
        if self.choose(((cut - self.low) / width, (self.high - cut) / width)):
            self.low = cut
            return False
        self.high = cut
        return True


def _forward(step: tuple, x: Any) -> Any:
    name, a, b = step
    return a * x + b if name == "affine" else x**a if name == "power" else getattr(np, name)(x)


def _backward(step: tuple, y: float) -> float:
    """The inverse of a step, and an infinity for what lies beyond its range."""
    name, a, b = step
    if name == "affine":
        return (y - b) / a
    if name == "log":
        return math.exp(min(y, 709.0))
    if y <= 0:
        return math.inf if a < 0 else -math.inf
    with suppress(OverflowError):
        return math.log(y) if name == "exp" else y ** (1 / a)
    return math.inf


@dataclass(frozen=True, eq=False)
class Uniform:
    """A monotone function of a `Draw`. NumPy calls `log`, `exp` and so on for its own functions.

    Attributes:
        steps: the functions, as a name and two numbers.
        is_numpy: whether the real number would be NumPy's, whose truth values are NumPy's too.
    """

    draw: Draw
    steps: tuple[tuple[str, float, float], ...] = ()
    is_numpy: bool = False

    def __lt__(self, other: Any) -> Any:
        return self._compare(other, is_less=True)

    def __gt__(self, other: Any) -> Any:
        return self._compare(other, is_less=False)

    __le__, __ge__ = __lt__, __gt__  # Equality has probability zero.

    def __add__(self, other: Any) -> Any:
        return self._affine(other, lambda c: (1, c))

    def __sub__(self, other: Any) -> Any:
        return self._affine(other, lambda c: (1, -c))

    def __rsub__(self, other: Any) -> Any:
        return self._affine(other, lambda c: (-1, c))

    def __mul__(self, other: Any) -> Any:
        return self._affine(other, lambda c: (c, 0))

    def __truediv__(self, other: Any) -> Any:
        return self._affine(other, lambda c: (1 / c, 0))

    def __rtruediv__(self, other: Any) -> Any:
        return (self**-1).__mul__(other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __pow__(self, power: Any) -> Any:
        if _is_array(power):
            return NotImplemented
        return self._of_positive("power", _number(power)) if power else 1.0

    def log(self) -> Uniform:
        """For `np.log`."""
        return replace(self._of_positive("log", 1), is_numpy=True)

    def log1p(self) -> Uniform:
        """For `np.log1p`."""
        return (self + 1).log()

    def log2(self) -> Uniform:
        """For `np.log2`."""
        return self.log() / math.log(2)

    def log10(self) -> Uniform:
        """For `np.log10`."""
        return self.log() / math.log(10)

    def exp(self) -> Uniform:
        """For `np.exp`."""
        return Uniform(self.draw, (*self.steps, ("exp", 1, 0)), True)

    def sqrt(self) -> Uniform:
        """For `np.sqrt`."""
        return replace(self**0.5, is_numpy=True)

    def __floor__(self) -> int:
        low, high = self._range()
        if not high - low < 4096:
            raise Unfollowable("rounds a random number of a wide range: use rng.choice")
        floor = math.floor(low)
        while self > floor + 1:
            floor += 1
        return floor

    def __floordiv__(self, other: Any) -> float:
        return float(math.floor(self / other))

    def __round__(self) -> int:
        return math.floor(self + 0.5)

    def rint(self) -> float:
        """For `np.round`."""
        return float(round(self))

    def __ceil__(self) -> int:
        return math.floor(self) + 1

    def __int__(self) -> int:
        floor = math.floor(self)
        return floor + (floor < 0)

    def __float__(self) -> float:
        raise NeedsFloat(inspect.stack(0)[1].frame.f_globals)

    def _compare(self, other: Any, is_less: bool) -> Any:
        if other is self:  # As `np.searchsorted` asks.
            return False
        if _is_array(other):
            return NotImplemented
        cut = _number(other)
        for step in reversed(self.steps):
            cut, is_less = _backward(step, cut), is_less == (step[1] > 0)
        truth = not math.isnan(cut) and self.draw.is_below(cut) == is_less
        return np.bool_(truth) if self.is_numpy or type(other) not in (int, float) else truth

    def _affine(self, other: Any, coefficients: Callable[[float], tuple[float, float]]) -> Any:
        if _is_array(other):
            return NotImplemented
        a, b = coefficients(_number(other))
        if not a or not math.isfinite(a + b):  # Only the sign of this number matters then.
            return a * (1 if self > 0 else -1) + b
        is_numpy = self.is_numpy or type(other) not in (int, float)
        return Uniform(self.draw, (*self.steps, ("affine", a, b)), is_numpy)

    def _of_positive(self, name: str, power: float) -> Uniform:
        if self.steps and self._range()[0] < 0:
            raise Unfollowable(
                f"takes a {name} of a random number that may be negative: compare it first"
            )
        return Uniform(self.draw, (*self.steps, (name, power, 0)), self.is_numpy)

    def _range(self) -> list[float]:
        ends = np.array([self.draw.low, self.draw.high])
        with np.errstate(all="ignore"):
            for step in self.steps:
                ends = _forward(step, ends)
        return sorted(ends.tolist())


def _is_array(other: Any) -> bool:
    return getattr(other, "ndim", 0) > 0


def _number(other: Any) -> float:
    if isinstance(other, Uniform):
        raise Unfollowable(
            "combines two random numbers, as the Gumbel trick and sorting do: use rng.choice with "
            "p=, or rng.permutation"
        )
    return float(other)


def math_stand_ins(namespace: dict[str, Any]) -> dict[str, Any]:
    """For the names of `math` and of its functions in a namespace, ones that take a `Uniform`."""

    def through(name: str) -> Callable:
        def function(x: Any, *more: Any) -> Any:
            if isinstance(x, Uniform) and not more:
                return replace(getattr(x, name)(), is_numpy=False)
            return getattr(math, name)(x, *more)

        return function

    ours = {name: through(name) for name in ("log", "log1p", "log2", "log10", "exp", "sqrt")}
    by_id: dict[int, Any] = {id(getattr(math, name)): function for name, function in ours.items()}
    by_id[id(math)] = SimpleNamespace(**vars(math) | ours)
    return {name: by_id[id(value)] for name, value in namespace.items() if id(value) in by_id}
