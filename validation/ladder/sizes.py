"""The checks of a fit, on simulated corpora that take every path which a size selects."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from math import prod
from typing import Any

import numpy as np

from opinionlab.estimators.checking import maps, topics
from opinionlab.estimators.checking.report import Check
from opinionlab.estimators.registry import MAPS, entry
from opinionlab.estimators.topics.priors import sentiment_prior, word_prior
from opinionlab.inference.compiled.draws import FEW
from opinionlab.inference.compiled.lanes import LANES
from opinionlab.inference.ljst import gibbs_dense, gibbs_lanes
from opinionlab.inference.ljst.gibbs import CollapsedGibbs
from opinionlab.inference.ljst.problem import Ints, Problem
from opinionlab.inference.tlcm import em, gibbs, pairs
from opinionlab.inference.tlcm import problem as tlcm
from opinionlab.validation.checks.result import Result
from opinionlab.validation.ladder.corpora import mild

N_SETTLING = 5  # Sweeps before the checks, so that counts are uneven and word lists have gaps.


@dataclass(frozen=True)
class TopicSize:
    """A corpus for a sentiment-topic model.

    Attributes:
        n_units: by default more than two calls of a kernel take, and than 16 bits can number.
        long_document: the units of the last document, if it is to be long.
        topics_alone: whether it stands for the sweeps that ignore sentiment.
        in_lanes: whether the chains are swept side by side.
    """

    model: str
    n_topics: int
    n_sentiments: int
    n_units: int = 70_000
    n_draws: int = 200_000
    long_document: int = 0
    topics_alone: bool = False
    in_lanes: bool = False

    def __str__(self) -> str:
        cells = "topics alone" if self.topics_alone else f"× {self.n_sentiments} cells"
        return f"{self.n_topics} {cells}{', long text' * bool(self.long_document)}"

    def build(self) -> topics.Subject:
        """Texts of uneven lengths, some empty and some labelled, with a lexicon and unequal α."""
        rng, toy, n_words = np.random.default_rng(0), mild(self.model), 2000
        starts = _starts(self.n_units - self.long_document, rng)
        starts = np.append(starts, [self.n_units] * bool(self.long_document)).astype(int)
        labels, polarity = rng.random(len(starts) - 1), rng.uniform(-1, 1, n_words)
        labels[entry(self.model).is_baseline | (rng.random(len(labels)) < 0.5)] = np.nan
        polarity[rng.random(n_words) < 0.95] = np.nan
        problem = Problem(
            _zipf(n_words, (self.n_units, toy.words.shape[1]), rng),
            starts,
            np.linspace(0.05, 0.3, self.n_topics),
            sentiment_prior(labels, self.n_topics, self.n_sentiments, "linear"),
            word_prior(0.01, polarity, self.n_sentiments),
            toy.structure,
        )
        sampler = CollapsedGibbs()
        state = sampler.init(problem, rng)
        for _ in range(N_SETTLING):
            state = sampler.step(problem, state, rng)
        cells = sampler.export(state)["cells"]
        subject = topics.Subject(problem, cells, topics.Stage(problem, self.in_lanes), self.n_draws)
        return subject.topics_alone() if self.topics_alone else subject


@dataclass(frozen=True)
class MapSize:
    """A corpus for TLCM. Common words have several tiles of items, and rare ones part of one."""

    user_grid: tlcm.Grid
    item_grid: tlcm.Grid
    n_tokens: int
    n_words: int
    n_threads: int = 1
    has_priors: bool = True

    def __str__(self) -> str:
        return f"{prod(self.user_grid)} × {prod(self.item_grid)} classes"

    def build(self) -> maps.Subject:
        """The parameters a step from a random start, and classes drawn at them."""
        rng, n_users, n_items = np.random.default_rng(0), 300, 260
        starts = _starts(self.n_tokens, rng)
        owners = (rng.integers(size, size=len(starts) - 1) for size in (n_users, n_items))
        words = _zipf(self.n_words, (self.n_tokens,), rng)
        reviews = tlcm.Reviews(*owners, words, starts, n_users, n_items, self.n_words)  # type: ignore[call-arg, arg-type]
        priors = (0.5, 0.3, 0.02) if self.has_priors else (0, 0, 0)
        problem = tlcm.Problem(reviews, self.user_grid, self.item_grid, 1.0, 0.5, *priors)
        shapes = (n_users, problem.shape[0]), (n_items, problem.shape[1]), problem.shape
        start = tlcm.Params(*(tlcm.normalise(rng.exponential(size=shape)) for shape in shapes))
        params = em.update(problem, start)
        state = gibbs.init(problem, params, rng) if self.has_priors else None
        return maps.Subject(problem, params, state, self.n_threads, n_draws=1)


def default_size(model: str) -> TopicSize:
    """The estimators' 10 × 5 cells."""
    return TopicSize(model, 10, 5)


def gibbs_sizes(model: str) -> list[TopicSize]:
    """One for each compiled form of the dense kernel, and for each way into the sparse one."""
    most_rows = gibbs_dense.MAX_CELLS[mild(model).words.shape[1]] // LANES
    return [
        default_size(model),  # Seven unrolled rows, of which the last is mostly padding.
        TopicSize(model, 10, 3),  # Four unrolled rows.
        TopicSize(model, 10, 5, topics_alone=True),  # A loop over few rows.
        TopicSize(model, most_rows, LANES, n_draws=1),  # A loop over the most rows, unpadded.
        TopicSize(model, 10, 5, long_document=gibbs_dense.MAX_DOC_UNITS + 1),  # Sparse.
        many_cells(model),
    ]


def lane_sizes(model: str) -> list[TopicSize]:
    """One for each compiled form of the lanes, from the default's to a loop over the most cells."""
    sizes = [*gibbs_sizes(model)[:3], TopicSize(model, gibbs_lanes.MAX_CELLS // 8, 8, n_draws=1)]
    return [replace(size, in_lanes=True) for size in sizes if gibbs_lanes.takes(mild(model))]


def lane_checks(model: str) -> Iterator[tuple[Check, bool]]:
    """Those of the lanes, and whether each is quick. Each form takes seconds to compile."""
    for size in lane_sizes(model):
        code, is_default = f"Gibbs in lanes, {size}", size.n_sentiments == 5
        yield from ((check, is_default) for check in deferred(topics.lane_checks(code, size)))
        exact = Check(code, "conditional in double precision", topics.check_in_double, size)
        yield from ((check, False) for check in deferred([exact]))


def many_cells(model: str) -> TopicSize:
    """Sparse, past 8 bits a cell, with long searches and several blocks of responsibilities."""
    return TopicSize(model, FEW + 1, 4, n_draws=1)


# With the most blocks of words that EM ever makes.
DEFAULT_MAPS = MapSize(
    (5, 5), (4, 4), 36_000, pairs.MAX_BLOCKS * pairs.MIN_BLOCK_COST // pairs.WORD_COST, n_threads=2
)
PLAIN_MAPS = MapSize((2, 3), (1, 3), 70_000, 500, has_priors=False)  # Two blocks on one thread.
SAMPLED_MAPS = (
    MapSize((5, 5), (4, 4), 6000, 500),
    MapSize((1, FEW + 1), (1, 2), 6000, 500),  # Classes are drawn by a search that stops early.
    MapSize((1, 3), (2, 1), 70_000, 500),
)


def checks(model: str) -> Iterator[Check]:
    """All of one model's. A corpus is made only when its first check runs."""
    found: list[Check] = []
    if entry(model).family is MAPS:
        for maps_size in (DEFAULT_MAPS, PLAIN_MAPS):
            found += maps.em_checks(f"EM, {maps_size}", maps_size)
        for maps_size in SAMPLED_MAPS:
            n_classes = prod(maps_size.user_grid), prod(maps_size.item_grid)
            found += maps.gibbs_checks(f"Gibbs, {maps_size}", maps_size, n_classes)
        return deferred(found)
    for size in gibbs_sizes(model):
        found += topics.gibbs_checks(f"Gibbs, {size}", size)
        if size in (default_size(model), many_cells(model)):
            found += [
                Check(f"log joint, {size}", "joint", topics.check_joint, size),
                *topics.em_checks(f"MAP-EM, {size}", size),
                Check(f"blocked Gibbs, {size}", "draws", topics.check_blocked, size, True),
                Check(f"CVB0, {size}", "conditional", topics.check_cvb0, size),
            ]
    return deferred(found)


def deferred(found: list[Check], **changes: Any) -> Iterator[Check]:
    """Checks whose subjects are sizes, made to build them. `changes` plant other code."""
    return (check._replace(function=partial(_run, check.function, changes)) for check in found)


def _run(check: Callable[..., Result], changes: dict, size: Any, *arguments: Any) -> Result:
    return check(replace(_built(size), **changes) if changes else _built(size), *arguments)


@lru_cache(maxsize=1)
def _built(size: TopicSize | MapSize) -> Any:
    return size.build()


def _starts(n_units: int, rng: np.random.Generator) -> Ints:
    """[doc + 1] for documents of about 40 units."""
    return np.sort([0, n_units, *rng.integers(n_units, size=n_units // 40)])


def _zipf(n_words: int, shape: tuple[int, ...], rng: np.random.Generator) -> Ints:
    """Words whose frequency falls with their rank, in no order."""
    weights = rng.permutation(1 / np.arange(1, n_words + 1))
    return rng.choice(n_words, shape, p=weights / weights.sum())
