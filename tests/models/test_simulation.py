from functools import partial

import numpy as np
import pytest
from scipy import stats

from opinionlab.estimators.programs import program_of
from opinionlab.models.examples import gear_reviews, hotel_reviews
from opinionlab.models.ljst import ljst
from opinionlab.models.reverse_jst import reverse_jst
from opinionlab.models.simulation import simulate
from opinionlab.validation import exact_posterior
from opinionlab.validation.ladder.corpora import mild


def test_simulated_tokens_follow_the_drawn_tables():
    priors = np.full(2, 5.0), np.full((1, 2), 5.0), np.full((2, 3), 5.0)
    draws = simulate(partial(ljst, np.zeros(20_000, int), *priors))
    law = np.einsum(
        "j,jk,jkw->jkw", draws["topic_shares"][0], draws["sentiment_shares"][0], draws["word_probs"]
    )
    cells = np.ravel_multi_index(
        [draws[name] for name in ("topic", "sentiment", "word")], law.shape
    )
    assert stats.chisquare(np.bincount(cells), 20_000 * law.ravel()).pvalue > 1e-5


def test_reverse_jst_is_the_program_that_its_sampler_is_checked_against():
    p = mild("reverse-jst")
    program = partial(
        reverse_jst,
        p.docs,
        p.n_docs,
        p.topic_prior,
        p.sentiment_prior[0],
        p.word_prior,
        p.words[:, 0],
    )
    np.testing.assert_allclose(
        *(exact_posterior(x).probabilities for x in (program, program_of(p)))
    )


@pytest.mark.parametrize("make", [partial(hotel_reviews, 50), partial(gear_reviews, 50, 5, 5)])
def test_examples_are_seeded_and_say_that_they_are_simulated(make):
    assert make().table.equals(make().table)
    assert not make().table.equals(make(seed=1).table)
    assert "simulated" in make().description
