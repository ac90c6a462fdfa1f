"""Saving and loading an estimator."""

import inspect
import json
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from opinionlab.corpus.notices import OpinionlabWarning
from opinionlab.estimators import running
from opinionlab.estimators.registry import MODELS, entry_of
from opinionlab.estimators.running import PathLike
from opinionlab.estimators.saving import archive, shapes
from opinionlab.estimators.saving.packing import pack, unpack
from opinionlab.inference.method import Method
from opinionlab.inference.misfit import Misfit
lazy from opinionlab.estimators.saving import format_1
lazy from opinionlab.estimators.saving.schema import LAYOUTS, Layout

FORMAT = 2
# A model's names in a folder of results: without the training data, and with them.
MODEL_FILE, CHECKPOINT_FILE = "model.opinionlab", "checkpoint.opinionlab"


def save(model: Any, path: PathLike, resumable: bool) -> None:
    """Write the model to a file, or into an existing folder."""
    running.require_started(model)
    if resumable:
        running.require_run(model)
    elif not model.finished_:
        raise ValueError("This fit was interrupted, so it must be saved with resumable=True.")
    require_saveable(model, path)
    if not resumable and Path(path).expanduser().is_dir():
        keep_resumable(model, Path(path).expanduser())
    file = _model_path(path, resumable)
    layout, arrays = _layout(model), list[np.ndarray]()
    kinds = {schema.kind: kind for kind, schema in layout.schemas.items()}

    def ours(value: Any) -> tuple[str, Any] | None:
        if type(value) not in kinds:
            return None
        fields = [(n, getattr(value, n)) for n in layout.schemas[kinds[type(value)]].fields]
        return kinds[type(value)], [[n, v.name if isinstance(v, Method) else v] for n, v in fields]

    def packed(source: Any, names: Any) -> dict[str, Any]:
        return {name: pack(getattr(source, name), arrays, ours) for name in names}

    names = layout.always | (layout.finished if model.finished_ else {})
    values = packed(model, names)
    fit = _digest(values, arrays)
    if not resumable and (shared := layout.to_share(model)) is not model:
        arrays.clear()
        values = packed(shared, names)
    other = {MODEL_FILE: CHECKPOINT_FILE, CHECKPOINT_FILE: MODEL_FILE}.get(file.name)
    manifest = {
        "format": FORMAT,
        "version": metadata.version("opinionlab"),
        "model": _stored_name(type(model)),
        "fit": fit,
        "follows": other and archive.stamp(file.with_name(other)),  # See `load`.
        "values": values | (packed(model, layout.training) if resumable else {}),
        "parameters": pack(model.get_params(deep=False), arrays),
        "notes": pack(model.notes if resumable else _without_path(model.notes), arrays),
    }
    archive.write(file, manifest, arrays, compress=not resumable)


def keep_resumable(model: Any, folder: Path) -> None:
    """Write the checkpoint, or raise, before a model file that resumes gives way to a small one."""
    with suppress(FileNotFoundError, Misfit):
        with (folder / MODEL_FILE).open("rb") as file:
            manifest = archive.read_manifest(file)
        resumes = manifest["format"] == 1 or "run_" in manifest.get("values", ())
        if resumes and model.run_ is not None:
            save(model, folder, resumable=True)


def require_saveable(model: Any, path: PathLike | None) -> None:
    """Raise now what `save` would raise about the settings, or about writing to `path`."""
    for name, value in (model.get_params(deep=False) | {"notes": model.notes}).items():
        try:
            pack(value, [])
        except TypeError as error:
            raise ValueError(
                f"This model cannot be saved because of its {name}: {error}, so give plain data "
                "there or use pickle."
            ) from None
    if path is not None:
        folder = _model_path(path).parent
        with archive.naming(Path(path)):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()


def load(path: PathLike) -> Any:
    """Read a saved model of any class, from its file or from the folder that `fit` wrote.

    Of a folder's model and checkpoint it reads the one that was written last. That model can
    resume if the checkpoint is of the same fit.
    """
    file, checkpoint = _model_path(path), _model_path(path, resumable=True)
    if not file.exists() and checkpoint.exists():
        return _load(checkpoint)[0]
    if file == checkpoint or not checkpoint.exists():
        return _load(file)[0]
    try:
        whole, noted = _load(checkpoint)
    except ValueError as error:
        if not isinstance(error.__cause__, Misfit):
            raise
        warnings.warn(f"{error} {file.name} is read instead.", OpinionlabWarning, stacklevel=2)
        return _load(file)[0]
    # Copying a folder changes its files' times, so each file notes the other as it found it.
    if noted.get("follows") == archive.stamp(file):
        return whole
    shared, manifest = _load(file)
    if shared.run_ is not None or manifest.get("fit") != noted.get("fit"):
        return shared
    are_ours = _by_command_line(whole.notes) and _by_command_line(shared.notes)
    notes = whole.notes | shared.notes if are_ours else shared.notes
    vars(whole).update(shared.get_params(deep=False), notes=notes)
    return whole


def load_as(kind: type, path: PathLike) -> Any:
    """Read a saved model of this class."""
    model = load(path)
    if not isinstance(model, kind):
        raise ValueError(f"{path} holds a {type(model).__name__}, not a {kind.__name__}.")
    return model


def _load(path: Path) -> tuple[Any, Any]:
    """The model and its manifest."""
    if not path.exists():
        raise FileNotFoundError(f"There is no saved model at {path}.")
    try:
        with path.open("rb") as file:
            manifest = archive.read_manifest(file)
            if manifest["format"] > FORMAT:
                raise ValueError(
                    f"{path} has format {manifest['format']}, from a newer opinionlab, and this "
                    f"one reads up to format {FORMAT}; upgrade opinionlab."
                )
            kind = _find_class(manifest["model"])
            return _built(kind, manifest, archive.read_arrays(file)), manifest
    except Misfit as error:
        raise ValueError(
            f"{path} is damaged or is not a saved opinionlab model. {error}"
        ) from error


def _built(kind: type, manifest: dict[str, Any], arrays: list[np.ndarray]) -> Any:
    is_old, signature = manifest["format"] == 1, inspect.signature(kind)
    with archive.as_misfit():
        parameters, notes = (unpack(manifest[name], arrays) for name in ("parameters", "notes"))
        signature.bind(**parameters)
        if is_old:
            state = unpack(manifest["state"], arrays)
        else:
            saved = {name: unpack(value, arrays) for name, value in manifest["values"].items()}
    model = kind(**parameters)
    model.notes = notes
    if is_old:
        saved = format_1.values(model, state)
    layout, sizes, values = _layout(model), dict[str, int](), dict[str, Any]()
    finished, resumable = "result_" in saved, "run_" in saved
    specs = layout.always | (layout.finished if finished else {})
    specs |= layout.training if resumable or not finished else {}
    for name, spec in specs.items():
        if name in saved:
            values[name] = shapes.build(saved[name], layout.schemas, sizes, values)
        shapes.require(values, {name: spec}, sizes)
    for axis, size in layout.derived.items():
        if axis in sizes and sizes[axis] != size(sizes):
            raise Misfit(f"Its arrays do not agree on their {axis} axis.")
    vars(model).update(dict.fromkeys(layout.training) | values, finished_=finished)
    if is_old:
        format_1.finish(model, state)
    return model


def _layout(model: Any) -> Layout:
    return LAYOUTS[entry_of(model).family]


def _digest(values: dict[str, Any], arrays: list[np.ndarray]) -> int:
    digest = zlib.crc32(json.dumps(values).encode())
    for array in arrays:
        digest = zlib.crc32(array.tobytes(), digest)
    return digest


def _without_path(notes: Any) -> Any:
    """The command line notes where the fitted file lies, which is nobody else's business."""
    return {n: v for n, v in notes.items() if n != "file"} if _by_command_line(notes) else notes


def _by_command_line(notes: Any) -> bool:
    return isinstance(notes, dict) and {"sha256", "choices"} <= notes.keys()


def _model_path(path: PathLike, resumable: bool = False) -> Path:
    path = Path(path).expanduser()
    return path / (CHECKPOINT_FILE if resumable else MODEL_FILE) if path.is_dir() else path


def _stored_name(kind: type) -> str:
    """Name our classes without their module, so that files outlive a move."""
    is_ours = kind.__module__.startswith("opinionlab.")
    return kind.__name__ if is_ours else f"{kind.__module__}.{kind.__qualname__}"


def _find_class(name: str) -> type:
    """One of ours, or a subclass that exists already. A file cannot have anything imported."""

    def lineage(kind: Any) -> Iterator[type]:
        yield kind
        for child in reversed(kind.__subclasses__()):
            yield from lineage(child)

    kinds = (kind for model in MODELS.values() for kind in lineage(model.estimator))
    if found := next((kind for kind in kinds if _stored_name(kind) == name), None):
        return found
    raise ValueError(
        f"The saved model's class, {name}, is unknown; import it or upgrade opinionlab."
    )
