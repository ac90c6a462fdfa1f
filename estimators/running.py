"""Long fits that can be interrupted between stretches and keep their work."""

import operator
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

from joblib import Parallel
from sklearn.exceptions import NotFittedError

from opinionlab.corpus.notices import OpinionlabWarning

PathLike = str | os.PathLike
Progress = Callable[[int, int], object]  # Told the steps done and the steps planned.

CHECKPOINT_SECONDS = 5.0  # The least time between two checkpoints.
SAVING_SHARE = 0.03  # Beyond that, they take about this share of the time.


class NoTrainingDataError(ValueError, AttributeError):
    """A shared model lacks them. To `hasattr` and `dir`, it lacks the properties that need them."""


def drive(
    model: Any,
    finish: Callable[[], object],
    checkpoint: PathLike | None,
    progress: Progress | None,
    extend: Callable[[], object] = lambda: None,
) -> None:
    """Take `model.run_` to its end and call `finish`. Save now and then, on Ctrl-C and at the end.

    At the end, `extend` may first make the run longer.

    Ctrl-C waits for the stretch in progress. A second Ctrl-C does not, and loses only that stretch.
    """
    model.finished_, due = False, time.monotonic() + CHECKPOINT_SECONDS
    # Large arrays must reach other processes as they are, and not as read-only maps of a file.
    workers = Parallel(model.n_jobs, prefer="threads", max_nbytes=None)
    with workers as parallel, _deferred_interrupt() as interrupted:
        while True:
            model.run_ = model.run_.advance(parallel)
            if operator.eq(*model.run_.progress):
                extend()
            done, planned = model.run_.progress
            if progress:
                progress(done, planned)
            if done == planned:
                finish()
                model.finished_ = True
            stops, began = model.finished_ or interrupted.is_set(), time.monotonic()
            if checkpoint is not None and (stops or began > due):
                _try_to_save(model, checkpoint)
                due = began + max(CHECKPOINT_SECONDS, (time.monotonic() - began) / SAVING_SHARE)
            if stops:
                break
    if interrupted.is_set():
        raise KeyboardInterrupt


def require_runnable(model: Any, checkpoint: PathLike | None) -> None:
    """Raise now what `drive` would raise about the workers or the checkpoint."""
    if model.n_jobs is not None and (not isinstance(model.n_jobs, Integral) or not model.n_jobs):
        raise ValueError(f"n_jobs must be a number of workers or -1, not {model.n_jobs!r}.")
    if checkpoint is not None:
        model.require_saveable(checkpoint)


def require_started(model: Any) -> None:
    """Refuse a model on which `fit` was never called."""
    if "finished_" not in vars(model):
        raise NotFittedError(f"This {type(model).__name__} is not fitted yet: call fit first.")


def require_fitted(model: Any) -> None:
    """Refuse a model whose fit has not reached its end."""
    require_started(model)
    if not model.finished_:
        raise NotFittedError(
            "This fit was interrupted: finish it with resume(), or with `opinionlab resume`."
        )


def require_run(model: Any) -> Any:
    """The model's run, which a file for others leaves out."""
    require_started(model)
    if model.run_ is None:
        raise NoTrainingDataError(
            "This needs the training data, and the model was saved without them: load a "
            "checkpoint, or a file from save(path, resumable=True)."
        )
    return model.run_


def _try_to_save(model: Any, checkpoint: PathLike) -> None:
    """The fit is worth more than its checkpoint."""
    try:
        model.save(checkpoint, resumable=True)
    except OSError as error:
        message = f"{error} The fit goes on without this checkpoint."
        warnings.warn(message, OpinionlabWarning, stacklevel=5)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    interrupted = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupted
        return

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, note)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
