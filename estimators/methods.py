"""The inference methods by name, and their states as arrays that can be saved."""

from types import ModuleType, SimpleNamespace
from typing import Any

from opinionlab.estimators import declared
from opinionlab.inference.ljst import blocked, cvb0, map_em
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.inference.ljst.topics_first import TopicsFirst

LJST_METHODS = ("gibbs", "blocked", "cvb0", "map-em", *declared.NAMES)
TLCM_METHODS = ("accelerated-em", "em", "gibbs", *declared.NAMES)


def ljst_method(choice: Any, n_warmup: int, init: str) -> Any:
    """The method of this name, or the user's own object with `init`, `step` and `draw`."""
    if choice in declared.NAMES:
        return declared.DeclaredLjst(choice, n_warmup * (choice == "nuts"))
    gibbs = TopicsFirst(n_warmup // 2) if init == "topics" else CollapsedGibbs()
    ours = {"gibbs": gibbs, "blocked": blocked, "cvb0": cvb0, "map-em": map_em}
    return _checked(ours.get(choice) if isinstance(choice, str) else choice, "draw", LJST_METHODS)


def tlcm_method(choice: Any, n_warmup: int) -> Any:
    """The method of this name, or the user's own object with `init`, `step` and `params`."""
    from opinionlab.inference.tlcm import accelerated_em, em, gibbs

    if choice in declared.NAMES:
        return declared.DeclaredTlcm(choice, n_warmup * (choice == "nuts"))
    ours = {"accelerated-em": accelerated_em, "em": em, "gibbs": gibbs}
    return _checked(ours.get(choice) if isinstance(choice, str) else choice, "params", TLCM_METHODS)


def export_state(method: Any, state: Any) -> Any:
    """What a saved file keeps of a chain's state."""
    return method.export(state) if hasattr(method, "export") and state is not None else state


def restore_state(method: Any, problem: Any, kept: Any) -> Any:
    """Undo `export_state`."""
    return method.restore(problem, kept) if hasattr(method, "restore") and kept else kept


def _checked(method: Any, reader: str, names: tuple[str, ...]) -> Any:
    if not all(callable(getattr(method, name, None)) for name in ("init", "step", reader)):
        raise ValueError(
            f"method must be one of {', '.join(names)}, or an object with init, step and {reader}."
        )
    if isinstance(method, ModuleType):  # A module cannot be pickled, but its functions can.
        wanted = ("init", "step", reader, "export", "restore", "objective", "state_bytes")
        flags = ("samples", "learns_priors")
        return SimpleNamespace(**{k: v for k, v in vars(method).items() if k in wanted + flags})
    return method
