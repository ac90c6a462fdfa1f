"""What a topic model says of itself, against independent truths and on labels that hold nothing."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from opinionlab import JST, LJST, TSM, BiLJST, read_reviews
from opinionlab.analysis.skill import FALSE_CLAIM_RATE, skill
from opinionlab.inference.ljst.evidence import log_evidence, settled_perplexity
from opinionlab.inference.ljst.problem import Problem

ALPHA, GAMMA = np.array([0.2, 0.4, 0.3]), np.array([0.5, 0.5])


def new_documents(n_docs, length, structure="ljst", width=1):
    """Documents under known words, and their perplexity by plain Monte Carlo over θ and π."""
    rng, n_draws = np.random.default_rng(0), 400_000
    word_probs, fixed = rng.dirichlet(np.full(60, 0.1), (3, 2)) + 1e-9, rng.dirichlet(GAMMA, 3)
    if structure == "jst":
        topics = rng.dirichlet(ALPHA, (n_draws, 2)).swapaxes(1, 2)
        cells = topics * rng.dirichlet(GAMMA, n_draws)[:, None]
    else:
        levels = fixed if structure == "tsm" else rng.dirichlet(GAMMA, (n_draws, 3))
        cells = rng.dirichlet(ALPHA, n_draws)[..., None] * levels
    cells, table = cells.reshape(n_draws, 6), word_probs.reshape(6, -1)
    chosen = np.concatenate([rng.choice(6, length, p=row) for row in cells[:n_docs]])
    words = (table[chosen].cumsum(axis=1)[:, None] < rng.random((len(chosen), width, 1))).sum(2)
    total = 0.0
    for units in np.split(words, n_docs):
        distinct, repeats = np.unique(units, axis=0, return_counts=True)
        logs = np.log(cells[n_docs:] @ table.T[distinct].prod(axis=1).T) @ repeats
        total += logsumexp(logs) - np.log(len(logs))
    starts, priors = length * np.arange(n_docs + 1), np.tile(GAMMA, (n_docs, 1))
    problem = Problem(words, starts, ALPHA, priors, np.ones((2, 60)), structure)

    def evidence(n_particles, seed=0, n_jobs=1):
        options = {"seed": [seed, n_particles], "sentiment_shares": fixed, "n_jobs": n_jobs}
        return log_evidence(problem, word_probs, n_particles=n_particles, **options).sum()

    return evidence, len(words), total


@pytest.mark.parametrize(
    "corpus", [(1, 8), (30, 12), (6, 400), (20, 12, "jst"), (20, 12, "tsm"), (20, 12, "ljst", 2)]
)
def test_the_default_perplexity_is_within_a_hundredth_of_the_truth(corpus):
    evidence, n_units, truth = new_documents(*corpus)
    expected = np.exp(-truth / n_units)
    assert settled_perplexity(evidence, n_units) == pytest.approx(expected, rel=0.01)


def test_the_filters_error_shrinks_with_the_particles_and_ignores_the_workers():
    evidence, _, truth = new_documents(30, 30)
    errors = [np.std([evidence(n, seed) for seed in range(20)]) for n in (1, 16, 256)]
    assert errors[2] < errors[1] / 2 < errors[0] / 4
    assert abs(evidence(4096) - truth) < errors[2] * 3
    assert evidence(1000, n_jobs=2) == evidence(1000)


@pytest.mark.parametrize("kind", [LJST, BiLJST, JST, TSM])
def test_a_models_perplexity_falls_to_its_limit(kind, hotels):
    model, new = kind(5, 3, n_chains=1, n_sweeps=40).fit(hotels[:300]), hotels[300:400]
    limit = model.perplexity(new, 2000)
    assert model.perplexity(new, 1) > 1.02 * limit
    assert model.perplexity(new) == pytest.approx(limit, rel=0.01)


@pytest.mark.parametrize(("file", "n_new"), [("yelp50.csv", 100), ("yelp.csv.zip", 8)])
def test_perplexity_on_the_longest_real_texts(data_dir, file, n_new):
    table = read_reviews(data_dir / file, encoding="utf-8")[:2000]
    new = table.loc[table["text"].str.len().nlargest(n_new).index]
    model = LJST(n_chains=1, n_sweeps=100).fit(table.drop(new.index))
    assert model.perplexity(new) == pytest.approx(model.perplexity(new, 4096), rel=0.01)


@pytest.mark.parametrize("n_words", [8, 300])
def test_noise_labels_get_honest_intervals_and_no_claim_of_skill(n_words):
    rng, covered, gaps, n_claims = np.random.default_rng(0), [], [], 0
    for seed in range(60):
        texts = [[f"w{word}" for word in row] for row in rng.integers(n_words, size=(230, 6))]
        labels = rng.random(230)
        settings = {"n_chains": 1, "n_sweeps": 20, "score_range": (0, 1), "random_state": seed}
        model = LJST(lexicon=None, init="topics", **settings).fit(texts[:30], labels[:30])
        bounds = model.predict_interval(texts[30:])
        covered.append(np.mean((bounds["lower"] <= labels[30:]) & (labels[30:] <= bounds["upper"])))
        gaps.append(
            model.quality_["model"] ** 2 - np.mean((bounds["prediction"] - labels[30:]) ** 2)
        )
        n_claims += model.skill_.beats_mean
    assert stats.binom.sf(n_claims - 1, 60, FALSE_CLAIM_RATE) > 0.01
    assert np.mean(covered) > 0.9 - 3 * stats.sem(covered)
    assert np.mean(gaps) > -3 * stats.sem(gaps)


def test_the_verdict_keeps_skill_and_agreement_apart(ljst, hotels):
    assert ljst.convergence().startswith("The predictions are better than the mean")
    shuffled = np.random.default_rng(0).permutation(hotels["score"])
    words = LJST(5, 3, n_sweeps=60).fit(hotels["text"], shuffled).convergence()
    assert "better than" not in words
    assert "relied on" not in words
    assert "noise in their average" in words


def test_skill_is_a_paired_t_test_with_twice_the_variance_in_which_copies_count_once():
    rng = np.random.default_rng(0)
    labels = rng.normal(size=40)
    guesses, others = 0.3 * labels + rng.normal(0, 0.6, 40), (labels.sum() - labels) / 39
    errors = (guesses - labels) ** 2, (others - labels) ** 2
    expected = stats.t.cdf(stats.ttest_rel(*errors).statistic / np.sqrt(2), 39)
    for n in (1, 50):
        found = skill(np.tile(guesses, n), np.tile(labels, n), np.tile(np.arange(40), n))
        assert found.p_value == pytest.approx(expected)
    assert "worse than the mean" in str(skill(labels + 3, labels, np.arange(40)))
