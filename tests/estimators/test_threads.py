"""Fits that run side by side disturb neither each other nor the user's settings."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import torch
from threadpoolctl import threadpool_info

from opinionlab.inference.threads import threads


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_fits_leave_blas_as_it_was():
    before, early, late = blas_threads(), threads(1), threads(1)
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        first.submit(early.__enter__).result()
        second.submit(late.__enter__).result()
        during = blas_threads()
        first.submit(early.__exit__, None, None, None).result()
        second.submit(late.__exit__, None, None, None).result()
        assert (during, blas_threads()) == ({1}, before)


def test_the_cnn_ignores_other_threads_and_leaves_torch_as_it_was(tlcm, gear):
    def predictions():
        return deepcopy(tlcm).fit_head("cnn").predict(gear)

    state, n_threads = torch.get_rng_state(), torch.get_num_threads()
    expected = predictions()
    assert torch.equal(torch.get_rng_state(), state)
    with ThreadPoolExecutor(2) as pool:
        fits = [pool.submit(predictions) for _ in range(2)]
        while not all(fit.done() for fit in fits):
            torch.rand(10_000)
    for fit in fits:
        np.testing.assert_array_equal(fit.result(), expected)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == n_threads
