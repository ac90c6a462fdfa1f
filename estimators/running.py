"""Long fits that can be interrupted between steps and keep their work."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

CHECKPOINT_SECONDS = 5.0  # The least time between two checkpoints.
SAVING_SHARE = 0.03  # Beyond that, they take about this share of the time.


def run_to_end(advance: Callable[[], bool], save: Callable[[], object] | None = None) -> None:
    """Call `advance` until it returns True, and `save` now and then, on Ctrl-C and at the end.

    Ctrl-C waits for the call in progress, so what is saved is never half a step. A second Ctrl-C
    does not wait, and leaves the last checkpoint as it was.
    """
    due, finished = time.monotonic() + CHECKPOINT_SECONDS, False
    with _deferred_interrupt() as interrupted:
        while not finished and not interrupted.is_set():
            finished = advance()
            if save and not finished and (began := time.monotonic()) > due:
                save()
                due = began + max(CHECKPOINT_SECONDS, (time.monotonic() - began) / SAVING_SHARE)
        if save:
            save()
    if interrupted.is_set():
        raise KeyboardInterrupt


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
