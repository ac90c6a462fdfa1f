"""What running code can still see: where each of its frames stands, and its variables in use."""

import dis
from collections.abc import Hashable
from functools import lru_cache
from itertools import pairwise
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np

Place = tuple[tuple[CodeType, int], ...]

MAX_DEPTH = 6  # Of containers in containers.
_JUMPS = frozenset(dis.hasjrel + dis.hasjabs)
_NAMING = frozenset(dis.haslocal + dis.hasfree)
_ENDS = (
    "RETURN_VALUE",
    "RAISE_VARARGS",
    "RERAISE",
    "JUMP_FORWARD",
    "JUMP_BACKWARD",
)
_PLAIN = frozenset({int, float, bool, str, bytes, range, type(None)})


class Opaque(Exception):
    """A variable holds something whose value cannot be read."""


def frames(innermost: FrameType | None, outside: CodeType) -> list[FrameType]:
    """The frames from this one up to, but without, one that runs `outside`."""
    found = []
    while innermost is not None and innermost.f_code is not outside:
        found.append(innermost)
        innermost = innermost.f_back
    return found


def place(stack: list[FrameType]) -> Place:
    """The instruction at which each frame stands."""
    return tuple((frame.f_code, frame.f_lasti) for frame in stack)


def variables(stack: list[FrameType], n_wary: int) -> Hashable:
    """The values that the frames may yet read. Not those from outside a function, or unnamed.

    The innermost `n_wary` frames add those that their present statement has read, and may hold.
    """
    values = []
    for depth, frame in enumerate(stack):
        known, names = frame.f_locals, _in_use(frame.f_code, frame.f_lasti, depth < n_wary)
        values += [_frozen(known.get(name), 0) for name in names]
    return tuple(values)


def _frozen(value: Any, depth: int) -> Hashable:
    if type(value) in _PLAIN or isinstance(value, np.generic):
        return value
    if isinstance(value, np.random.Generator | ModuleType) or callable(value):
        return getattr(value, "__code__", None)
    if depth > MAX_DEPTH:
        raise Opaque
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype != object:
            return array.shape, array.dtype.char, hash(array.tobytes())
        value = array.tolist()
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return tuple([_frozen(each, depth + 1) for each in value])
    if hasattr(value, "__dict__"):
        return id(type(value)), _frozen(list(vars(value).values()), depth)
    raise Opaque


@lru_cache(4096)
def _in_use(code: CodeType, offset: int, is_wary: bool) -> list[str]:
    """The variables that some way on from here reads before it sets them, and the loops' own."""
    steps = list(dis.get_instructions(code))
    numbers = {step.offset: number for number, step in enumerate(steps)}
    here = max(number for at, number in numbers.items() if at <= offset)
    used = set[str]()
    for step in steps[here::-1] if is_wary else []:
        used |= set(_names(step)) if "LOAD" in step.opname else set()
        if step.opname.startswith(("STORE", "POP_TOP")):
            break
    for loop, after in pairwise(steps):
        if loop.opname == "FOR_ITER" and loop.offset < offset < loop.argval:
            used |= set(_names(after)[:1])  # It tells how far the loop's unnamed iterator has come.
    for name in {*code.co_varnames, *code.co_cellvars}:
        waiting, seen = [here], set()
        while waiting and name not in used:
            if (number := waiting.pop()) in seen or number == len(steps):
                continue
            seen.add(number)
            if name in _names(step := steps[number]):
                if not step.opname.startswith("STORE") or "LOAD" in step.opname:
                    used.add(name)
                continue
            waiting += [numbers[step.argval]] if step.opcode in _JUMPS else []
            waiting += [] if step.opname.startswith(_ENDS) else [number + 1]
    return sorted(used)


def _names(step: dis.Instruction) -> tuple[str, ...]:
    if step.opcode not in _NAMING:
        return ()
    return step.argval if isinstance(step.argval, tuple) else (step.argval,)
