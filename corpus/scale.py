"""The scale of the scores, and the scores that cannot belong to it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

MIN_LABELS = 8  # Fewer say too little about their scale.
MISSING_CODES = (99, 999, 9999, 99999)  # With either sign.


def score_scale(
    scores: ArrayLike, score_range: Any = None, rows: ArrayLike | None = None
) -> tuple[float, float]:
    """The lowest and the highest score: as given, else those of the labels, else 0 and 1.

    One mistyped score would stretch the scale for all, so it is refused.

    Args:
        scores: numbers, with NaN for no label.
        score_range: (lowest, highest), which admits every score between them, or None.
        rows: the rows' names for a message; by default their positions.
    """
    scores = np.asarray(scores, dtype=float)
    labels = scores[~np.isnan(scores)]
    if score_range is None:
        usual = labels[~_are_far_out(labels)]
        usual = usual[~_are_negative_codes(usual)]
        low, high = (usual.min(), usual.max()) if len(usual) else (0, 1)
        trouble = f"does not fit the others, which run from {low:g} to {high:g}"
    else:
        ends = np.asarray(score_range)
        if ends.shape != (2,) or ends.dtype.kind not in "iuf" or not ends[0] < ends[1]:
            raise ValueError(f"score_range must be (lowest, highest), not {score_range!r}.")
        low, high = ends
        trouble = f"lies outside score_range, {low:g} to {high:g}"
    if len(outside := np.flatnonzero((scores < low) | (scores > high))):
        first, *others = outside if rows is None else np.asarray(rows)[outside]
        listed = ", ".join(map(str, others[:5])) + ", …" * (len(others) > 5)
        also = f" (likewise row{'s' * (len(others) > 1)} {listed})" if others else ""
        wider = f"{min(low, labels.min()):g},{max(high, labels.max()):g}"
        raise ValueError(
            f"The score {scores[outside[0]]:g} in row {first} {trouble}{also}. Correct it, or "
            f"empty it for no label; if it is right, give --set score_range={wider} "
            f"(in Python, score_range=({wider}))."
        )
    if not np.isfinite(float(high) - float(low)):
        raise ValueError("The range of the scores must be finite.")
    return float(low), float(high)


def _are_far_out(labels: Floats) -> NDArray[np.bool_]:
    """[label] whether it lies beyond a gap that no scale has.

    Only the distance from 0 counts: a lone 1 among five-star ratings is a real opinion.
    """
    sizes = np.abs(labels)
    steps = np.unique(sizes[sizes > 0])
    for top in steps[:-1][steps[1:] / 1.5 > steps[:-1]]:
        if _are_strays(labels[sizes > top], labels[sizes <= top], top):
            return sizes > top
    return np.zeros(len(labels), dtype=bool)


def _are_strays(beyond: Floats, rest: Floats, top: float) -> bool:
    """Whether the labels `beyond` a gap are mistakes, given that the `rest` reach up to `top`."""
    n_values, nearest, sizes = len(np.unique(rest)), np.abs(beyond).min(), np.abs(rest[rest != 0])
    is_scale = n_values >= 4 or (top == 1 and n_values > 1)
    if is_scale and nearest > 5 and (sizes == top).sum() >= max(20, 5 * len(beyond)):
        return True  # So many labels stop at this value that the scale must end there.
    if nearest / 4 <= top or (nearest <= 10 and n_values < 10):  # A rare 5 among ones is real.
        return False
    if np.isin(np.abs(beyond), MISSING_CODES).all() and n_values > 1:
        return len(rest) >= MIN_LABELS or 99 not in beyond
    if np.sqrt(nearest / top) <= top / np.quantile(sizes, 0.75):  # A long tail has wide gaps.
        return False
    may_be_percent = nearest <= 100 and top > 5
    are_codes = is_scale and 10 * len(np.unique(beyond)) <= len(beyond) <= len(sizes)
    is_rare = 4 * len(beyond) <= len(sizes)
    return len(rest) >= MIN_LABELS * (4 if may_be_percent else 1) and (is_rare or are_codes)


def _are_negative_codes(labels: Floats) -> NDArray[np.bool_]:
    """[label] whether it is a −1 or the like, or rare and apart, on a scale with one side."""
    is_negative = labels < 0
    codes, rest = labels[is_negative], labels[~is_negative]
    if not len(codes) or len(rest) < MIN_LABELS:
        return np.zeros_like(is_negative)
    low, high = rest.min(), rest.max()
    is_apart = len(rest) >= 30 * len(codes) and low - codes.max() > (high - low) / 4
    # Happy customers can leave a scale of −5 to 5 with few negative scores, but they use its 0.
    is_short = codes.min() >= -5 and (high < 5 or (high == 5 and low < 1))
    is_mirrored = codes.min() == -high and (low < 1 or low == high)
    is_stray = is_apart or np.isin(codes, (-1, -9, -99)).all()
    return is_negative & (is_stray and not is_short and not is_mirrored)
