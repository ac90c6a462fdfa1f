"""Whether compiled kernels can be kept on disk.

Numba keeps them beside the package, or else in the user's cache. Where it can write to neither it
refuses to compile with ``cache=True``, so there each process compiles for itself.
"""

from numba import njit


def _can_cache() -> bool:
    try:
        njit(cache=True)(_can_cache)
    except RuntimeError:
        return False
    return True


CACHE = _can_cache()
