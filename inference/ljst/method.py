"""What an inference method for the sentiment-topic models must offer."""

from typing import Any, Protocol

import numpy as np

from opinionlab.inference.ljst.problem import Ints, Problem


class Method(Protocol):
    """An object or a module with three functions. Everything else is made from its draws.

    It may also have:

    - ``export(state)`` and ``restore(problem, arrays)``, to and from a dict of arrays, so that a
      saved fit can go on. A state that is such a dict needs neither.
    - ``learns_priors = False``, if `step` cannot take a problem whose priors have changed.
    - ``samples = False``, if its steps are no Markov chain on the posterior.
    """

    def init(self, problem: Problem, rng: np.random.Generator) -> Any:
        """A state to start from."""

    def step(self, problem: Problem, state: Any, rng: np.random.Generator) -> Any:
        """The state after one sweep or iteration. The old state may be overwritten."""

    def draw(self, problem: Problem, state: Any, rng: np.random.Generator) -> Ints:
        """[unit] one draw of the cells, from the posterior as the method has it."""
