"""What a fit of TLCM found. It holds nothing of any single review."""

from dataclasses import dataclass

from opinionlab.inference.tlcm.problem import Floats, Grid, Ints, Params, Problem, Reviews


@dataclass(frozen=True, eq=False)
class Result:
    """The best start's parameters, the model that they belong to, and how every start went.

    Attributes:
        grids, sigmas: the users' and the items'.
        priors: of the users' classes, the items' classes and the words.
        word_counts: [word] how often the reviews hold each.
        traces: for each start, [iteration + 1] its objective or else its log-likelihood.
        reasons: why each start stopped.
        samples: whether the method is a Markov chain on the posterior.
    """

    params: Params
    grids: tuple[Grid, Grid]
    sigmas: tuple[float, float]
    priors: tuple[Floats, Floats, Floats]
    word_counts: Ints
    traces: tuple[Floats, ...]
    reasons: tuple[str, ...]
    best_start: int
    n_warmup: int
    n_divergent: int
    samples: bool

    def problem(self, reviews: Reviews) -> Problem:
        """These reviews under the fitted model."""
        return Problem(reviews, *self.grids, *self.sigmas, *self.priors)
