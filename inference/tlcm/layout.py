"""Putting classes on a grid so that those which share members touch."""

import numpy as np

from opinionlab.inference.tlcm.problem import Floats, Grid, Ints, squared_distances

NEARNESS = 0.05  # What it is worth for two classes to lie near, beside touching.


def places(likeness: Floats, grid: Grid, n_starts: int, rng: np.random.Generator) -> Ints:
    """[class] its node, from [member, class] likeness: the best of so many climbs by swaps.

    The aim is that as many members as possible have their two likeliest classes side by side.
    """
    n_classes, ranked = likeness.shape[1], np.argsort(-likeness, axis=1, kind="stable")
    ties = np.zeros((n_classes, n_classes))
    np.add.at(ties, (ranked[:, 0], ranked[:, min(1, n_classes - 1)]), 1)
    steps, apart = squared_distances(grid), 1 - np.eye(n_classes)
    ties, worth = (ties + ties.T) * apart, ((steps <= 2) + NEARNESS * np.exp(-steps / 4)) * apart

    orders, starts = rng.random((n_starts, n_classes)).argsort(axis=1), np.arange(n_starts)
    while True:
        placed = ties[orders[:, :, None], orders[:, None]]
        moved = placed @ worth  # [start, node, node] what the class at the first has at the second.
        moved -= np.diagonal(moved, axis1=1, axis2=2)[:, :, None]
        gains = (moved + moved.swapaxes(1, 2) + 2 * placed * worth).reshape(n_starts, -1)
        if not len(rising := starts[gains.max(axis=1) > 1e-9]):
            return orders[(placed * worth).sum(axis=(1, 2)).argmax()].argsort()
        first, second = np.divmod(gains[rising].argmax(axis=1), n_classes)
        orders[rising, first], orders[rising, second] = (
            orders[rising, second],
            orders[rising, first],
        )
