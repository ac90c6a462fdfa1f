"""The likelihood with the discrete latents summed out, and the EM step that follows from it.

Given the Dirichlet sites, the latents fall into independent groups: a token's, or a document's.
The groups are found by following each latent through the program's operations to the terms of the
log density, so a program needs no annotation. All groups are then enumerated side by side. The
expected counts are θ ∂(log likelihood)/∂θ, and normalising them is the M-step.
"""

from collections.abc import Iterator, Mapping
from math import prod

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp

from opinionlab.validation.oracles.declaration import (
    IMPOSSIBLE,
    Declaration,
    Density,
    Floats,
    Ints,
    Params,
    Program,
    UnsupportedProgram,
    refuse,
    require_integrable,
)
from opinionlab.validation.oracles.reach import Marked, reach

BATCH_SIZE = 64
SMALL = 1024  # Up to this many states are enumerated as one group.
MAX_POSITIONS = 4096
MAX_TERMS = 2**24  # Enumerated states × terms of the log density.
TINY = 1e-200  # Stands in for a probability of zero, where θ ∂/∂θ is 0 × ∞.


class Likelihood:
    """p(data | parameters), where the parameters are the program's Dirichlet sites."""

    def __init__(self, program: Program) -> None:
        self.declaration = declaration = Declaration(program)
        if declaration.states.size > MAX_POSITIONS:
            raise UnsupportedProgram(
                f"The program has {declaration.states.size:,} discrete latents and at most "
                f"{MAX_POSITIONS:,} can be summed out: use fewer tokens."
            )
        self._batch_size = min(BATCH_SIZE, declaration.batch_size)
        over_states = jax.vmap(declaration.evaluate, (None, 0))

        def forward_and_back(params: jax.Array, states: jax.Array, weights: jax.Array) -> tuple:
            def forward(at: jax.Array) -> tuple[jax.Array, Density]:
                density = over_states(at, states)
                return density.terms, density

            _, back, density = jax.vjp(forward, params, has_aux=True)
            return density, params * back(weights)[0]

        self._compiled = jax.jit(forward_and_back)
        self._enumerate_groups()
        self._priors = self._vet()

    def log_likelihood(self, params: Mapping[str, ArrayLike]) -> float:
        """log p(data | params)."""
        return float(logsumexp(self._by_group(self._flatten(params)), axis=0).sum())

    def expected_counts(self, params: Mapping[str, ArrayLike]) -> Params:
        """The E-step: how often each entry of each table is used, on posterior average."""
        flat = self._flatten(params)
        log_joints = self._by_group(flat)
        totals = logsumexp(log_joints, axis=0)
        if not np.isfinite(totals).all():
            raise UnsupportedProgram("The program gives its data probability zero.")
        weights = np.exp(log_joints - totals)[:, self._term_groups]
        counts = np.sum([counts for _, counts in self._run(flat, self._states, weights)], axis=0)
        require_integrable(self.declaration, counts, totals)
        return self.declaration.tables.split(counts)

    def pseudo_counts(self, prior: bool) -> Floats:
        """What the M-step adds to the flat counts: the concentrations, or nothing."""
        if not prior:
            return np.zeros(self.declaration.tables.size)
        if not self.declaration.has_fixed_priors:
            raise UnsupportedProgram("With prior=True no concentration may depend on a latent.")
        return self._priors

    def em_step(self, params: Mapping[str, ArrayLike], prior: bool = False) -> Params:
        """The next parameters. A row that neither data nor prior speak of is NaN."""
        tables = self.declaration.tables
        counts = tables.join(self.expected_counts(params)) + self.pseudo_counts(prior)
        return tables.split(self.declaration.normalise(counts))

    def objective(self, params: Mapping[str, ArrayLike], prior: bool = False) -> float:
        """What EM raises: the log likelihood, plus Σ α log θ with the prior."""
        log_prior = self.pseudo_counts(prior) @ np.log(self._flatten(params))
        return self.log_likelihood(params) + float(log_prior)

    def _flatten(self, params: Mapping[str, ArrayLike]) -> Floats:
        flat = self.declaration.tables.join(params).astype(np.float64)
        if (
            flat.ndim > 1
            or (flat < 0).any()
            or not np.allclose(self.declaration.row_totals(flat), 1)
        ):
            raise ValueError("Each row of the parameters must be a probability distribution.")
        return np.maximum(flat, TINY)

    def _run(
        self, params: Floats, states: Ints, weights: Floats | None
    ) -> Iterator[tuple[Density, Floats]]:
        """The densities and weighted counts by batch, padded so as to compile once."""
        for start in range(0, len(states), self._batch_size):
            n_real = min(self._batch_size, len(states) - start)
            rows = start + np.arange(self._batch_size) % n_real
            padded = np.zeros((self._batch_size, self.declaration.n_terms))
            if weights is not None:
                padded[:n_real] = weights[rows[:n_real]]
            with jax.enable_x64():
                density, counts = jax.device_get(self._compiled(params, states[rows], padded))
            yield density._replace(terms=density.terms[:n_real]), counts

    def _terms(self, params: Floats, states: Ints) -> Floats:
        terms = np.concatenate([density.terms for density, _ in self._run(params, states, None)])
        return np.where(terms < IMPOSSIBLE, -np.inf, terms)

    def _by_group(self, params: Floats) -> Floats:
        """[row, group] the log joint of each group in each row of the enumeration."""
        log_joints = np.where(np.arange(len(self._states))[:, None] < self._sizes, 0.0, -np.inf)
        np.add.at(log_joints.T, self._term_groups, self._terms(params, self._states).T)
        return log_joints

    def _enumerate_groups(self) -> None:
        """Lay out states whose row r gives each group its r-th joint value."""
        n_values = self.declaration.n_values
        groups = np.zeros(len(n_values) + self.declaration.n_terms, dtype=int)
        if self.declaration.n_states > SMALL:
            groups = self._find_groups()
        self._position_groups, self._term_groups = np.split(groups, [len(n_values)])
        sizes = [prod(n_values[self._position_groups == g].tolist()) for g in np.unique(groups)]
        if max(sizes) * self.declaration.n_terms > MAX_TERMS:
            raise UnsupportedProgram(
                "Too many discrete latents depend on each other to be summed out: use shorter "
                "documents or fewer classes."
            )
        self._sizes, self._strides = np.array(sizes), np.empty_like(n_values)
        for group, size in enumerate(sizes):
            members = self._position_groups == group
            self._strides[members] = size // np.cumprod(n_values[members])
        self._states = np.arange(max(sizes))[:, None] // self._strides % n_values

    def _find_groups(self) -> Ints:
        """Connected components of positions and terms, where a position can move a term."""
        declaration = self.declaration
        params, state = declaration.probes[0], np.zeros(declaration.states.size, int)
        with jax.enable_x64():
            jaxpr = jax.make_jaxpr(lambda *at: declaration.evaluate(*at).terms)(params, state)

            def reached(position: jax.Array) -> jax.Array:
                mark = jax.nn.one_hot(position, len(state))
                (terms,) = reach(jaxpr, [Marked(params), Marked(state, mark)])
                return terms.mark > 0

            found = jax.lax.map(reached, jnp.arange(len(state)), batch_size=self._batch_size)
        links = sparse.csr_array(np.asarray(found))
        graph = sparse.block_array([[None, links], [links.T, None]])
        return connected_components(graph, directed=False)[1]

    def _vet(self) -> Floats:
        """Refuse what is unsupported in any enumerated state. Return the flat priors in one."""
        states = self._states
        at_ones, at_random = (self._run(probe, states, None) for probe in self.declaration.probes)
        for (density, counts), (random, _) in zip(at_ones, at_random, strict=True):
            refuse(density.flaws | random.improper)
            require_integrable(self.declaration, counts, density.terms)
        return density.concentrations[0]
