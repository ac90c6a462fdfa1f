"""A saved model's file: a zip of one JSON manifest and ``.npy`` arrays. Nothing is pickled."""

import json
import os
import threading
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from pathlib import Path
from typing import IO, Any

import numpy as np
import psutil

from opinionlab.inference.misfit import Misfit

MANIFEST = "manifest.json"


def write(path: Path, manifest: dict[str, Any], arrays: list[np.ndarray], compress: bool) -> None:
    """Write the file. An earlier one of that name stays whole until this one is complete."""
    how = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with replacing(path) as file, zipfile.ZipFile(file, "w", how, compresslevel=1) as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest), how)
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_manifest(file: IO[bytes]) -> dict[str, Any]:
    """The manifest, whose `format` is a whole number and whose `model` is a name."""
    with as_misfit():
        manifest = json.loads(zipfile.ZipFile(file).read(MANIFEST))
        return manifest | {"format": int(manifest["format"]), "model": str(manifest["model"])}


def stamp(path: Path) -> int | None:
    """A number that tells this file from others, or None if it is missing or unreadable."""
    with suppress(Misfit), as_misfit(), zipfile.ZipFile(path) as archive:
        return archive.getinfo(MANIFEST).CRC
    return None


def read_arrays(file: IO[bytes]) -> list[np.ndarray]:
    """The arrays, by their numbers."""
    arrays = []
    with as_misfit():
        archive = zipfile.ZipFile(file)
        for number in range(len(archive.namelist()) - 1):
            with archive.open(f"{number}.npy") as member:
                # Reading to the end verifies the checksum, before a damaged header is believed.
                while member.read(2**22):
                    pass
            with archive.open(f"{number}.npy") as member:
                arrays.append(np.lib.format.read_array(member, allow_pickle=False))
    return arrays


@contextmanager
def as_misfit() -> Iterator[None]:
    """For code that only takes a file apart: whatever goes wrong in it lies with the file."""
    try:
        yield
    except (
        *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
        *(LookupError, TypeError, ValueError, AttributeError),
    ) as error:
        raise Misfit("It cannot be read.") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` in one step, once it is on the disk.

    What a killed process left of an earlier attempt is removed.
    """
    path = path.resolve()
    for left in path.parent.glob(f"{escape(path.name)}.*-*.partial"):
        writer = left.suffixes[-2][1:].partition("-")[0]
        if writer.isdecimal() and not psutil.pid_exists(int(writer)):
            left.unlink(missing_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}-{threading.get_native_id()}.partial")
    with naming(path):
        try:
            with partial.open("wb") as file:
                if path.exists():
                    partial.chmod(path.stat().st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def naming(target: Path | str) -> Iterator[None]:
    """Let a failed write name its target, and not a temporary file or nothing."""
    try:
        yield
    except OSError as error:
        named = type(error)(f"Could not write {target} ({error.strerror or error}).")
        named.errno = error.errno
        raise named from error
