"""The checks of a fit of TLCM."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from opinionlab.analysis.verdict import Result
from opinionlab.estimators.checking.draws import check_draws, n_sweeps_for
from opinionlab.estimators.checking.reading import Reading, Stretch
from opinionlab.estimators.checking.report import Check, compare
from opinionlab.estimators.derived.derivation import MAX_CELLS
from opinionlab.inference.threads import threads
from opinionlab.inference.tlcm import em, gibbs
from opinionlab.inference.tlcm.problem import FLOOR, Floats, Params, Problem

N_CONDITIONALS = 6  # Each counts the corpus anew, and has K²·L² cells.


@dataclass(frozen=True, eq=False)
class Subject:
    """Parameters of a problem, perhaps a sampler's state, and the code to go on from them.

    Attributes:
        n_draws: the sweeps that are checked make at least so many, unless the corpus is tiny.
    """

    problem: Problem
    params: Params
    state: Any = None
    n_threads: int = 1
    n_draws: int = 100_000
    optimiser: Any = em
    sampler: Any = gibbs

    @cached_property
    def reading(self) -> Reading:
        """Of the problem's declaration."""
        return Reading(self.problem)

    @cached_property
    def expectation(self) -> tuple[float, dict[str, Floats]]:
        """The derived log-likelihood and expected counts."""
        return self.reading.expect(self.params._asdict())

    @property
    def priors(self) -> Params:
        """Each table's. The declaration has no way to say 0."""
        return Params(self.problem.user_prior, self.problem.item_prior, self.problem.word_prior)

    @property
    def scope(self) -> str:
        """Its size, in words."""
        n_user_classes, n_item_classes, _ = self.problem.shape
        n_tokens = len(self.problem.reviews.words)
        return f"{n_tokens:,} tokens in {n_user_classes} × {n_item_classes} classes"


def checks_of(model: Any) -> tuple[list[Check], str]:
    """The checks of a fit, from where its best start ended; and what they leave out."""
    problem, method = model.problem_, model.run_.plan.method.name
    chain = model.run_.final[model.result_.best_start]
    state = gibbs.restore(problem, chain.state) if method == "gibbs" else None
    subject = Subject(problem, model.params_, state, effective_n_jobs(model.n_jobs))
    checks, remark = em_checks("EM", subject), ""
    if method == "gibbs":
        checks += gibbs_checks("Gibbs", subject, problem.shape[:2])
    elif method not in ("em", "accelerated-em"):
        remark = "The steps of this fit's method are no kernel of ours, and were not checked."
    return checks, remark


def em_checks(code: str, subject: Any) -> list[Check]:
    """Those of EM."""
    return [
        Check(code, "likelihood", check_likelihood, subject),
        Check(code, "EM step", check_em_step, subject),
    ]


def gibbs_checks(code: str, subject: Any, n_classes: tuple[int, ...]) -> list[Check]:
    """Those of the sampler. A conditional with too many cells to list is left to the draws."""
    is_listed = prod(n_classes) ** 2 <= MAX_CELLS
    return [
        Check(code, "joint", check_joint, subject),
        *[Check(code, "conditional", check_conditionals, subject)] * is_listed,
        Check(code, "draws", check_sweeps, subject, True),
    ]


def check_likelihood(subject: Subject, rng: np.random.Generator) -> Result:
    """The log-likelihood, and the objective by which EM stops and leaps, equal the derived ones."""
    problem, params, expected = subject.problem, subject.params, subject.expectation[0]
    tables = zip(params, subject.priors, strict=True)
    log_prior = sum((np.log(table) * prior).sum() for table, prior in tables if prior.any())
    with threads(subject.n_threads):
        pairs = (
            ("The log-likelihood", expected, subject.optimiser.log_likelihood(problem, params)),
            (
                "The objective",
                expected + log_prior,
                subject.optimiser.init(problem, params).objective,
            ),
        )
    return compare(pairs, subject.scope, floor=1)


def check_em_step(subject: Subject, rng: np.random.Generator) -> Result:
    """A step gives the derived counts plus the priors, normalised."""
    with threads(subject.n_threads):
        updated = subject.optimiser.init(subject.problem, subject.params).updated

    def triples() -> Iterator[tuple[str, Floats, Floats]]:
        for name, prior, actual in zip(Params._fields, subject.priors, updated, strict=True):
            masses = np.maximum(subject.expectation[1][name] + prior, FLOOR)
            yield name, masses / masses.sum(axis=-1, keepdims=True), actual

    return compare(triples(), subject.scope)


def check_joint(subject: Subject, rng: np.random.Generator) -> Result:
    """The hand-written log joint equals the derived one."""
    expected = subject.reading.derivation.log_joint(subject.state._asdict())
    actual = subject.sampler.log_joint(subject.problem, subject.state)
    return compare([("The log joint", expected, actual)], subject.scope, floor=1)


def check_conditionals(subject: Subject, rng: np.random.Generator) -> Result:
    """The kernel's laws make up the derived conditional: at both ends, and at random tokens."""
    n_tokens = subject.reading.n_units
    tokens = np.unique([0, n_tokens - 1, *rng.integers(n_tokens, size=N_CONDITIONALS - 2)]).tolist()
    names = (f"The conditional of token {token}" for token in tokens)
    expected = subject.reading.conditionals(subject.state._asdict(), tokens)
    actual = (subject.sampler.conditional(subject.problem, subject.state, i) for i in tokens)
    pairs, scope = zip(names, expected, actual, strict=True), f"{len(tokens)} of {subject.scope}"
    return compare(pairs, scope, least_prior=subject.reading.least_prior)


def check_sweeps(subject: Subject, rate: float, rng: np.random.Generator) -> Result:
    """Each draw of consecutive sweeps follows its conditional, as it then stood."""

    def stretches() -> Iterator[Stretch]:
        before = subject.state
        for _ in range(n_sweeps_for(subject.n_draws, subject.reading.n_units)):
            after = subject.sampler.step(subject.problem, before, rng)
            yield from subject.reading.replay(before._asdict(), after._asdict())
            before = after

    return check_draws(subject.reading, stretches(), rate, rng)
