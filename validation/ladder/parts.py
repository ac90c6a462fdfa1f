"""The checks of all that stands around the samplers: other methods, priors and new data."""

from dataclasses import replace
from functools import partial

import numpy as np

from opinionlab.estimators.programs import program_of
from opinionlab.inference.ljst import cvb0, fold_in, map_em, priors, tally
from opinionlab.inference.ljst.evidence import log_evidence
from opinionlab.inference.ljst.problem import Problem
from opinionlab.inference.passages import topic_posteriors
from opinionlab.inference.tlcm import out_of_sample
from opinionlab.inference.tlcm import problem as tlcm
from opinionlab.models.fold_in import fold_in as with_tables_fixed
from opinionlab.models.passages import passages
from opinionlab.models.tlcm_new_user import tlcm_new_user
from opinionlab.validation.checks.blocks import blocks_of
from opinionlab.validation.checks.em_step import check_em_step
from opinionlab.validation.checks.frequencies import check_means
from opinionlab.validation.checks.result import Result, check_equal, worst_of
from opinionlab.validation.ladder.corpora import joint_of, likelihood_of
from opinionlab.validation.ladder.exact import some_states
from opinionlab.validation.ladder.subjects import TopicSampler
from opinionlab.validation.oracles.layout import Floats
from opinionlab.validation.oracles.likelihood import Likelihood
from opinionlab.validation.oracles.posterior import exact_posterior

N_SEEDS = 60


def check_map_em(problem: Problem, rng: np.random.Generator) -> Result:
    """MAP-EM's step equals the program's."""
    step, seed = partial(map_em.step, problem), int(rng.integers(2**31))
    return check_em_step(likelihood_of(problem), step, prior=True, seed=seed)


def check_cvb0(problem: Problem, rng: np.random.Generator) -> Result:
    """Where the other units' cells are certain, CVB0's update is the exact conditional."""
    joint, results = joint_of(problem), []
    block = blocks_of(joint.declaration.states)[0]
    for flat in some_states(joint, rng)[:20]:
        cells = TopicSampler(problem).cells(joint.declaration.states.split(flat))
        actual = cvb0.step(problem, {"responsibilities": np.eye(problem.n_cells)[cells]})
        weights = np.exp(joint.score(block.candidates(flat))).reshape(block.shape)
        expected = (weights.T if problem.structure == "jst" else weights).ravel() / weights.sum()
        results.append(check_equal(expected, actual["responsibilities"][0], "20 states"))
    return worst_of(results)


def check_minka(problem: Problem, rng: np.random.Generator) -> Result:
    """The program's joint has no gradient in α or in the scale of β where Minka's updates end."""
    joint, n_draws = joint_of(problem), 40
    tables, layout = joint.declaration.params, joint.declaration.states
    # Cells that go with the document and the word, so that the best priors are finite.
    lumped = rng.integers(problem.n_cells, size=(n_draws, problem.n_docs, 2))[
        :, problem.docs, problem.words[:, 0] % 2
    ]
    draws = np.where(rng.random(lumped.shape) < 0.8, lumped, rng.permuted(lumped, axis=1))
    topics, sentiments = np.divmod(draws, problem.n_sentiments)
    statistics = joint.reader.statistics(layout.join({"topic": topics, "sentiment": sentiments}))
    alpha = priors.minka_topic_prior(problem, list(draws), 3000)
    counts = [tally.word_counts(problem, cells) for cells in draws]
    best = np.log([*alpha, priors.minka_word_scale(problem, counts, 3000)])

    def mean_log_joint(logs: Floats) -> float:
        concentrations = tables.split(statistics.concentrations.copy())
        concentrations["topic_shares"][:] = np.exp(logs[:-1])
        concentrations["word_probs"] *= np.exp(logs[-1])
        changed = statistics._replace(concentrations=tables.join(concentrations))
        return float(np.mean(sum(joint.log_integrals(changed).values())))

    steps = 1e-4 * np.eye(len(best))
    gradient = [(mean_log_joint(best + h) - mean_log_joint(best - h)) / 2e-4 for h in steps]
    return check_equal(0 * best, gradient, f"{n_draws} states, by central differences", 1e-6)


def check_fold_in(problem: Problem, rate: float, rng: np.random.Generator) -> Result:
    """At fixed φ, fold-in's shares and the particle filter's evidence match enumeration."""
    shape = problem.n_topics, problem.n_sentiments
    tables: dict = {"word_probs": rng.dirichlet(np.ones(problem.n_words), shape)}
    if problem.structure == "tsm":
        tables["sentiment_shares"] = rng.dirichlet(np.ones(shape[1]), shape[0])
    posterior = exact_posterior(with_tables_fixed(program_of(problem), **tables))
    cells = np.eye(problem.n_cells)[TopicSampler(problem).cells(posterior.states)]
    in_doc = np.eye(problem.n_docs)[problem.docs]
    exact = (in_doc / in_doc.sum(axis=0)).T @ np.tensordot(posterior.probabilities, cells, 1)
    errors = []
    for seed in rng.integers(2**62, size=N_SEEDS):
        shares = fold_in.fold_in(problem, n_sweeps=2000, seed=seed, **tables)
        evidence = log_evidence(problem, n_particles=200, seed=seed, **tables).sum()
        errors.append(
            [*(shares.ravel() - exact.ravel()), np.expm1(evidence - posterior.log_evidence)]
        )
    return check_means(np.array(errors), f"{N_SEEDS} seeds", rate)


def check_passages(switches: Floats, rng: np.random.Generator) -> Result:
    """The forward and backward passes give the enumerated posterior of each token's topic."""
    shares, word_probs = rng.dirichlet(np.ones(3)), rng.dirichlet(np.ones(4), 3)
    words = np.array([2, -1, 0, 3, 0])
    marginals = exact_posterior(partial(passages, switches, shares, word_probs, words)).marginals
    expected = np.array([marginals[f"topic_{place}"] for place in range(len(words))])
    return check_equal(
        expected, topic_posteriors(switches, shares, word_probs.T, words), "two texts"
    )


def check_new_user(problem: tlcm.Problem, rng: np.random.Generator) -> Result:
    """Eqs. 20–22 equal the enumerated posterior of a new user's class."""
    params, review = _random_params(problem, rng), problem.reviews.take(np.array([0]))
    item_classes = params.item_classes[review.items[0]]
    fixed = params.word_probs, item_classes, problem.item_grid, problem.item_sigma
    expected = exact_posterior(partial(tlcm_new_user, review.words, *fixed)).marginals
    actual = out_of_sample.user_posterior(replace(problem, reviews=review), params)
    return check_equal(expected["noisy_user_class"], actual[review.users[0]], "one review")


def check_fold_in_em(problem: tlcm.Problem, rng: np.random.Generator) -> Result:
    """Folding users or items in takes the program's EM steps, with all else fixed."""
    params, results = _random_params(problem, rng), []
    folds = {
        "user_classes": out_of_sample.fold_in_users,
        "item_classes": out_of_sample.fold_in_items,
    }
    for name, fold in folds.items():
        tables = params._asdict()
        expected = {name: tlcm.normalise(np.ones_like(tables.pop(name)))}
        oracle = Likelihood(with_tables_fixed(program_of(problem), **tables))
        for _ in range(3):
            expected = oracle.em_step(expected, prior=True)
        results.append(check_equal(expected[name], fold(problem, params, 3), "3 steps a side"))
    return worst_of(results)


def _random_params(problem: tlcm.Problem, rng: np.random.Generator) -> tlcm.Params:
    declaration = likelihood_of(problem).declaration
    return tlcm.Params(**declaration.params.split(declaration.params.random(rng)))
