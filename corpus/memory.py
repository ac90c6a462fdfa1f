"""Refusing a job that cannot fit in memory, before it starts."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

OVERRIDE = "OPINIONLAB_MEMORY_GB"
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By a line's controller, for cgroups 2 and 1: the folder under GROUPS, and the file of the limit.
LIMIT_FILES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


def free_memory() -> float:
    """Return the bytes that this process can still take."""
    if given := os.environ.get(OVERRIDE):
        if not re.fullmatch(r"\d+(\.\d*)?|inf", given):
            raise ValueError(f"{OVERRIDE} must be a number of gigabytes or inf, not {given!r}.")
        return float(given) * 1e9
    return max(min([psutil.virtual_memory().available, *_room_in_groups()]), 0)


def require_memory(n_bytes: float, advice: str) -> None:
    """Raise ValueError unless `n_bytes` are free. `advice` names the setting to change."""
    free = free_memory()
    if n_bytes > free:
        raise ValueError(
            f"This needs about {n_bytes / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is "
            f"free; {advice.rstrip('.')}. If more is free, set {OVERRIDE}."
        )


def _room_in_groups() -> Iterator[int]:
    """What each limit leaves, from our cgroup up: Slurm sets its own above that of the task."""
    for line in _content(OWN_GROUPS).splitlines():
        _, controllers, own = line.split(":", 2)
        for controller in LIMIT_FILES.keys() & controllers.split(","):
            (mount, name), path = LIMIT_FILES[controller], PurePosixPath(own.lstrip("/"))
            for group in (GROUPS / mount / level for level in (path, *path.parents)):
                if (limit := _content(group / name).strip()).isdecimal():
                    # Cached files count as used too, but they give way.
                    used = re.search(
                        r"(?m)^(?:anon|total_rss) (\d+)", _content(group / "memory.stat")
                    )
                    yield int(limit) - (
                        int(used[1]) if used else psutil.Process().memory_info().rss
                    )


def _content(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError:
        return ""
