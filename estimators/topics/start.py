"""From a model's settings and its texts to everything that stands before the first sweep."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from opinionlab.corpus.lexicon import polarities
from opinionlab.corpus.matching import Spelling, lexicon_report, word_polarities
from opinionlab.corpus.memory import require_memory
from opinionlab.corpus.pipeline import Pipeline, duplicates, rare_words, reader_for, row_index
from opinionlab.corpus.scale import score_scale
from opinionlab.corpus.seeds import checked_seeds
from opinionlab.corpus.vocabulary import encode, select_vocabulary
from opinionlab.estimators.methods import topic_method
from opinionlab.estimators.scoring import read_scores
from opinionlab.estimators.settings import (
    draw_seed,
    require_one_of,
    require_positive,
    require_whole,
)
from opinionlab.estimators.topics import length, priors, watched
from opinionlab.estimators.topics.named import Named, fit_named
from opinionlab.estimators.topics.scale import Scale, runs_backwards
from opinionlab.estimators.topics.watched import Watched
from opinionlab.inference.compiled.lanes import LANES
from opinionlab.inference.ljst import gibbs_lanes, run, search
from opinionlab.inference.ljst.problem import MAX_CELLS, Ints, Problem
from opinionlab.inference.ljst.run import Run

FEW_CHAINS = 4  # `n_chains=None` gives so many, unless eight fit in the lanes.
MANY_UNITS = 8_000_000  # Past this, eight chains take gigabytes and add little.
LANES_FROM = 6  # Fewer chains are as fast one by one, if they have two cores.


class Start(NamedTuple):
    """The values of a model that has not swept yet."""

    seed: int
    pipeline: Pipeline
    scale: Scale
    lexicon_report: pd.DataFrame
    empty_rows: Ints
    run: Run
    watched: Watched | None
    named: Named | None


def start(model: Any, texts: Any, scores: Any, terms: Sequence[str] | None) -> Start:
    """Check the settings, read the texts and the labels, and set the chains up."""
    schedule, (n_topics, n_levels) = length.first_schedule(model), _sizes(model)
    method = topic_method(model.method, schedule.n_warmup, schedule.n_topic_sweeps)
    if not method.learns_priors:
        schedule = schedule._replace(learn_every=0)
    form = require_one_of(model.label_prior, "label_prior", ("linear", "paper"))
    calibrates = require_one_of(model.calibrate, "calibrate", (True, False))
    negation = require_one_of(model.negation, "negation", (True, False))
    alpha, beta = (require_positive(getattr(model, n), n) for n in ("topic_prior", "word_prior"))
    is_gibbs, seed = method.name == "gibbs", draw_seed(model.random_state)
    n_chains = 0 if model.n_chains is None else require_whole(model.n_chains, "n_chains")

    seeds = checked_seeds(model.topic_seeds)
    texts = [*texts] if isinstance(texts, Iterator) else texts
    wanted = [] if isinstance(model.lexicon, str) else list(polarities(model.lexicon))
    reader = reader_for(texts, terms, model.language, model.stop_words, negation, wanted)
    prose = reader.prose(texts)
    tokens = prose.topical()
    rows = row_index(scores if isinstance(scores, pd.Series) else texts)
    scores = read_scores(texts, scores, len(tokens.starts) - 1)
    ends = score_scale(scores, model.score_range, rows)
    vocabulary = select_vocabulary(tokens, require_whole(model.min_count, "min_count"))
    if not vocabulary:
        raise ValueError("No word is left to fit: the texts are empty or all stop words.")
    spelling = Spelling(reader.stop_words, negation, reader.phrases, reader.language)
    report = lexicon_report(model.lexicon, vocabulary, tokens, spelling)
    lexicon = word_polarities(report, vocabulary, negation)
    unseen = lexicon.index[len(vocabulary) :].tolist() if calibrates else []
    documents, polarity = encode(tokens, vocabulary), lexicon.to_numpy()[: len(vocabulary)]
    del tokens
    rare = rare_words(documents, copies := duplicates(documents), len(vocabulary))
    pairs, window = model._pairing()
    pipeline = Pipeline(reader, vocabulary, unseen, pairs, window, rare)
    pipeline.require_order(texts)

    labelled = ~np.isnan(scores)
    steers = model._sees_labels and bool(labelled.any())
    backwards, pinned = runs_backwards(polarity, documents, scores), report["found"].any()
    scale = Scale(*ends, backwards, form, int(labelled.sum()), steers or bool(pinned))
    labels, named = scale.to_unit(scores), None
    if seeds:
        named = fit_named(seeds, prose, vocabulary, labels, n_levels, reader.language, seed)

    n_units = int(pipeline.unit_counts(documents).sum())
    fits_lanes = is_gibbs and gibbs_lanes.takes_size(n_topics * n_levels, model._structure)
    n_chains = n_chains or (LANES if fits_lanes and n_units <= MANY_UNITS else FEW_CHAINS)
    _require_memory(n_units, len(labels), len(lexicon), n_topics, n_levels, n_chains, pipeline)
    units = pipeline.units(documents)
    gamma = priors.sentiment_prior(labels if steers else labels * np.nan, n_topics, n_levels, form)
    word_prior = priors.word_prior(beta, polarity, n_levels)
    problem = Problem(*units, np.full(n_topics, alpha), gamma, word_prior, model._structure)
    if method.state_bytes:  # A stretch works on a copy.
        require_memory(2 * n_chains * method.state_bytes(problem), "choose another method")

    sum_rows, chosen = run.word_rows(problem, labelled | (not steers)), None
    if calibrates:
        chosen, places = watched.watch(documents, units, labels, lexicon.fillna(0).to_numpy(), seed)
        sum_rows = sparse.vstack([sum_rows, chosen.sum_rows(pipeline, places, n_units)], "csr")
    if chosen and steers:
        chosen = chosen.with_wording(prose, labels, copies, lexicon.dropna().to_dict(), seed)
    del prose
    schedule = length.capped(schedule, model, n_units)._replace(
        in_lanes=is_gibbs and n_chains >= LANES_FROM
    )
    opening = None
    if is_gibbs and model.init == "search" and search.suits(problem):
        rng = np.random.default_rng([seed, 2])
        opening = search.search(problem, copies, schedule, rng)
        n_settling = min(schedule.n_topic_sweeps, length.SETTLING_SWEEPS)
        schedule = schedule._replace(n_topic_sweeps=n_settling * (not opening.is_by_level))
    if is_gibbs:
        method = topic_method("gibbs", 0, schedule.n_topic_sweeps, schedule.in_lanes)
    rngs = np.random.default_rng(seed).spawn(n_chains)
    chains = run.start(problem, method, schedule, sum_rows, rngs, opening)
    empty_rows = np.flatnonzero(documents.lengths == 0)
    return Start(seed, pipeline, scale, report, empty_rows, chains, chosen, named)


def _sizes(model: Any) -> tuple[int, int]:
    n_topics, n_levels = (require_whole(getattr(model, n), n) for n in ("n_topics", "n_sentiments"))
    if n_topics * n_levels > MAX_CELLS:
        raise ValueError(f"n_topics × n_sentiments must be at most {MAX_CELLS:,}.")
    return n_topics, n_levels


def _require_memory(
    n_units: int,
    n_docs: int,
    n_words: int,
    n_topics: int,
    n_levels: int,
    n_chains: int,
    pipeline: Pipeline,
) -> None:
    n_cells, n_watched = n_topics * n_levels, min(n_units, watched.MAX_UNITS)
    a_chain = 24 * n_units + 24 * n_cells * n_words
    shared = 56 * n_units + 24 * n_docs * n_levels + 48 * n_cells * n_watched
    advice = "lower n_topics, n_sentiments or n_chains, or raise min_count"
    require_memory(
        n_chains * a_chain + shared, "choose a smaller window, " * pipeline.pairs + advice
    )
