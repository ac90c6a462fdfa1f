"""How kernels and their helpers are compiled.

A kernel releases the GIL, is kept on disk, and checks neither an index nor a division.

    kernel          does its arithmetic as written
    fast_kernel     may reorder sums and fuse products, which lets it use vector instructions
    lean_kernel     counts no references, so it cannot allocate, and tuples of arrays cost nothing
    inlined         a helper that is pasted into each caller, and compiled by the caller's rules
    lean_inlined    a helper that is compiled once, as a lean kernel is, and then inlined

Only `inlined` suits a helper that returns an array to a caller that counts references.
"""

from collections.abc import Callable
from typing import Any

from numba import njit

from opinionlab.inference.compiled.cache import cached

# Numba takes an option that is not given from whichever caller happens to be compiled first.
_RULES = {"error_model": "numpy", "fastmath": False, "_nrt": True, "forceinline": False}


def _kernel(**rules: Any) -> Callable[[Callable], Any]:
    return lambda function: cached(njit(nogil=True, **_RULES | rules)(function), function)


kernel = _kernel()
fast_kernel = _kernel(fastmath={"reassoc", "contract"})
lean_kernel = _kernel(_nrt=False)
inlined = njit(inline="always", **_RULES)
lean_inlined = njit(**_RULES | {"_nrt": False, "forceinline": True})
