"""The declaration that belongs to a problem: the one place where the two sides meet."""

from functools import partial
from importlib import import_module

import numpy as np

from opinionlab.inference.ljst.problem import Problem as LjstProblem
from opinionlab.inference.tlcm.problem import Problem as TlcmProblem
from opinionlab.models.family import bind
from opinionlab.models.tlcm import tlcm

_TLCM_SETTINGS = ("user_grid", "item_grid", "user_sigma", "item_sigma")
_TLCM_PRIORS = ("user_prior", "item_prior", "word_prior")


def program_of(problem: LjstProblem | TlcmProblem) -> partial:
    """The NumPyro program, bound to the data. Where TLCM has no prior it gets a flat one."""
    if isinstance(problem, LjstProblem):
        priors = problem.topic_prior, problem.sentiment_prior, problem.word_prior
        return bind(problem.structure, problem.docs, problem.words, *priors)
    reviews = problem.reviews
    given = [name for name in _TLCM_PRIORS if getattr(problem, name).any()]
    return partial(
        tlcm,
        np.repeat(reviews.users, reviews.lengths),
        np.repeat(reviews.items, reviews.lengths),
        words=reviews.words,
        n_users=reviews.n_users,
        n_items=reviews.n_items,
        n_words=reviews.n_words,
        **{name: getattr(problem, name) for name in (*_TLCM_SETTINGS, *given)},
    )


def pyro_twin(program: partial) -> partial:
    """The same program in Pyro."""
    name = program.func.__name__
    twin = getattr(import_module(f"opinionlab.models.pyro_twins.{name}"), name)
    return partial(twin, *program.args, **program.keywords)
