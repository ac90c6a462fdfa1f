"""A NumPy generator that draws nothing, and hands each finite choice to whoever follows it."""

from collections.abc import Iterator
from math import comb, prod
from typing import Any, NoReturn

import numpy as np

from opinionlab.validation.paths.uniform import Choose, Draw, Unfollowable, Uniform

MAX_BRANCHES = 4096
SUM_TOLERANCE = 1e-6  # NumPy's is tighter, except in single precision.


class Chooser(np.random.Generator):
    """The methods whose results are finite in number, or end in a comparison.

    Attributes:
        branches, draws: its finite choices and its uniform numbers, since they were last cleared.
        coarsest: the weights of the least precise type that it was given.
    """

    def __init__(self, choose: Choose, numbers: Iterator[float] | None = None) -> None:
        """With `numbers`, it gives those out in place of uniform ones that are never drawn."""
        super().__init__(np.random.PCG64(0))
        self._choose, self._numbers, self.coarsest = choose, numbers, np.zeros(0)
        self.branches, self.draws = list[int](), list[Draw]()

    def replaying(self) -> Chooser:
        """A generator of real numbers that lead along the same path."""
        branches, numbers = iter(self.branches), ((d.low + d.high) / 2 for d in self.draws)
        return Chooser(lambda _: next(branches), numbers)

    def random(self, size: Any = None, dtype: Any = None) -> Any:  # type: ignore[override]
        """Numbers from [0, 1), to be compared."""
        if size is None:
            return self._uniform(is_numpy=False)
        return np.array([self._uniform(True) for _ in range(prod(_shape(size)))]).reshape(size)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:  # type: ignore[override]
        """Numbers from [low, high), to be compared."""
        return low + (high - low) * self.random(_shape(size, low, high) or None)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:  # type: ignore[override]
        """Negative logarithms of uniform numbers, to be compared."""
        return -np.log(self.random(_shape(size, scale) or None)) * scale

    def standard_exponential(self, size: Any = None) -> Any:  # type: ignore[override]
        """The same at a scale of 1."""
        return self.exponential(size=size)

    def integers(  # type: ignore[override]
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Whole numbers from a range."""
        low, high = (0, low) if high is None else (low, high)
        shape, drawn = _shape(size, low, high), []
        for start, stop in _elements(shape, low, high):
            drawn.append(int(start) + self._one_of(int(stop) + endpoint - int(start)))
        return np.array(drawn, dtype).reshape(shape)[()]

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:  # type: ignore[override]
        """Numbers of successes."""
        shape, drawn = _shape(size, n, p), []
        for trials, chance in _elements(shape, n, p):
            _require_few(trials)
            law = [
                comb(trials, k) * chance**k * (1 - chance) ** (trials - k)
                for k in range(trials + 1)
            ]
            drawn.append(self._weighted(np.array(law, float)))
        return np.reshape(drawn, shape) if shape else drawn[0]

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:  # type: ignore[override]
        """Counts of n trials, in which the last category takes what the others leave."""
        if np.ndim(n) or np.ndim(pvals) != 1:
            raise Unfollowable("draws several multinomials at once: draw them one by one")
        law = np.append(pvals[:-1], max(0, 1 - sum(pvals[:-1])))
        trials = self.choice(len(law), (*_shape(size), n), p=law)
        return np.eye(len(law), dtype=np.int64)[trials].sum(axis=-2)

    def choice(  # type: ignore[override]
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Elements of an array, or numbers below `a`."""
        if not (replace or shuffle):
            raise Unfollowable("leaves a choice unshuffled: drop shuffle=False")
        n, shape = np.shape(a)[axis] if np.ndim(a) else int(a), _shape(size)
        _require_few(n)
        self.coarsest = p if getattr(p, "dtype", None) == np.float32 else self.coarsest
        law = np.full(n, 1 / n) if p is None else np.array(p, float)
        if law.shape != (n,) or not abs(law.sum() - 1) <= SUM_TOLERANCE:
            raise ValueError(f"rng.choice needs {n} probabilities that sum to 1, not {p}.")
        drawn: list[int] = []
        while len(drawn) < prod(shape):
            drawn.append(self._weighted(law))
            law[drawn[-1]] *= replace
        places = drawn[0] if size is None else np.array(drawn, np.int64).reshape(shape)
        return np.take(a, places, axis) if np.ndim(a) else places

    def permutation(self, x: Any, axis: int = 0) -> Any:  # type: ignore[override]
        """An array, or the numbers below `x`, in any order."""
        n = np.shape(x)[axis] if np.ndim(x) else int(x)
        return (
            self.choice(x, n, replace=False, axis=axis)
            if n > 1
            else np.random.default_rng(0).permutation(x, axis)
        )

    def shuffle(self, x: Any, axis: int = 0) -> None:  # type: ignore[override]
        """The same in place."""
        is_array = isinstance(x, np.ndarray)
        x[:] = self.permutation(x, axis) if is_array else [x[i] for i in self.permutation(len(x))]

    def _uniform(self, is_numpy: bool) -> Any:
        if self._numbers is not None:
            return next(self._numbers)
        self.draws.append(Draw(self._choose))
        return Uniform(self.draws[-1], (), is_numpy)

    def _branch(self, probabilities: tuple[float, ...]) -> int:
        self.branches.append(self._choose(probabilities))
        return self.branches[-1]

    def _one_of(self, n: int) -> int:
        _require_few(n)
        if n < 1:
            raise ValueError("rng.integers needs low < high.")
        return self._branch((1 / n,) * n) if n > 1 else 0

    def _weighted(self, weights: np.ndarray) -> int:
        if not (weights >= 0).all() or not weights.any():
            raise ValueError(f"A random choice has the probabilities {weights}.")
        (possible,) = weights.nonzero()
        if len(possible) == 1:
            return int(possible[0])
        return int(possible[self._branch(tuple((weights[possible] / weights.sum()).tolist()))])


def _shape(size: Any, *parameters: Any) -> tuple[int, ...]:
    if size is None:
        return np.broadcast_shapes(*map(np.shape, parameters)) if parameters else ()
    return tuple(np.atleast_1d(size).astype(int).tolist())


def _elements(shape: tuple[int, ...], *parameters: Any) -> Any:
    return zip(*(np.broadcast_to(each, shape).ravel().tolist() for each in parameters), strict=True)


def _require_few(n_branches: int) -> None:
    if n_branches > MAX_BRANCHES:
        raise Unfollowable(
            f"chooses among {n_branches:,} values, as for a seed: draw everything from rng itself"
        )


def _refusal(name: str) -> property:
    def refuse(_: Chooser) -> NoReturn:
        if name in ("bit_generator", "spawn"):
            raise Unfollowable("hands rng to compiled code or to another generator: draw in Python")
        raise Unfollowable(
            f"calls rng.{name}: use choice, integers, permutation, binomial, multinomial, or "
            "random compared with a number"
        )

    return property(refuse)


for _name in dir(np.random.Generator):
    if not _name.startswith("_") and _name not in vars(Chooser):
        setattr(Chooser, _name, _refusal(_name))
