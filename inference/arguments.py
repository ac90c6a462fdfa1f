"""What every reader of a user's program asks of it before running it."""

import inspect
from collections.abc import Callable
from typing import Any


def require_no_arguments(program: Callable[[], Any]) -> None:
    """Refuse a program that cannot be called as it is."""
    try:
        inspect.signature(program).bind()
    except TypeError:
        raise ValueError(
            "The program must need no arguments: bind its data with functools.partial."
        ) from None
