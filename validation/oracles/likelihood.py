"""The likelihood with the discrete latents summed out, and the EM step that follows from it.

Given the Dirichlet sites, the latents fall into independent groups: a token's, or a document's.
The groups are found by changing one latent at a time and seeing which terms of the log density
move, so a program needs no annotation. All groups are then enumerated side by side. The expected
counts are θ ∂(log likelihood)/∂θ, and normalising them is the M-step.
"""

from collections.abc import Iterator, Mapping
from math import prod

import jax
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp

from opinionlab.validation.oracles.declaration import (
    IMPOSSIBLE,
    Declaration,
    Floats,
    Ints,
    Params,
    Program,
    UnsupportedProgram,
    require_conjugate,
)

BATCH_SIZE = 64
SMALL = 1024  # Up to this many states are enumerated as one group.
MAX_POSITIONS = 4096
MAX_TERMS = 2**24  # Enumerated states × terms of the log density.
TINY = 1e-200  # Stands in for a probability of zero, where θ ∂/∂θ is 0 × ∞.


class Likelihood:
    """p(data | parameters), where the parameters are the program's Dirichlet sites.

    Attributes:
        concentrations: the flat priors, or None if they depend on a latent.
    """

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
            terms, back, priors = jax.vjp(lambda at: over_states(at, states), params, has_aux=True)
            return terms, priors, params * back(weights)[0]

        self._compiled = jax.jit(forward_and_back)
        rng = np.random.default_rng(0)
        probes = np.stack([declaration.random_params(rng) for _ in range(2)])
        states = rng.integers(declaration.n_values, size=(BATCH_SIZE, declaration.states.size))
        self._enumerate_groups(probes[0], states)
        self.concentrations = self._require_conjugate(probes, rng)
        self._require_independent_groups(probes[0], states)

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
        return self.declaration.tables.split(self._counts(flat, self._states, weights))

    def pseudo_counts(self, prior: bool) -> Floats:
        """What the M-step adds to the flat counts: the concentrations, or nothing."""
        if not prior:
            return np.zeros(self.declaration.tables.size)
        if self.concentrations is None:
            raise UnsupportedProgram("With prior=True no concentration may depend on a latent.")
        return self.concentrations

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

    def _run(self, params: Floats, states: Ints, weights: Floats | None) -> Iterator[list[Floats]]:
        """Terms, concentrations and weighted counts by batch, padded so as to compile once."""
        for start in range(0, len(states), self._batch_size):
            n_real = min(self._batch_size, len(states) - start)
            rows = start + np.arange(self._batch_size) % n_real
            padded = np.zeros((self._batch_size, self.declaration.n_terms))
            if weights is not None:
                padded[:n_real] = weights[rows[:n_real]]
            with jax.enable_x64():
                terms, priors, counts = map(
                    np.asarray, self._compiled(params, states[rows], padded)
                )
            yield [np.where(terms < IMPOSSIBLE, -np.inf, terms)[:n_real], priors[:n_real], counts]

    def _terms(self, params: Floats, states: Ints) -> Floats:
        return np.concatenate([terms for terms, _, _ in self._run(params, states, None)])

    def _counts(self, params: Floats, states: Ints, weights: Floats) -> Floats:
        return np.sum([counts for _, _, counts in self._run(params, states, weights)], axis=0)

    def _by_group(self, params: Floats) -> Floats:
        """[row, group] the log joint of each group in each row of the enumeration."""
        log_joints = np.where(np.arange(len(self._states))[:, None] < self._sizes, 0.0, -np.inf)
        np.add.at(log_joints.T, self._term_groups, self._terms(params, self._states).T)
        return log_joints

    def _enumerate_groups(self, params: Floats, states: Ints) -> None:
        """Lay out states whose row r gives each group its r-th joint value."""
        n_values = self.declaration.n_values
        groups = np.zeros(len(n_values) + self.declaration.n_terms, dtype=int)
        if self.declaration.n_states > SMALL:
            groups = self._find_groups(params, states)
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

    def _find_groups(self, params: Floats, states: Ints) -> Ints:
        """Connected components of positions and terms, where a position moves a term."""
        n_values, n_terms = self.declaration.n_values, self.declaration.n_terms
        links = sparse.csr_array((len(n_values), n_terms), dtype=bool)
        constant_states = np.minimum(np.arange(min(n_values.max(), 3))[:, None], n_values - 1)
        for base in np.concatenate([states[:5], constant_states]):
            changed = np.tile(base, (len(n_values), 1))
            np.fill_diagonal(changed, (base + 1) % n_values)
            links += sparse.csr_array(
                self._terms(params, changed) != self._terms(params, base[None])
            )
        graph = sparse.block_array([[None, links], [links.T, None]])
        return connected_components(graph, directed=False)[1]

    def _require_independent_groups(self, params: Floats, states: Ints) -> None:
        """At random states, each term must equal its value in its own group's enumeration."""
        rows = np.zeros((len(states), len(self._sizes)), dtype=int)
        np.add.at(rows.T, self._position_groups, (states * self._strides).T)
        enumerated = np.take_along_axis(
            self._terms(params, self._states), rows[:, self._term_groups], axis=0
        )
        if not np.allclose(enumerated, self._terms(params, states), 0, self.declaration.tolerance):
            raise UnsupportedProgram(
                "The discrete latents do not fall into independent groups that can be summed "
                f"out: use a corpus with at most {SMALL:,} states."
            )

    def _require_conjugate(self, probes: Floats, rng: np.random.Generator) -> Floats | None:
        """Test a random mixture of all terms in all enumerated states; return the priors."""
        terms = np.array([self._terms(probe, self._states) for probe in probes])
        weights = np.where(np.isneginf(terms[0]), 0, rng.uniform(0.5, 1, terms[0].shape))
        weights /= len(weights)
        counts = np.array([self._counts(probe, self._states, weights) for probe in probes])
        totals = (np.where(np.isneginf(terms), 0, terms) * weights).sum(axis=(1, 2))
        priors = np.array([next(self._run(probe, self._states, None))[1] for probe in probes])
        remainders = totals - (counts * np.log(probes)).sum(axis=1)
        require_conjugate(self.declaration, counts, remainders, priors)
        batches = self._run(probes[0], self._states, None)
        return (
            priors[0, 0] if all((prior == priors[0, 0]).all() for _, prior, _ in batches) else None
        )
