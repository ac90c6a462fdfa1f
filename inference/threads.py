"""Threads inside one step of work, such as EM's, with none from BLAS that could change a result.

A step lasts milliseconds, less than joblib waits between looks at its workers, so its blocks go to
a plain thread pool. Whole fits and chains go through joblib.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Lock

import scipy.linalg  # noqa: F401  Loads the BLAS that Numba calls, so that it can be limited.
from threadpoolctl import ThreadpoolController

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("pool", default=None)
_LIMITING = Lock()


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """A limit that is 1 already is left alone: it may be another fit's, and would be put back."""
    with _LIMITING:
        blas = ThreadpoolController().select(user_api="blas")
        counts = [pool["num_threads"] for pool in blas.info() if pool["num_threads"] > 1]
        limit = blas.select(num_threads=counts).limit(limits=1)
    with limit:
        yield


@contextmanager
def threads(n_threads: int) -> Iterator[None]:
    """Within this context, `each` uses so many threads and BLAS adds none of its own."""
    with _one_blas_thread(), ThreadPoolExecutor(n_threads) as pool:
        token = _pool.set(pool if n_threads > 1 else None)
        try:
            yield
        finally:
            _pool.reset(token)


def each[Result](work: Callable[[int], Result], n_tasks: int) -> Iterator[Result]:
    """``work(0)``, ``work(1)`` and so on, in that order whichever finishes first."""
    pool = _pool.get()
    return (pool.map if pool and n_tasks > 1 else map)(work, range(n_tasks))
