"""A result as tables to read. They describe the pooled chains after a search, else the best one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import entr, ndtri

from opinionlab.analysis import topics
from opinionlab.analysis.alignment import Alignment, align_topics
from opinionlab.analysis.diagnostics import MIN_DRAWS
from opinionlab.analysis.intervals import bounded, tail
from opinionlab.corpus.pipeline import Pipeline
from opinionlab.estimators.topics import uncertainty
from opinionlab.estimators.topics.named import Named
from opinionlab.estimators.topics.scale import Scale
from opinionlab.inference.ljst.problem import Floats
from opinionlab.inference.ljst.result import Result
from opinionlab.inference.ljst.stability import chain_stability

MIN_UNLABELLED_UNITS = 200  # Unlabelled texts weigh as this many units, or a tenth of the labelled.
SHARES, SCORES = ([name, f"{name}_lower", f"{name}_upper"] for name in ("share", "score"))


def topic_words(result: Result) -> Floats:
    """[topic, word] mean counts."""
    return result.word_counts().sum(axis=1)


def topic_index(result: Result, named: Named | None) -> pd.Index:
    """The names of the named topics, and then the numbers of the free ones."""
    numbers = pd.RangeIndex(result.shape[0], name="topic")
    return pd.Index([*named.names, *numbers], object, name="topic") if named else numbers


def leading_words(
    result: Result, named: Named | None, pipeline: Pipeline, n_words: int, relevance: float
) -> pd.DataFrame:
    """A row of words for each topic."""
    choice = pipeline.vocabulary, n_words, relevance, pipeline.rare
    parts = [topics.top_words(named.counts.T, *choice)[:-1]] if named else []
    free = topics.top_words(topic_words(result), *choice)
    return pd.concat([*parts, free]).set_axis(topic_index(result, named))


def level_words(result: Result) -> Floats:
    """[topic, sentiment, word] what each level means. Unlabelled texts choose levels too freely."""
    sums = result.sums().sum(axis=(1, 2, 3))
    unlabelled, labelled = sums / sums.sum() * result.cell_counts[0, 0].sum()
    weight = max(labelled / 10, MIN_UNLABELLED_UNITS) / max(unlabelled, 1)
    return result.word_counts(weight=min(weight, 1))


def cell_shares(result: Result) -> Floats:
    """[topic, sentiment] each cell's share of the corpus."""
    levels = level_words(result).sum(axis=2) + 1e-12
    counts = topic_words(result).sum(axis=1)[:, None] * levels / levels.sum(axis=1)[:, None]
    return counts / counts.sum()


def alignment(result: Result) -> Alignment:
    """How each chain's topics match the best one's, by their words and whatever α was learned."""
    word_probs = [result.word_probs(chain) for chain in range(result.n_chains)]
    alike = replace(result, topic_prior=np.ones_like(result.topic_prior))
    return align_topics(word_probs, alike, reference=result.best_chain, sizes=cell_shares(result))


def stability(result: Result) -> Floats:
    """[topic] from independent searches, or else from the chains, which then are independent."""
    if result.stability is not None:
        return result.stability
    counts = np.array([result.topic_words(chain) for chain in range(result.n_chains)])
    return chain_stability(counts, result.best_chain)


def top_words(
    result: Result,
    named: Named | None,
    scale: Scale,
    pipeline: Pipeline,
    n_words: int,
    relevance: float,
) -> pd.DataFrame:
    """A row of words for each topic and sentiment. A named topic has none without labels."""
    counts = [np.moveaxis(named.level_counts, 0, 2)] if named else []
    rows = (each.reshape(-1, result.shape[2]) for each in (*counts, level_words(result)))
    choice = pipeline.vocabulary, n_words, relevance, pipeline.rare
    words = pd.concat(topics.top_words(each, *choice) for each in rows)
    index = topic_index(result, named), scale.level_names(result.shape[1])
    return words.set_axis(pd.MultiIndex.from_product(index))


def overview(result: Result, named: Named | None, scale: Scale, level: float) -> pd.DataFrame:
    """A row for each topic, without its words. Named topics take their shares first."""
    cells, draws = cell_shares(result), uncertainty.topic_draws(result, scale)
    values = scale.level_scores(cells.shape[1])
    levels = (cells + 1e-12) @ values / (cells + 1e-12).sum(axis=1)
    if result.text_shifts is not None:
        levels = (levels + result.text_shifts * np.ptp(values[:2])).clip(values[0], values[-1])
    shares = cells.sum(axis=1)
    columns = {
        "share": shares,
        "score": scale.from_unit(levels) * np.where(scale.pinned & (shares > 0), 1, np.nan),
        "stability": stability(result),
    }
    has_draws = result.samples and result.n_kept >= MIN_DRAWS
    errors = {"share": 0, "score": uncertainty.label_errors(result, scale)}
    for name in ("share", "score"):
        bounds = uncertainty.interval(getattr(draws, name), columns[name], errors[name], level)
        columns[f"{name}_lower"], columns[f"{name}_upper"] = bounds * (1 if has_draws else np.nan)
    table = pd.DataFrame(columns)
    if named:
        table[SHARES] *= 1 - named.shares.sum()
        table = pd.concat([_of_named(named, scale, level), table])[list(columns)]
    table[SHARES], table[SCORES] = (
        table[SHARES].clip(0, 1),
        table[SCORES].clip(scale.low, scale.high),
    )
    return table.set_axis(topic_index(result, named))


def _of_named(named: Named, scale: Scale, level: float) -> pd.DataFrame:
    reach, width = ndtri(tail(level)), scale.high - scale.low
    columns = bounded("share", named.shares, reach * named.share_errors)
    columns |= bounded("score", scale.from_unit(named.scores), reach * width * named.score_errors)
    return pd.DataFrame(columns | {"stability": named.stability})


def traces(result: Result, scale: Scale, with_cells: bool) -> dict[str, Any]:
    """Keywords for `diagnose` and `to_arviz`: the quantities that renumbering cannot change."""
    n_topics, n_levels, _ = result.shape
    cells = result.cell_counts / result.cell_counts[0, 0].sum()
    cells = cells.reshape(*result.log_joints.shape, n_topics, n_levels)
    found = {"log_joint": result.log_joints}
    if n_topics > 1:
        found["topic_entropy"] = entr(cells.sum(axis=3)).sum(axis=2)
    if n_levels > 1 and scale.pinned:
        found["sentiment_share"] = cells.sum(axis=2)
    if with_cells:
        found["cell_share"] = alignment(result).cells(cells, axis=2)
    return {
        "traces": found,
        "n_warmup": result.log_joints.shape[1] - result.n_kept,
        "dims": {"sentiment_share": ["sentiment"], "cell_share": ["topic", "sentiment"]},
        "coords": {"sentiment": scale.level_names(n_levels)},
    }


def pyldavis_inputs(
    result: Result, vocabulary: list[str], topic_shares: Floats, lengths: Any
) -> dict[str, Any]:
    """Keywords for ``pyLDAvis.prepare``, given the training documents' shares and lengths."""
    counts = topic_words(result)
    words = counts + result.word_prior.sum(axis=0)
    return {
        "topic_term_dists": words / words.sum(axis=1, keepdims=True),
        "doc_topic_dists": topic_shares,
        "doc_lengths": lengths,
        "vocab": vocabulary,
        "term_frequency": counts.sum(axis=0),
        "sort_topics": False,
        "start_index": 0,
    }
