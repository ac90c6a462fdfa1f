"""NUTS and SVI as methods of the estimators: a declaration, bound to a problem, given to a driver.

JAX and torch are imported only when a chain starts.
"""

from dataclasses import dataclass, field
from functools import lru_cache, partial
from threading import Lock
from typing import Any
from weakref import WeakKeyDictionary

import joblib
import numpy as np
from numpy.typing import NDArray

from opinionlab.corpus.memory import require_memory
from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.problem import Ints
from opinionlab.inference.ljst.problem import Problem as LjstProblem
from opinionlab.inference.tlcm.problem import Params
from opinionlab.inference.tlcm.problem import Problem as TlcmProblem
lazy from opinionlab.estimators.programs import program_of, pyro_twin
lazy from opinionlab.inference.nuts import Nuts
lazy from opinionlab.inference.svi import Svi
lazy from opinionlab.inference.svi_pyro import PyroSvi

State = dict[str, NDArray]  # A driver's arrays, under their positions.

# Rounded up from the peaks on real reviews. Only Pyro enumerates every token at once.
_BYTES_PER_ENUMERATED_TERM = 64
_BYTES_PER_PARAMETER = 400


@dataclass(frozen=True)
class _Declared:
    """What the two families' methods share."""

    name: str
    n_warmup: int  # NUTS is compiled for its warm-up; SVI has none.

    learns_priors = False

    @property
    def samples(self) -> bool:
        """Whether the steps are a Markov chain on the posterior."""
        return self.name == "nuts"

    def compile(self, problem: Any) -> Any:
        """The driver for this problem, made once for all chains and threads."""
        with _COMPILING:
            drivers = _drivers.setdefault(problem, {})
            if self not in drivers:
                self._check(problem)
                program = program_of(problem)
                drivers[self] = _driver(_Request(self, joblib.hash(program), program))
            return drivers[self]

    def step(self, problem: Any, state: State, rng: np.random.Generator) -> State:
        """One NUTS transition, or one update of the guide."""
        return _packed(self.compile(problem).step(_unpacked(state)))

    def diverged(self, problem: Any, state: State) -> bool:
        """Whether the last transition diverged."""
        return self.samples and self.compile(problem).diverged(_unpacked(state))

    def _sites(self, problem: Any, state: State) -> dict[str, NDArray]:
        return self.compile(problem).params(_unpacked(state))

    def _require_memory(self, n_terms: int, n_parameters: int) -> None:
        needed = n_parameters * _BYTES_PER_PARAMETER
        needed += n_terms * _BYTES_PER_ENUMERATED_TERM * (self.name == "pyro-svi")
        require_memory(needed, f"choose a hand-written method in place of {self.name!r}")

    def _check(self, problem: Any) -> None:
        raise NotImplementedError


class DeclaredLjst(_Declared):
    """NUTS or SVI on the declaration of a sentiment-topic model."""

    def init(self, problem: LjstProblem, rng: np.random.Generator) -> State:
        """Start near the middle of every simplex."""
        return _packed(self.compile(problem).init(rng))

    def draw(self, problem: LjstProblem, state: State, rng: np.random.Generator) -> Ints:
        """[unit] cells, given a draw of the parameters."""
        params = uncollapsed.Params(**self._sites(problem, state))
        return uncollapsed.draw_cells(problem, params, rng)

    def _check(self, problem: LjstProblem) -> None:
        if self.name == "pyro-svi" and problem.structure != "ljst":
            raise ValueError(f"{problem.structure.upper()} has no declaration in Pyro; use 'svi'.")
        n_cells = problem.n_cells
        self._require_memory(
            problem.words.size * n_cells, (problem.n_docs + problem.n_words) * n_cells
        )


class DeclaredTlcm(_Declared):
    """NUTS or SVI on TLCM's declaration."""

    def init(self, problem: TlcmProblem, start: Params, rng: np.random.Generator) -> State:
        """Start near the given parameters."""
        problem.check_shapes(start)
        return _packed(self.compile(problem).init(rng, start._asdict()))

    def params(self, problem: TlcmProblem, state: State) -> Params:
        """A draw of the parameters."""
        return Params(**self._sites(problem, state))

    def _check(self, problem: TlcmProblem) -> None:
        if min(problem.user_prior.min(), problem.item_prior.min(), problem.word_prior.min()) <= 0:
            raise ValueError(f"The method {self.name!r} needs every prior to be above 0.")
        reviews, (n_user_classes, n_item_classes, n_words) = problem.reviews, problem.shape
        self._require_memory(
            len(reviews.words) * n_user_classes * n_item_classes,
            n_user_classes * (reviews.n_users + n_item_classes * n_words)
            + n_item_classes * reviews.n_items,
        )


_COMPILING = Lock()
_drivers: WeakKeyDictionary[Any, dict[_Declared, Any]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _Request:
    """Equal for equal data, since a worker gets a new copy of the problem with each task."""

    method: _Declared
    digest: str
    program: partial = field(compare=False)


@lru_cache(maxsize=1)
def _driver(request: _Request) -> Any:
    method, program = request.method, request.program
    if method.name == "nuts":
        return Nuts(program, method.n_warmup)
    if method.name == "svi":
        return Svi(program)

    return PyroSvi(pyro_twin(program))


def _packed(arrays: list[NDArray]) -> State:
    return {str(position): array for position, array in enumerate(arrays)}


def _unpacked(state: State) -> list[NDArray]:
    return [state[str(position)] for position in range(len(state))]
