"""Refusing a job that cannot fit in memory, before it starts."""

from pathlib import Path

import psutil

# A container's limit, under cgroups 2 and 1. psutil sees only the host's memory.
LIMIT_FILES = (
    Path("/sys/fs/cgroup/memory.max"),
    Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"),
)


def free_memory() -> int:
    """Return the bytes that this process can still take."""
    free = psutil.virtual_memory().available
    for file in LIMIT_FILES:
        if file.is_file() and (limit := file.read_text().strip()).isdigit():
            free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return max(free, 0)


def require_memory(n_bytes: float, advice: str) -> None:
    """Raise ValueError unless `n_bytes` are free. `advice` names the setting to change."""
    free = free_memory()
    if n_bytes > free:
        raise ValueError(
            f"This needs about {n_bytes / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is "
            f"free; {advice.rstrip('.')}."
        )
