"""A second opinion on the declarations themselves: the same programs in Pyro."""

from typing import Any

import jax
import numpy as np
import torch
from numpyro.infer.util import log_density
from pyro import poutine
from pyro.infer import TraceEnum_ELBO, config_enumerate

from opinionlab.estimators.programs import program_of, pyro_twin
from opinionlab.validation.checks.result import Result, check_equal
from opinionlab.validation.ladder.corpora import likelihood_of

N_POINTS = 3


def check_twin(problem: Any, rng: np.random.Generator) -> Result:
    """Log densities, priors included, and enumerated likelihoods are equal in both libraries."""
    oracle, twin = likelihood_of(problem), pyro_twin(program_of(problem))
    declaration, expected, actual = oracle.declaration, [], []
    for _ in range(N_POINTS):
        params = declaration.params.split(declaration.params.random(rng))
        sites = params | declaration.states.split(rng.integers(declaration.states.n_values))
        with jax.enable_x64():
            density = jax.jit(lambda at: log_density(declaration.program, (), {}, at)[0])(sites)
        expected += [float(density), oracle.log_likelihood(params)]

        tensors = {name: torch.tensor(value) for name, value in sites.items()}
        whole = poutine.trace(poutine.condition(twin, tensors)).get_trace().log_prob_sum()
        given = poutine.condition(twin, {name: tensors[name] for name in params})
        summed = config_enumerate(poutine.block(given, hide=list(params)))
        actual += [float(whole), -TraceEnum_ELBO(max_plate_nesting=2).loss(summed, lambda: None)]
    return check_equal(expected, actual, f"{N_POINTS} densities and likelihoods")
