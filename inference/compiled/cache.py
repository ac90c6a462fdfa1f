"""A disk cache that keeps a kernel only while no source file of ``inference/`` changes.

Numba's own looks at the kernel's file alone, and would run the old code of a helper from another
file. This one adds a digest of all the files to the names under which Numba keeps a kernel.
"""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache


def _digest(folder: Path) -> str:
    sources = sorted(filter(Path.is_file, folder.rglob("*.py")))
    contents = [(path.relative_to(folder).parts, path.read_bytes()) for path in sources]
    return sha256(repr(contents).encode()).hexdigest()[:16]


_PREFIX = "kernel-"
_CURRENT = _PREFIX + _digest(Path(__file__).parents[1])


class _Naming(CompileResultCacheImpl):
    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        return f"{_CURRENT}-{super().get_filename_base(fullname, abiflags)}"


class _Cache(FunctionCache):
    _impl_class = _Naming

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep a kernel, and clear out those of other sources."""
        super().save_overload(signature, compiled)
        for path in Path(self.cache_path).glob(f"{_PREFIX}*.nb[ic]"):
            if not path.name.startswith(_CURRENT):
                with suppress(OSError):
                    path.unlink()


def cached(dispatcher: Any, function: Any) -> Any:
    """Give the dispatcher of a function this cache, as ``cache=True`` would give it Numba's.

    The files go beside the package, or else into the user's cache. Where neither can be written
    Numba refuses, and each process compiles for itself.
    """
    with suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    return dispatcher
