"""The likelihood with the discrete latents summed out, and the EM step that follows from it.

Given the parameters, the latents fall into independent groups: a token's, or a document's. The
groups are found by following each latent through the program's operations to the terms of the log
density, so a program needs no annotation. All groups are then enumerated side by side. The
expected counts are θ ∂(log likelihood)/∂θ, and the M-step maximises what they and the expected
squares make up.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from math import prod
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import logsumexp, xlogy

from opinionlab.validation.oracles.declaration import IMPOSSIBLE, Declaration, Density
from opinionlab.validation.oracles.flaws import NO_STATE, refuse, require_integrable
from opinionlab.validation.oracles.layout import Floats, Ints
from opinionlab.validation.oracles.parameters import Params
from opinionlab.validation.oracles.sites import Program, UnsupportedProgram
from opinionlab.validation.oracles.squares import Centre, Squares

Prior = bool | Literal["map"]

BATCH_SIZE = 64
SMALL = 1024  # Up to this many states are enumerated as one group.
MAX_POSITIONS = 4096
MAX_TERMS = 2**24  # Enumerated states × terms of the log density.
TINY = 1e-200  # Stands in for a probability of zero, where θ ∂/∂θ is 0 × ∞.


class Likelihood:
    """p(data | parameters), where the parameters are the program's continuous sites.

    Attributes:
        copies: [group] the weight that the group's latents share; NaN if they have several.
    """

    def __init__(self, program: Program) -> None:
        self.declaration = declaration = Declaration(program)
        if declaration.states.size > MAX_POSITIONS:
            raise UnsupportedProgram(
                f"The program has {declaration.states.size:,} discrete latents and at most "
                f"{MAX_POSITIONS:,} can be summed out: use fewer tokens."
            )
        self._batch_size = min(BATCH_SIZE, declaration.batch_size)

        def forward_and_back(params: jax.Array, states: jax.Array, weights: jax.Array) -> tuple:
            def forward(at: jax.Array) -> tuple[jax.Array, Density]:
                density = jax.vmap(declaration.evaluate, (None, 0))(at, states)
                return density.logs, density

            _, back, density = jax.vjp(forward, params, has_aux=True)
            return density, jnp.where(params > 0, params * back(weights)[0], 0)

        self._compiled = jax.jit(forward_and_back)
        self._enumerate_groups()
        self._squares, self._concentrations, self._prior_rates = self._vet()

    def random_start(self, rng: np.random.Generator, sharpness: float, spread: float) -> Params:
        """Parameters with random tables, and rates and means around the data's `Centre`."""
        layout = self.declaration.params
        flat = layout.random(rng, sharpness)
        flat[layout.rates], flat[layout.means] = self._centre.around(spread, rng)
        return layout.split(flat)

    @cached_property
    def _centre(self) -> Centre:
        layout, plain = self.declaration.params, self.declaration.params.probes(True)[0]
        logs = np.concatenate([density.logs for density, _ in self._run(plain, None)])
        is_real = np.arange(len(logs))[:, None] < self._sizes[self._term_groups]
        weights = (is_real & (logs > IMPOSSIBLE)) / self._sizes[self._term_groups]
        counts = np.sum([counts for _, counts in self._run(plain, weights)], axis=0)
        return self._squares.pooled(weights[:, self.declaration.squared]).centre(
            counts[layout.rates]
        )

    def log_likelihood(self, params: Mapping[str, ArrayLike]) -> float:
        """log p(data | params)."""
        return float(logsumexp(self._by_group(self._flatten(params)), axis=0).sum())

    def expected_counts(self, params: Mapping[str, ArrayLike]) -> Params:
        """The E-step: how often each entry that is held is used, on posterior average."""
        return self.declaration.params.held.split(self._expect(params, False, False)[0])

    def pseudo_counts(self, prior: Prior) -> Floats:
        """[entry] what the M-step adds to the counts."""
        params = self.declaration.params
        if not prior:
            return np.zeros(params.size)
        if not params.has_fixed_priors:
            raise UnsupportedProgram(
                "A prior depends on a latent: check maximum likelihood, with prior=False."
            )
        return self._concentrations - (prior == "map") * params.powers * params.is_alive

    def em_step(
        self, params: Mapping[str, ArrayLike], prior: Prior = False, copies: bool = False
    ) -> Params:
        """The next parameters; NaN where nothing speaks of them, or where no mode exists.

        With `copies`, a latent of weight n stands for n latents, and not for one that n share.
        """
        layout, (counts, squares) = self.declaration.params, self._expect(params, prior, copies)
        counts, least = counts + self.pseudo_counts(prior), squares.minimum()
        best = layout.normalise(np.where(counts < 0, np.nan, counts))
        with np.errstate(invalid="ignore", divide="ignore"):
            best[layout.rates] /= least.exposures + bool(prior) * self._prior_rates
        best[layout.means] = np.where(least.is_determined, least.means, np.nan)
        return layout.split(best)

    def objective(self, params: Mapping[str, ArrayLike], prior: bool = False) -> float:
        """What EM raises for tables: the log likelihood, plus Σ α log θ with the prior."""
        log_prior = xlogy(self.pseudo_counts(prior), self._flatten(params)).sum()
        return self.log_likelihood(params) + float(log_prior)

    def _expect(self, params: Any, prior: Prior, copies: bool) -> tuple[Floats, Squares]:
        """The expected counts, and the squares of all states with their probabilities."""
        declaration, flat = self.declaration, self._flatten(params)
        log_joints = self._by_group(flat, prior) / (self.copies if copies else 1)
        totals = logsumexp(log_joints, axis=0)
        if not np.isfinite(totals).all():
            raise UnsupportedProgram(NO_STATE)
        weights = np.exp(log_joints - totals)[:, self._term_groups] * self._is_counted(prior)
        counts = np.sum([counts for _, counts in self._run(flat, weights)], axis=0)
        require_integrable(declaration.params, counts, totals)
        return counts, self._squares.pooled(weights[:, declaration.squared])

    def _is_counted(self, prior: Prior) -> Any:
        return bool(prior) | ~self.declaration.is_prior

    def _flatten(self, params: Mapping[str, ArrayLike]) -> Floats:
        layout = self.declaration.params
        flat = layout.join(params)
        is_floored = layout.is_alive.copy()
        is_floored[layout.means] = False
        if (
            flat.ndim > 1
            or (flat < 0)[is_floored].any()
            or not np.allclose(layout.row_totals(flat), 1)
        ):
            raise ValueError("Each row of a table must be a distribution, and each rate positive.")
        return np.where(is_floored, np.maximum(flat, TINY), flat)

    def _batches(self) -> Iterator[tuple[Ints, int]]:
        """The rows of the enumeration, padded so as to compile once, and how many are real."""
        for start in range(0, len(self._states), self._batch_size):
            n_real = min(self._batch_size, len(self._states) - start)
            yield start + np.arange(self._batch_size) % n_real, n_real

    def _run(self, params: Floats, weights: Floats | None) -> Iterator[tuple[Density, Floats]]:
        """The densities and weighted counts by batch."""
        for rows, n_real in self._batches():
            padded = np.zeros((self._batch_size, self.declaration.n_terms))
            if weights is not None:
                padded[:n_real] = weights[rows[:n_real]]
            with jax.enable_x64():
                density, counts = jax.device_get(self._compiled(params, self._states[rows], padded))
            yield jax.tree.map(lambda array, n=n_real: array[:n], density), counts

    def _by_group(self, params: Floats, prior: Prior = False) -> Floats:
        """[row, group] the log joint of each group in each row of the enumeration."""
        terms = np.concatenate([density.logs for density, _ in self._run(params, None)])
        layout, squares = self.declaration.params, self._squares
        residuals = squares.residuals(params[layout.means])
        terms[:, self.declaration.squared] -= (
            squares.precisions(params[layout.rates]) * residuals**2
        )
        terms = np.where(self._is_counted(prior), np.where(terms < IMPOSSIBLE, -np.inf, terms), 0)
        log_joints = np.where(np.arange(len(self._states))[:, None] < self._sizes, 0.0, -np.inf)
        np.add.at(log_joints.T, self._term_groups, terms.T)
        return log_joints

    def _enumerate_groups(self) -> None:
        """Lay out states whose row r gives each group its r-th joint value."""
        states, n_terms = self.declaration.states, self.declaration.n_terms
        groups = np.zeros(states.size + n_terms, dtype=int)
        if states.count > SMALL or not np.isin(states.weights, (0, 1)).all():
            groups = self._find_groups()
        position_groups, self._term_groups = np.split(groups, [states.size])
        members = [(position_groups == group) & (states.weights > 0) for group in np.unique(groups)]
        sizes = [prod(states.n_values[own].tolist()) for own in members]
        if max(sizes) * n_terms > MAX_TERMS:
            raise UnsupportedProgram(
                "Too many discrete latents depend on each other to be summed out: use shorter "
                "documents or fewer classes."
            )
        self._sizes, strides = np.array(sizes), np.ones_like(states.n_values)
        for own, size in zip(members, sizes, strict=True):
            strides[own] = size // np.cumprod(states.n_values[own])
        self._states = states.lowest + np.arange(max(sizes))[:, None] // strides % states.n_values
        weights = [set(states.weights[own].tolist()) or {1.0} for own in members]
        self.copies = np.array([min(own) if len(own) == 1 else np.nan for own in weights])

    def _find_groups(self) -> Ints:
        """Connected components of positions and terms, where a position can move a term."""
        links = self.declaration.links
        graph = sparse.block_array([[None, links], [links.T, None]])
        return connected_components(graph, directed=False)[1]

    def _vet(self) -> tuple[Squares, Floats, Floats]:
        """Refuse what is unsupported in any row. Return the rows' squares, and one's priors."""
        declaration, layout = self.declaration, self.declaration.params
        plain, random = layout.probes(layout.is_alive)
        read = jax.jit(jax.vmap(lambda state: declaration.squares(jnp.asarray(plain), state)))
        found = []
        for (rows, n_real), (density, counts), (at_random, _) in zip(
            self._batches(), self._run(plain, None), self._run(random, None), strict=True
        ):
            with jax.enable_x64():
                squares, faults = jax.device_get(read(self._states[rows]))
            refuse(density.flaws | at_random.improper | faults)
            is_possible = ~(density.logs[:, declaration.squared] < IMPOSSIBLE)
            found.append(Squares(*(part[:n_real] for part in squares)).where(is_possible))
            require_integrable(layout, counts, density.logs + found[-1].undefined()[:, None])
        squares = Squares(*map(np.concatenate, zip(*found, strict=True)))
        return squares, density.concentrations[0], density.prior_rates[0, layout.rates]
