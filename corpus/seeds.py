"""The words and phrases by which a user names topics, and where a corpus holds them."""

import re
import warnings
from collections.abc import Collection, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy import simplemma

from opinionlab.corpus.language import has_dictionary
from opinionlab.corpus.negation import NEGATED
from opinionlab.corpus.notices import OpinionlabWarning
from opinionlab.corpus.splitting import COMMA, FULL_STOP, is_unspaced, normalise, split
from opinionlab.corpus.tokens import Prose

SHARED_LETTERS = 3  # Only a word that begins as a seed does is looked up as one of its forms.
MAX_ENDING, MIN_STEM = 2, 4
_JAPANESE_FORM = re.compile("([\u3400-\u9fff]+)[ぁ-ゖ]+")  # A stem, and an ending that changes.
RESERVED = {"texts", "prediction", "baseline", "rest", "context", "words"}


class Seed(NamedTuple):
    """One word or phrase: the number of its topic, and for each of its words the forms."""

    topic: int
    forms: tuple[frozenset[str], ...]


def checked_seeds(setting: Any) -> dict[str, list[str]]:
    """The setting `topic_seeds` as a list of seeds for each name."""
    if setting is None:
        return {}
    if not isinstance(setting, Mapping) or not all(map(_is_entry, setting.items())):
        raise ValueError(
            'topic_seeds must map names to lists of words, as in {"service": ["waiter", "staff"]}.'
        )
    seeds = {name: list(dict.fromkeys(words)) for name, words in setting.items()}
    if numeric := [name for name in seeds if name.strip().isdecimal()]:
        raise ValueError(f"Numbers name the free topics, so call {numeric[0]!r} something else.")
    if taken := sorted(RESERVED & seeds.keys()):
        raise ValueError(f"{taken[0]!r} names a column of the results, so call it something else.")
    return {name: sorted(w) if isinstance(setting[name], set) else w for name, w in seeds.items()}


def find_seeds(
    seeds: dict[str, list[str]], prose: Prose, language: str | None
) -> tuple[tuple[Seed, ...], pd.DataFrame]:
    """The seeds in all their forms, and a row for each: its `topic`, `seed`, `forms` and `texts`.

    A seed that no text holds is told in a warning, and a topic with none is refused.
    """
    terms = {term.removeprefix(NEGATED) for term in prose.tokens.terms}
    found, rows, owners = [], [], dict[Any, str]()
    for topic, (name, entries) in enumerate(seeds.items()):
        for entry in entries:
            seed = Seed(topic, _forms_of_entry(entry, terms, language))
            for words in product(*seed.forms) if seed.forms else ():
                if owners.setdefault(words, name) != name:
                    raise ValueError(
                        f"{' '.join(words)!r} seeds both {owners[words]!r} and {name!r}."
                    )
            n_texts = len(np.unique(prose.rows[_matches(seed, prose)]))
            forms = " ".join("/".join(sorted(each & terms)) for each in seed.forms) * bool(n_texts)
            found.append(seed)
            rows.append((name, entry, forms, n_texts))
    report = pd.DataFrame(rows, columns=["topic", "seed", "forms", "texts"])
    for name, n_texts in report.groupby("topic", sort=False)["texts"].sum().items():
        if not n_texts:
            raise ValueError(f"No text holds a seed of {name!r}: {', '.join(seeds[str(name)])}.")
    if missing := report["seed"][report["texts"] == 0].tolist():
        message = (
            f"No text holds the seed{'s' * (len(missing) > 1)} {', '.join(map(repr, missing))}."
        )
        warnings.warn(message, OpinionlabWarning, stacklevel=5)  # The line that calls fit.
    return tuple(found), report


def seeded_topics(seeds: tuple[Seed, ...], prose: Prose) -> NDArray[np.int32]:
    """[token] the topic of the seed that it belongs to, or −1. The longer seed wins."""
    topics = np.full(len(prose.is_topical), -1, np.int32)
    for seed in sorted(seeds, key=lambda seed: len(seed.forms)):
        topics[_matches(seed, prose)[:, None] + np.arange(len(seed.forms))] = seed.topic
    return topics


def relatives(seeds: tuple[Seed, ...], words: list[str], n_topics: int) -> NDArray[np.bool_]:
    """[word, topic] whether it holds the stem of a seed, as "overpriced" does."""
    related = np.zeros((len(words), n_topics), bool)
    for topic, forms in seeds:
        if len(forms) == 1:
            stem = min(sorted(forms[0]), key=len).removesuffix("e")
            if len(stem) >= (2 if is_unspaced(stem[:1]) else MIN_STEM):
                related[:, topic] |= [stem in word for word in words]
    return related


def _is_entry(entry: tuple[Any, Any]) -> bool:
    name, words = entry
    is_list = isinstance(words, Collection) and not isinstance(words, str) and len(words) > 0
    return isinstance(name, str) and is_list and all(isinstance(word, str) for word in words)


def _forms_of_entry(
    entry: str, terms: set[str], language: str | None
) -> tuple[frozenset[str], ...]:
    plain = normalise(entry).strip()
    if any(term.lower() == plain for term in terms):  # Token lists are not cut up.
        return (_forms(plain, terms, language),)
    forms = list[frozenset[str]]()
    for piece in plain.split():
        words = [w for w in split(piece, True, language) if w not in (FULL_STOP, COMMA)]
        if not words:  # Such as a number, which no text keeps.
            return ()
        forms += (_forms(word, terms, language) for word in words)
        if piece.endswith("*"):
            forms[-1] |= {term for term in terms if term.lower().startswith(words[-1])}
    return tuple(forms)


def _forms(word: str, terms: set[str], language: str | None) -> frozenset[str]:
    """The word, and the terms that are its forms."""
    if inflected := _JAPANESE_FORM.fullmatch(word):
        return frozenset({word, *filter(re.compile(f"{inflected[1]}[ぁ-ゖ]*").fullmatch, terms)})
    near = [term for term in terms if term.lower().startswith(word[:SHARED_LETTERS])]
    knows = language is not None and has_dictionary(language)

    def lemma(term: str) -> str:
        return simplemma.lemmatize(term.lower(), str(language)).lower() if knows else term.lower()

    # "Prices" is as good a seed as "price", but "parking" is not "park".
    lemmas = {word, lemma(word)} if len(word) - len(lemma(word)) <= MAX_ENDING else {word}
    return frozenset({word, *(term for term in near if {term.lower(), lemma(term)} & lemmas)})


def _matches(seed: Seed, prose: Prose) -> NDArray[np.intp]:
    """The tokens at which it begins."""
    (terms, words, starts), places = prose.tokens, np.zeros(0, np.intp)
    for offset, forms in enumerate(seed.forms):
        fits = np.array([term.removeprefix(NEGATED) in forms for term in terms], bool)
        if not offset:
            places = np.flatnonzero(fits[words])
        places = places[places + offset < starts[np.searchsorted(starts, places, "right")]]
        places = places[fits[words[places + offset]]]
    return places
