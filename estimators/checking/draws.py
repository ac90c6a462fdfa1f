"""Whether the draws of whole sweeps follow their exact laws.

An *event*, such as "stays" or "topic 3", has a known probability p at each draw, given all earlier
draws. So its count less Σp is a martingale with the variance V = Σp(1 − p), and by Bennett's
inequality exp(λ(count − Σp) − (e^|λ| − 1 − |λ|)V) has a mean of at most 1 for every λ. One over its
average over λ is therefore a p-value that errs high, at any size and for any speed of mixing.
Events are counted in the whole sweep, in its halves, its quarters and so on.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import logsumexp

from opinionlab.analysis.verdict import Counterexample, Result
from opinionlab.estimators.checking.reading import Reading, Stretch
from opinionlab.inference.derived.structure import Floats, Ints
from opinionlab.inference.threads import threads

N_PARTS = 32  # The finest division of a sweep; a power of two.
TILTS = 2.0 ** np.arange(-10, 4, 0.5)  # |λ|, for counts from millions down to a few.
# Of a draw's randomised probability-integral transform, which is uniform: tenths, and both tails.
RANGES = np.array(
    [(n / 10, (n + 1) / 10) for n in range(10)]
    + [(0, 0.5), (0, 1e-2), (0, 1e-4), (0, 1e-6), (1 - 1e-2, 1), (1 - 1e-4, 1)]
)
MAX_SWEEPS = 200


def n_sweeps_for(n_draws: int, n_units: int) -> int:
    """The sweeps that make so many draws."""
    return min(-(-n_draws // n_units), MAX_SWEEPS)


def check_draws(
    reading: Reading, stretches: Iterable[Stretch], rate: float, rng: np.random.Generator
) -> Result:
    """The verdict on some replayed sweeps, which is wrong on correct code at most at this rate."""
    tallies = [Tally(block.families, block.shape, reading.n_units) for block in reading.blocks]
    n_draws = 0
    with threads(1):  # The products are too small for BLAS' threads, which would only spin.
        for stretch in stretches:
            tallies[stretch.block].add(stretch, rng)
            n_draws += len(stretch.laws) * (stretch.block == 0)
    scope = f"{n_draws:,} draws in sweeps of {reading.n_units:,} units"
    return verdict(tallies, scope, rate)


class Tally:
    """The events of one block of latents, counted in each part of the sweep.

    Attributes:
        edges: [part + 1] the units at which the parts start.
        sums: [3, part, event] the count, its expectation and its variance.
    """

    def __init__(self, names: Sequence[str], shape: tuple[int, ...], n_units: int) -> None:
        values = np.indices(shape).reshape(len(shape), -1)
        # A lone latent's values are the cells already.
        latents = list(zip(names, shape, values, strict=True)) if len(shape) > 1 else []
        marks = [cells == value for _, size, cells in latents for value in range(size)]
        self.marks = np.array(marks, float).reshape(-1, values.shape[1]).T  # [cell, latent's value]
        self.events = [
            *(", ".join(map("{} {}".format, names, cell, strict=True)) for cell in values.T),
            *(f"{name} {value}" for name, size, _ in latents for value in range(size)),
            f"no change of {' or '.join(names)}",
            *(
                f"a quantile from {low:g} to {high:g} of the cells by {order}"
                for order in ("number", "probability")
                for low, high in RANGES
            ),
        ]
        self.edges = np.linspace(0, n_units, N_PARTS + 1).astype(int)
        self.sums = np.zeros((3, N_PARTS, len(self.events)))

    def add(self, stretch: Stretch, rng: np.random.Generator) -> None:
        """Count these draws."""
        cuts = np.clip(self.edges - stretch.first, 0, len(stretch.laws))
        for part in np.flatnonzero(np.diff(cuts)):
            rows = slice(cuts[part], cuts[part + 1])
            self.sums[:, part] += self._sums(*(each[rows] for each in stretch[2:]), rng)  # type: ignore[index, call-arg, arg-type]

    def _sums(self, laws: Floats, old: Ints, new: Ints, rng: np.random.Generator) -> Floats:
        rows, cells = np.arange(len(laws)), np.bincount(new, minlength=laws.shape[1])
        counted = (
            (cells, laws),
            (cells @ self.marks, laws @ self.marks),
            ([np.sum(old == new)], laws[rows, old][:, None]),
        )
        sums = [(count, p.sum(axis=0), np.einsum("ij,ij->j", p, 1 - p)) for count, p in counted]
        drawn, widths = laws[rows, new][:, None], np.diff(RANGES).ravel()
        is_earlier = np.arange(laws.shape[1]) < new[:, None]
        for is_below in (is_earlier, (laws < drawn) | ((laws == drawn) & is_earlier)):
            quantiles = np.einsum("ij,ij->i", laws, is_below) + rng.random(len(laws)) * drawn[:, 0]
            count = np.diff(np.searchsorted(np.sort(quantiles), RANGES)).ravel()
            sums.append((count, len(laws) * widths, len(laws) * widths * (1 - widths)))
        return np.hstack(sums)

    def segments(self) -> tuple[Ints, Floats]:
        """[segment, 2] the units of the sweep, its halves and so on; and [3, segment, event]."""
        lengths = N_PARTS >> np.arange(N_PARTS.bit_length())
        parts = np.array([(at, at + n) for n in lengths for at in range(0, N_PARTS, n)])
        sums = np.stack([self.sums[:, first:last].sum(axis=1) for first, last in parts], axis=1)
        return self.edges[parts], sums


def verdict(tallies: Sequence[Tally], scope: str, rate: float) -> Result:
    """Whether every event's count fits in every segment. The tests share `rate` equally."""
    found = [tally.segments() for tally in tallies]
    logs = [_log_evidence(*sums) for _, sums in found]
    p_values = np.exp(-np.maximum(np.concatenate([each.ravel() for each in logs]), 0))
    block = int(np.argmax([each.max() for each in logs]))
    segment, event = np.unravel_index(logs[block].argmax(), logs[block].shape)
    (units, sums), name = found[block], tallies[block].events[event]
    (first, last), (count, expected, variance) = units[segment].tolist(), sums[:, segment, event]
    passed, example = bool(p_values.min() * len(p_values) >= rate), None
    if not passed:
        text = (
            f"In units {first:,} to {last - 1:,}, the draws with “{name}” should number "
            f"{expected:,.1f} ± {np.sqrt(abs(variance)):,.1f}, but number {count:,.0f}."
        )
        example = Counterexample(text, expected, count, {"event": name, "units": (first, last)})
    gap = float(abs(count - expected) / np.sqrt(max(variance, 1)))
    return Result(passed, gap, "standard errors", scope, example, tuple(p_values.tolist()))


def _log_evidence(count: Floats, expected: Floats, variance: Floats) -> Floats:
    """The logarithm of Bennett's martingale, averaged over λ of both signs."""
    excess, cost = (count - expected)[..., None] * TILTS, np.expm1(TILTS) - TILTS
    logs = np.logaddexp(excess, -excess) - np.maximum(variance, 0)[..., None] * cost
    return np.nan_to_num(logsumexp(logs, axis=-1) - np.log(2 * len(TILTS)), nan=np.inf)
