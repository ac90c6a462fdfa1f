"""Saved models: a zip of one JSON manifest and ``.npy`` arrays. Nothing is pickled."""

import json
import os
import pkgutil
import secrets
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, metadata
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from opinionlab.estimators.packing import pack, unpack

FORMAT = 1
MODEL_FILE = "model.opinionlab"  # A model's name inside a folder of results.
MANIFEST = "manifest.json"

# What zipfile, json, numpy and an estimator raise when handed something other than a whole model.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError),
)

_classes: dict[str, type["Saveable"]] = {}


class Saveable:
    """Gives `save` and `load` to an estimator that defines `_export` and `_restore`."""

    get_params: Any  # scikit-learn's BaseEstimator provides it.
    notes: Any = None  # Plain data of the user's own, which is saved with the model.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _classes[_stored_name(cls)] = cls

    def _export(self) -> dict[str, Any]:
        """Return everything that was fitted."""
        raise NotImplementedError

    def _restore(self, state: dict[str, Any]) -> None:
        """Take back what `_export` returned."""
        raise NotImplementedError

    def require_saveable(self, path: str | os.PathLike | None = None) -> None:
        """Raise now what `save` would raise about the parameters, or about writing to `path`."""
        for name, value in self.get_params(deep=False).items():
            try:
                pack(value, [])
            except TypeError as error:
                raise ValueError(
                    f"This model cannot be saved because of its parameter {name}: {error}, "
                    "so give plain data there or use pickle."
                ) from None
        if path is not None:
            folder = _model_path(path).parent
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()

    def save(self, path: str | os.PathLike) -> None:
        """Write the model to a file, or into an existing folder.

        An earlier file of that name stays whole until the new one is complete.
        """
        state = self._export()
        self.require_saveable(path)
        arrays: list[np.ndarray] = []
        manifest = {
            "format": FORMAT,
            "version": metadata.version("opinionlab"),
            "model": _stored_name(type(self)),
            "parameters": pack(self.get_params(deep=False), arrays),
            "notes": pack(self.notes, arrays),
            "state": pack(state, arrays),
        }
        with _replacing(_model_path(path)) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest))
            for number, array in enumerate(arrays):
                with archive.open(f"{number}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        """Read a saved model of this class."""
        model = load(path)
        if not isinstance(model, cls):
            raise ValueError(f"{path} holds a {type(model).__name__}, not a {cls.__name__}.")
        return model


def load(path: str | os.PathLike) -> Any:
    """Read a saved model of any class, from its file or from the folder that `fit` wrote."""
    path = _model_path(path)
    if not path.exists():
        raise FileNotFoundError(f"There is no saved model at {path}.")
    with path.open("rb") as file:
        with _refusing_damage(path):
            archive = zipfile.ZipFile(file)
            manifest = json.loads(archive.read(MANIFEST))
            is_newer, name = manifest["format"] > FORMAT, str(manifest["model"])
        if is_newer:
            raise ValueError(
                f"{path} has format {manifest['format']}, from a newer opinionlab, and this one "
                f"reads up to format {FORMAT}; upgrade opinionlab."
            )
        model_class = _find_class(name)
        with _refusing_damage(path):
            arrays = [_read_array(archive, n) for n in range(len(archive.namelist()) - 1)]
            model = model_class(**unpack(manifest["parameters"], arrays))
            model.notes = unpack(manifest["notes"], arrays)
            model._restore(unpack(manifest["state"], arrays))
    return model


def _model_path(path: str | os.PathLike) -> Path:
    path = Path(path).expanduser()
    return path / MODEL_FILE if path.is_dir() else path


def _stored_name(cls: type) -> str:
    """Name our classes without their module, so that files outlive a move."""
    is_ours = cls.__module__.startswith("opinionlab.")
    return cls.__name__ if is_ours else f"{cls.__module__}.{cls.__qualname__}"


def _find_class(name: str) -> type[Saveable]:
    """Import our estimators until one has that name. A file cannot have anything else imported."""
    package = import_module("opinionlab.estimators")
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    while name not in _classes:
        module = next(modules, None)
        if module is None:
            raise ValueError(
                f"The saved model's class, {name}, is unknown; import it or upgrade opinionlab."
            )
        import_module(module.name)
    return _classes[name]


def _read_array(archive: zipfile.ZipFile, number: int) -> np.ndarray:
    with archive.open(f"{number}.npy") as member:
        # Reading to the end verifies the checksum, before a damaged header can be believed.
        while member.read(2**22):
            pass
    with archive.open(f"{number}.npy") as member:
        return np.lib.format.read_array(member, allow_pickle=False)


@contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise ValueError(f"{path} is damaged or is not a saved opinionlab model.") from error


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that takes the place of `path` in one step, once it is on the disk."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
