"""Uncollapsed blocked Gibbs: all parameters given the cells, then all cells given the parameters.

It is exact. With a small β it mixes slowly, since a word that a cell lacks gets almost no
probability there and so is seldom drawn into it.
"""

import numpy as np

from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.problem import Floats, Ints, Problem

State = dict[str, Ints]  # "cells": [unit]


def init(problem: Problem, rng: np.random.Generator) -> State:
    """Start from random cells."""
    return {"cells": uncollapsed.start_cells(problem, rng)}


def step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    """Draw θ, π and φ, then every unit's cell."""
    posterior = uncollapsed.concentrations(problem, uncollapsed.count(problem, state["cells"]))
    params = uncollapsed.Params(*(_dirichlet(concentration, rng) for concentration in posterior))
    return {"cells": uncollapsed.draw_cells(problem, params, rng)}


def draw(problem: Problem, state: State, rng: np.random.Generator) -> Ints:
    """[unit] the cells as they stand."""
    return state["cells"]


def _dirichlet(concentration: Floats, rng: np.random.Generator) -> Floats:
    """Draw along the last axis, in logs: Gamma(a) = Gamma(a + 1) · U^(1/a) underflows at small a."""
    logs = np.log(rng.standard_gamma(concentration + 1))
    logs -= rng.standard_exponential(concentration.shape) / concentration
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)
