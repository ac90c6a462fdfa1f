"""Each equation of the two papers that can be computed, beside the oracle's verdict."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.special import gammaln

from opinionlab.estimators.programs import program_of
from opinionlab.inference.ljst import uncollapsed
from opinionlab.inference.ljst.problem import Floats, Problem
from opinionlab.inference.tlcm import accelerated_em
from opinionlab.inference.tlcm.problem import Params
from opinionlab.models.fold_in import fold_in
from opinionlab.models.shared import channel
from opinionlab.models.tlcm_new_user import tlcm_new_user
from opinionlab.validation.checks.conditional import check_conditional
from opinionlab.validation.checks.em_step import check_em_step
from opinionlab.validation.checks.result import TOLERANCE, Result
from opinionlab.validation.errata import ljst_equations as ljst
from opinionlab.validation.errata import tlcm_equations as tlcm
from opinionlab.validation.ladder.corpora import joint_of, likelihood_of, mild, without_priors
from opinionlab.validation.ladder.exact import stationary_law
from opinionlab.validation.ladder.subjects import TlcmEm, TopicSampler
from opinionlab.validation.oracles.posterior import exact_posterior

Row = tuple[str, str, Any, str]  # The equation, what it states, the error, and its unit.
NATS, GAP, RELATIVE, VARIATION = "nats", "absolute", "relative", "total variation"


def errata_table() -> pd.DataFrame:
    """A row for each equation or reading of one: whether it `holds`, and its `error`."""
    papers = {"LJST": [*_integrals(), *_conditionals()], "TLCM": list(_tlcm())}
    rows = [(paper, *row) for paper, found in papers.items() for row in found]
    table = pd.DataFrame(rows, columns=["paper", "equation", "states", "error", "unit"])
    table.insert(3, "holds", table["error"] <= TOLERANCE)
    return table


def eq25_counterexample() -> Result:
    """The failure of Eq. 25 as printed, on a corpus small enough to check by hand."""
    ones = np.ones(2), np.ones((1, 1)), np.ones((1, 2))
    return _check(
        Problem(np.array([[0, 0], [0, 1]]), np.array([0, 2]), *ones), ljst.eq25_as_printed
    )


def _check(problem: Problem, equation: Any) -> Result:
    sampler = TopicSampler(problem, ljst.Textbook(equation))
    return check_conditional(joint_of(problem), sampler.conditional)


def _log_beta(values: Floats) -> Floats:
    return gammaln(values).sum(axis=-1) - gammaln(values.sum(axis=-1))


def _integrals() -> Iterator[Row]:
    problem = replace(mild("ljst"), word_prior=np.full((2, 3), 0.5))
    joint, posterior = joint_of(problem), exact_posterior(joint_of(problem))
    exact = joint.log_integrals(
        joint.reader.statistics(joint.declaration.states.flatten(posterior.states))
    )
    cells = TopicSampler(problem).cells(posterior.states)
    urns = [uncollapsed.concentrations(problem, uncollapsed.count(problem, row)) for row in cells]
    normalisers = {  # The one in Eq. 18 depends on d; the first document's is taken.
        "topic_shares": ("17", "p(z)", problem.n_docs * _log_beta(problem.topic_prior)),
        "sentiment_shares": (
            "18",
            "p(l | z)",
            problem.n_docs * problem.n_topics * _log_beta(problem.sentiment_prior[0]),
        ),
        "word_probs": ("19", "p(w | z, l)", problem.n_cells * _log_beta(problem.word_prior[0])),
    }
    for site, (number, name, normaliser) in normalisers.items():
        printed = np.array([_log_beta(getattr(urn, site)).sum() for urn in urns]) - normaliser
        yield number, name, np.abs(printed - exact[site]).max(), NATS

    rest = np.unique(cells[:, 1:], axis=0, return_inverse=True)[1].ravel()
    margins = (np.bincount(part, posterior.probabilities)[part] for part in (cells[:, 0], rest))
    distance = np.abs(np.multiply(*margins) - posterior.probabilities).sum() / 2
    yield "20", "a token's cell is independent of the rest", distance, VARIATION
    for number in ("21", "22", "23"):
        result = _check(problem, getattr(ljst, f"eq{number}_as_printed"))
        yield number, "LJST's conditional", result.discrepancy, RELATIVE


def _conditionals() -> Iterator[Row]:
    readings = {
        "25": ljst.eq25_as_printed,
        "25 with the + 1": ljst.eq25_without_repeats,
        "25 corrected": ljst.eq25_corrected,
    }
    words = np.array([[0, 1], [0, 0], [1, 2], [2, 3], [0, 3]])
    for beta in (0.01, 0.5):
        priors = np.ones(2), np.ones((2, 2)), np.full((2, 4), beta)
        problem = Problem(words, np.array([0, 3, 5]), *priors)
        exact = exact_posterior(joint_of(problem)).probabilities
        for name, equation in readings.items():
            sampler = TopicSampler(problem, ljst.Textbook(equation))
            distance = (
                np.abs(stationary_law(joint_of(problem), sampler.conditional) - exact).sum() / 2
            )
            yield name, f"Bi-LJST's stationary law, β = {beta}", distance, VARIATION


def _tlcm() -> Iterator[Row]:
    problem, oracle = without_priors(), likelihood_of(without_priors())
    declaration, rng = oracle.declaration, np.random.default_rng(0)
    start = declaration.params.split(
        declaration.params.normalise(declaration.params.random(rng) ** 3)
    )
    params, exact = Params(**start), oracle.log_likelihood(start)
    with jax.enable_x64():
        declared = np.asarray(channel(problem.user_grid, problem.user_sigma))
    yield (
        "2",
        "the channel",
        np.abs(tlcm.eq2(problem.user_grid, problem.user_sigma) - declared).max(),
        GAP,
    )
    yield "3–9, 24", "the likelihood", abs(tlcm.eq9(problem, params) - exact), NATS
    yield (
        "section III-A",
        "one class a user",
        abs(tlcm.story_likelihood(problem, params) - exact),
        NATS,
    )

    token, bound = tlcm.tokens(problem)[0], program_of(problem)
    alone = partial(
        bound.func,
        *(a[:1] for a in bound.args),
        **bound.keywords | {"words": problem.reviews.words[:1]},
    )
    posterior, paths = exact_posterior(fold_in(alone, **start)), tlcm.paths(problem, params, token)
    law = posterior.probabilities.reshape(paths.shape)
    for name, corrected in (("10, 29", False), ("10 corrected", True)):
        gaps = tlcm.eq10(problem, params, token, corrected=corrected) - law.sum(axis=(1, 3))
        yield name, "the posterior of z", np.abs(gaps).sum() / 2, VARIATION
    gaps = tlcm.eq11(problem, params, token) - law.sum(axis=(0, 2))
    yield "11, 33", "the posterior of y", np.abs(gaps).sum() / 2, VARIATION

    def step(at: dict, sets: bool) -> dict:
        return tlcm.eqs15_to_17(problem, Params(**at), sets=sets)._asdict()

    for name, sets in (("15–17 with sets", True), ("15–17 with multisets", False)):
        yield (
            name,
            "the M-step",
            check_em_step(oracle, partial(step, sets=sets)).discrepancy,
            RELATIVE,
        )
    top = TlcmEm(problem, accelerated_em).step(start, 500)
    fall = oracle.log_likelihood(top) - oracle.log_likelihood(step(top, True))
    yield "15–17 with sets", "no step lowers the likelihood", max(fall, 0), NATS

    words = problem.reviews.words[:3]
    fixed = params.word_probs, params.item_classes[0], problem.item_grid, problem.item_sigma
    new_user = exact_posterior(partial(tlcm_new_user, words, *fixed)).marginals["noisy_user_class"]
    gaps = tlcm.eq22(problem, params, 0, words) - new_user
    yield "20–22", "a new user, one class a review", np.abs(gaps).sum() / 2, VARIATION
    yield (
        "37",
        "the complete likelihood",
        np.abs(np.log(paths).ravel() - posterior.joint.enumerated).max(),
        NATS,
    )
