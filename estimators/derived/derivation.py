"""What follows from a declaration alone."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from joblib import Parallel
from numpy.typing import ArrayLike

from opinionlab.corpus.memory import require_memory
from opinionlab.estimators.derived.fit import Fit, derived_method
from opinionlab.estimators.running import Progress
from opinionlab.estimators.settings import draw_seed, require_whole
from opinionlab.inference.derived import evidence, urns
from opinionlab.inference.derived.blocks import block_of
from opinionlab.inference.derived.conditionals import replay, work_for
from opinionlab.inference.derived.formulas import Formulas
from opinionlab.inference.derived.notation import Latex, Text
from opinionlab.inference.derived.problem import Problem, State, logarithms
from opinionlab.inference.derived.reading import Read, read
from opinionlab.inference.derived.run import Course
from opinionlab.inference.derived.structure import UNSEEN, Floats, Latent
from opinionlab.inference.derived.visits import lay_out

Sites = Mapping[str, ArrayLike]

KEPT_DRAWS, MAX_THIN = 100, 5  # `thin=None` thins as far as both allow.
MAX_CELLS = 2**20  # Of a conditional that is asked for.
BYTES_PER_ENTRY, BYTES_PER_POSITION = 64, 32  # That a chain needs.


def derive(program: Callable[[], Any]) -> Derivation:
    """Read a NumPyro program of Dirichlet or Beta tables and Categorical or Bernoulli latents.

    The program must need no arguments; bind its data with `functools.partial`. Any other program
    is refused with a `ValueError` that gives the reason, and a change that mends it.
    """
    return Derivation(Problem(read(program)), program)


class Derivation:
    """A program's collapsed joint, conditionals and EM updates: to read, to call and to fit by.

    A *state* maps each latent site's name to an integer array, as for the checks. It has the
    site's whole shape: padding is ignored, and observed places must hold their values.
    """

    def __init__(self, problem: Problem, program: Callable[[], Any] | None = None) -> None:
        self.problem, self.program = problem, program

    def __repr__(self) -> str:
        return Formulas(self.problem, Text()).whole()

    def latex(self) -> str:
        """The derivation as LaTeX, for a display formula. A notebook shows it by itself."""
        return Formulas(self.problem, Latex()).whole()

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def log_joint(self, state: Sites) -> float:
        """log p(data, state), with the tables integrated out."""
        return self.problem.log_joint(self.problem.structure.checked(state))

    def conditional(
        self, state: Sites, i: int | tuple[int, ...], sites: str | Sequence[str] | None = None
    ) -> Floats:
        """The law of the latents at position `i` given the rest, an axis a site in program order.

        `sites` names those that are drawn together; by default all, if they share their plates.
        One that is observed at `i` is certain of its value, and one that is masked there of 0.
        """
        structure = self.problem.structure
        known = [latent.name for latent in structure.latents]
        wanted = [sites] if isinstance(sites, str) else list(known if sites is None else sites)
        latents = [latent for latent in structure.latents if latent.name in wanted]
        shape = tuple(latent.n_values for latent in latents)
        if (
            set(wanted) - set(known)
            or len({(z.shape, z.plates) for z in latents}) != 1
            or prod(shape) > MAX_CELLS
        ):
            raise ValueError(
                f"sites must name some of the latents {', '.join(known[:20])} that share their "
                f"plates and have at most {MAX_CELLS:,} joint values."
            )
        place = np.atleast_1d(i)
        sizes = latents[0].shape if len(place) > 1 else (prod(latents[0].shape),)
        if (
            place.dtype.kind not in "iu"
            or len(place) != len(sizes)
            or not ((place >= 0) & (place < sizes)).all()
        ):
            raise ValueError(
                f"i must be a position within the shape {latents[0].shape}, not {i!r}."
            )
        unit = int(np.ravel_multi_index(tuple(place), sizes))
        return self._law(structure.checked(state), latents, unit)

    def _law(self, state: State, latents: list[Latent], place: int) -> Floats:
        structure, law = self.problem.structure, np.zeros([latent.n_values for latent in latents])
        free = [latent for latent in latents if latent.exists.flat[place]]
        if not free and all(latent.observed.flat[place] == UNSEEN for latent in latents):
            raise ValueError("i is a masked position, at which there is no latent.")
        found = np.ones((1, prod(latent.n_values for latent in free)))
        if free:
            positions = np.array([[latent.position_of[place] for latent in free]])
            visits = lay_out(block_of(structure, free, positions))
            held, work = urns.filled(structure, state, self.problem.empty)[0], work_for(visits)
            replay(visits, held, work, state.copy(), state, 0, found)
        if np.isnan(found).any():
            raise ValueError("The rest of this state is impossible, whatever stands at i.")
        cells: tuple = tuple(
            slice(None) if z in free else max(z.observed.flat[place], 0) for z in latents
        )
        law[cells] = found.reshape(law[cells].shape)
        return law

    def log_likelihood(self, params: Sites) -> float:
        """log p(data | params), with the latents summed out."""
        logs = logarithms(self._tables(params))
        return self.problem.summed.expect(logs, with_counts=False)[0]

    def em_step(self, params: Sites, prior: bool = False) -> dict[str, Floats]:
        """The next parameters: for maximum likelihood, or with the concentrations added."""
        structure = self.problem.structure
        old = self._tables(params)
        total, counts = self.problem.summed.expect(logarithms(old))
        if total == -np.inf:
            raise ValueError("The data are impossible under these parameters.")
        new = structure.normalised(counts + prior * structure.prior)
        return structure.split_tables(np.where(np.isnan(new), old, new))

    def _tables(self, params: Sites) -> Floats:
        structure = self.problem.structure
        tables = structure.join_tables(params)
        for table in structure.tables:
            if tables[entries := table.entries()][structure.is_ruled_out[entries]].any():
                raise ValueError(f"{table.name!r} must be 0 wherever its concentration is 0.")
        return tables

    def fit(
        self,
        method: Any = "gibbs",
        *,
        n_chains: int = 4,
        n_sweeps: int = 500,
        n_warmup: int | None = None,
        thin: int | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
        progress: Progress | None = None,
    ) -> Fit:
        """Run chains, or an optimiser from several starts.

        Args:
            method: "gibbs", "blocked", "cvb0", "em", "nuts" or "svi"; or your own, as a function
                ``sweep(state, rng)`` or an object with `init`, `step` and `draw`.
            n_chains: independent chains, or starts.
            n_sweeps: all sweeps of a chain, warm-up included.
            n_warmup: the sweeps to discard; by default half.
            thin: sweeps between draws; by default up to 5, as long as 100 are kept.
            n_jobs: threads for the chains. It changes no result.
            random_state: the seed.
            progress: called with the sweeps done and the sweeps planned.
        """
        n_sweeps = require_whole(n_sweeps, "n_sweeps")
        n_chains = require_whole(n_chains, "n_chains")
        n_warmup = require_whole(n_sweeps // 2 if n_warmup is None else n_warmup, "n_warmup", 0)
        if n_warmup >= n_sweeps:
            raise ValueError("n_warmup must be below n_sweeps, or no draw is kept.")
        usual = min(max((n_sweeps - n_warmup) // KEPT_DRAWS, 1), MAX_THIN)
        thin = require_whole(usual if thin is None else thin, "thin")
        structure = self.problem.structure
        chosen = derived_method(method, Read(structure, self.program), n_warmup)
        a_chain = BYTES_PER_ENTRY * len(structure.prior) + BYTES_PER_POSITION * len(
            structure.n_values
        )
        a_chain += 2 * chosen.state_bytes(self.problem) if chosen.state_bytes else 0
        require_memory(n_chains * a_chain, "lower n_chains, or choose another method")
        course = Course(self.problem, chosen, n_sweeps, n_warmup, thin)
        return Fit(course, n_chains, draw_seed(random_state), n_jobs, progress)

    def evidence(
        self,
        n_steps: int = 1000,
        n_runs: int = 8,
        *,
        truth: Sites | None = None,
        n_jobs: int | None = -1,
        random_state: Any = 0,
    ) -> evidence.Evidence:
        """log p(data), with bounds, from `n_runs` runs of `n_steps` sweeps in each direction.

        `truth` is the state from which the data were simulated, if this program simulated them.
        With it the upper bound holds whatever the runs have missed.
        """
        effort = require_whole(n_steps, "n_steps"), require_whole(n_runs, "n_runs", 4)
        state = None if truth is None else self.problem.structure.checked(truth)
        if state is not None and self.problem.log_joint(state) == -np.inf:
            raise ValueError("The data are impossible in the state `truth`.")
        parallel = Parallel(n_jobs, prefer="threads", max_nbytes=None)
        return evidence.estimate(self.problem, *effort, draw_seed(random_state), state, parallel)
