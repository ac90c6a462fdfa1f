"""The scale of the scores, and the scores that cannot belong to it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

MIN_LABELS = 8  # Fewer say too little about their scale.
MISSING_CODES = (99, 999, 9999, 99999)  # With either sign.
USUAL_TOPS = (5, 10, 100)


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
    n_values, nearest = len(np.unique(rest)), np.abs(beyond).min()
    if (beyond % 0.5).any() and n_values > len(rest) / 2:  # The tail of a measured quantity.
        return False
    if top in USUAL_TOPS and n_values >= 4 and (rest == top).sum() >= max(20, 5 * len(beyond)):
        return True  # So many labels stop at this value that the scale must end there.
    if nearest / 4 <= top or (nearest <= 10 and n_values < 10):  # A rare 5 among ones is real.
        return False
    if np.isin(np.abs(beyond), MISSING_CODES).all() and n_values > 1:
        return len(rest) >= MIN_LABELS or 99 not in beyond
    may_be_percent = nearest <= 100 and top > 5
    return len(rest) >= max(MIN_LABELS * (4 if may_be_percent else 1), 4 * len(beyond))


def _are_negative_codes(labels: Floats) -> NDArray[np.bool_]:
    """[label] whether it is a −1 or the like, on a scale that has no other negative value."""
    is_negative = labels < 0
    codes, rest = labels[is_negative], labels[~is_negative]
    if not len(codes) or len(rest) < MIN_LABELS or not np.isin(codes, (-1, -9, -99)).all():
        return np.zeros_like(is_negative)
    # Happy customers can leave a scale of −5 to 5 with nothing below −1, but they use its 0.
    may_be_two_sided = rest.max() < 5 or (rest.max() == 5 and rest.min() < 1)
    is_real = -codes.min() == rest.max() or (codes.min() == -1 and may_be_two_sided)
    return is_negative & (not is_real)
