"""The built-in corpora. They are simulated from the declarations: nobody wrote these reviews."""

from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from opinionlab.models import example_words
from opinionlab.models.ljst import ljst
from opinionlab.models.shared import Floats, Ints
from opinionlab.models.simulation import simulate
from opinionlab.models.tlcm import tlcm

RARE_SHARE = 0.3  # Of all tokens, when made-up rare words are asked for.
TOKENS_PER_BATCH = 250_000  # TLCM's channel gathers a row for each token.


@dataclass(frozen=True, eq=False)
class Example:
    """A simulated corpus and what was planted in it.

    Attributes:
        description: one sentence to show with any result; it says that the corpus is simulated.
        table: a row a review: text and score, and for TLCM user and item.
        vocabulary: the words, in the order of the last axis of ``planted["word_probs"]``.
        words: [token] word numbers.
        doc_starts: [review + 1] where each review's tokens start.
        planted: the program's Dirichlet sites, by name.
        settings: the program's other arguments, by name.
        names: what the planted topics and sentiments, or classes, users and items are called.
    """

    description: str
    table: pd.DataFrame
    vocabulary: list[str]
    words: Ints
    doc_starts: Ints
    planted: dict[str, Floats]
    settings: dict[str, Any]
    names: dict[str, list[str]]


def hotel_reviews(
    n_docs: int = 2000, *, mean_length: float = 14, n_rare_words: int = 0, seed: int = 0
) -> Example:
    """Reviews scored from 1 to 5, simulated from LJST with five topics and three sentiments.

    `n_rare_words` adds a long tail of made-up words, for a vocabulary of realistic size.
    """
    rng = np.random.default_rng(seed)
    doc_starts = _draw_starts(n_docs, mean_length, rng)
    mixtures = [
        [
            {nouns: 0.4, own: 0.45, common: 0.15}
            for own, common in zip(opinions, example_words.HOTEL_OPINIONS, strict=True)
        ]
        for nouns, *opinions in example_words.HOTEL_TOPICS.values()
    ]
    vocabulary, word_probs = _plant_words(mixtures, n_rare_words, rng)
    scores = rng.integers(1, 6, n_docs)
    closeness_to_level = np.maximum(0, 1 - np.abs((scores[:, None] - 1) / 2 - np.arange(3)))
    settings = {
        "docs": np.repeat(np.arange(n_docs, dtype=np.int32), np.diff(doc_starts)),
        "topic_prior": np.full(len(mixtures), 0.2),
        "sentiment_prior": 0.2 + 10 * closeness_to_level,
        "word_prior": np.full(word_probs.shape[1:], 0.05),
    }
    draws = simulate(partial(ljst, **settings), rng, {"word_probs": word_probs})
    return Example(
        f"{n_docs:,} hotel reviews simulated from LJST; nobody wrote them.",
        pd.DataFrame({"text": _join(vocabulary, draws["word"], doc_starts), "score": 1.0 * scores}),
        vocabulary,
        draws["word"],
        doc_starts,
        {name: draws[name] for name in ("word_probs", "topic_shares", "sentiment_shares")},
        settings,
        {"topic": list(example_words.HOTEL_TOPICS), "sentiment": list(example_words.SENTIMENTS)},
    )


def gear_reviews(
    n_reviews: int = 3000,
    n_users: int = 200,
    n_items: int = 120,
    *,
    mean_length: float = 20,
    n_rare_words: int = 0,
    seed: int = 0,
) -> Example:
    """Reviews of music gear, simulated from TLCM with a 2×2 user map and a 2×3 item map.

    TLCM does not model ratings. Ours add class effects, user and item offsets, and noise.
    """
    if not 1 <= min(n_users, n_items) <= max(n_users, n_items) <= n_reviews:
        raise ValueError("n_users and n_items must lie between 1 and n_reviews.")
    rng = np.random.default_rng(seed)
    doc_starts = _draw_starts(n_reviews, mean_length, rng)
    user_effects, user_words = zip(*example_words.USER_CLASSES.values(), strict=True)
    item_effects, item_words = zip(*example_words.ITEM_CLASSES.values(), strict=True)
    mixtures = [[{theirs: 0.4, its: 0.6} for its in item_words] for theirs in user_words]
    vocabulary, word_probs = _plant_words(mixtures, n_rare_words, rng)
    users, user_classes, user_lift = _plant_members(n_users, n_reviews, user_effects, rng)
    items, item_classes, item_lift = _plant_members(n_items, n_reviews, item_effects, rng)
    planted = {"user_classes": user_classes, "item_classes": item_classes, "word_probs": word_probs}
    settings = {
        "users": np.repeat(users, np.diff(doc_starts)),
        "items": np.repeat(items, np.diff(doc_starts)),
        "n_users": n_users,
        "n_items": n_items,
        "n_words": len(vocabulary),
        "user_grid": example_words.USER_GRID,
        "item_grid": example_words.ITEM_GRID,
        "user_sigma": 0.5,
        "item_sigma": 0.5,
    }
    words = _simulate_in_batches(settings, planted, rng)
    names = {
        "user_class": list(example_words.USER_CLASSES),
        "item_class": list(example_words.ITEM_CLASSES),
        "user": [f"user{number}" for number in range(n_users)],
        "item": [f"item{number}" for number in range(n_items)],
    }
    columns = {
        "text": _join(vocabulary, words, doc_starts),
        "score": np.clip(np.round(rng.normal(3.8 + user_lift + item_lift, 0.5)), 1, 5),
        "user": np.array(names["user"], dtype=object)[users],
        "item": np.array(names["item"], dtype=object)[items],
    }
    description = f"{n_reviews:,} reviews of music gear simulated from TLCM; nobody wrote them."
    table = pd.DataFrame(columns)
    return Example(description, table, vocabulary, words, doc_starts, planted, settings, names)


def _draw_starts(n_docs: int, mean_length: float, rng: np.random.Generator) -> Ints:
    if n_docs < 1 or not mean_length >= 2:
        raise ValueError("A corpus needs at least one review and a mean length of at least 2.")
    return np.concatenate([[0], np.cumsum(2 + rng.poisson(mean_length - 2, n_docs))])


def _plant_words(
    mixtures: list[list[dict[str, float]]], n_rare_words: int, rng: np.random.Generator
) -> tuple[list[str], Floats]:
    """The vocabulary and word_probs, from each cell's word lists and their weights."""
    lists = dict.fromkeys(words for row in mixtures for cell in row for words in cell)
    vocabulary = " ".join(lists).split()
    word_probs = np.zeros((len(mixtures), len(mixtures[0]), len(vocabulary)))
    for row, column in np.ndindex(word_probs.shape[:2]):
        for words, weight in mixtures[row][column].items():
            numbers = [vocabulary.index(word) for word in words.split()]
            decay = 1 / (3 + np.arange(len(numbers)))
            word_probs[row, column, numbers] = weight * decay / decay.sum()
    if not n_rare_words:
        return vocabulary, word_probs
    syllables = ["".join(letters) for letters in product("bdfgklmnprstvz", "aeiou")]
    rare = ["".join(parts) for parts in islice(product(syllables, repeat=4), n_rare_words)]
    tail = rng.gamma(0.3, size=(*word_probs.shape[:2], len(rare))) / (10 + np.arange(len(rare)))
    tail *= RARE_SHARE / tail.sum(axis=-1, keepdims=True)
    return vocabulary + rare, np.concatenate([(1 - RARE_SHARE) * word_probs, tail], axis=-1)


def _plant_members(
    n_members: int, n_reviews: int, effects: tuple[float, ...], rng: np.random.Generator
) -> tuple[Ints, Floats, Floats]:
    """Each review's user (or item), their class shares, and what they add to its rating."""
    activity = rng.lognormal(0, 0.6, n_members)
    others = rng.choice(n_members, n_reviews - n_members, p=activity / activity.sum())
    members = rng.permutation(np.concatenate([np.arange(n_members), others])).astype(np.int32)
    homes = np.eye(len(effects))[rng.integers(len(effects), size=n_members)]
    classes = rng.gamma(0.1 + 8 * homes)
    classes /= classes.sum(axis=1, keepdims=True)
    return members, classes, rng.normal(classes @ effects, 0.2)[members]


def _simulate_in_batches(
    settings: dict[str, Any], planted: dict[str, Floats], rng: np.random.Generator
) -> Ints:
    words = np.empty_like(settings["users"])
    for start in range(0, len(words), TOKENS_PER_BATCH):
        batch = slice(start, start + TOKENS_PER_BATCH)
        tokens = {name: settings[name][batch] for name in ("users", "items")}
        words[batch] = simulate(partial(tlcm, **settings | tokens), rng, planted)["word"]
    return words


def _join(vocabulary: list[str], words: Ints, doc_starts: Ints) -> list[str]:
    tokens = np.array(vocabulary, dtype=object)[words].tolist()
    return [" ".join(tokens[start:end]) for start, end in pairwise(doc_starts.tolist())]
