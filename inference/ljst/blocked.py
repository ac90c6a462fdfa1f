"""Uncollapsed blocked Gibbs: all parameters given the cells, then all cells given the parameters.

It is exact. With a small β it mixes slowly, since a word that a cell lacks gets almost no
probability there and so is seldom drawn into it.
"""

import numpy as np

from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.matching import renumbered
from opinionlab.inference.ljst.problem import Ints, Problem

State = dict[str, Ints]  # "cells": [unit]


def init(problem: Problem, rng: np.random.Generator) -> State:
    """Start from random cells."""
    return {"cells": uncollapsed.start_cells(problem, rng)}


def step(problem: Problem, state: State, rng: np.random.Generator) -> State:
    """Draw θ, π and φ, then every unit's cell."""
    params = uncollapsed.draw_params(problem, uncollapsed.count(problem, state["cells"]), rng)
    return {"cells": uncollapsed.draw_cells(problem, params, rng)}


def draw(problem: Problem, state: State, rng: np.random.Generator) -> Ints:
    """[unit] the cells as they stand."""
    return state["cells"]


def renumber(problem: Problem, state: State, order: Ints) -> State:
    """The state with its topics in this order."""
    return {"cells": renumbered(state["cells"], order, problem.n_sentiments)}
