"""From text to tokens, in any script, keeping what carries opinion.

Text is cut at white space by Arrow. Only the distinct pieces then pass through Python, so the
cost follows the vocabulary more than the corpus.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from opinionlab.corpus.documents import Documents, ranges, starts_of
from opinionlab.corpus.texts import Row, as_rows


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STOP_WORDS = _words(
    """a about after an and any are as at be been before being by can did do does doing during each
    for from had has have having he he'd he'll he's her here here's hers herself him himself his
    how i i'd i'll i'm i've im in into is it it'll it's its itself ive me my myself of on onto or
    our ours ourselves she she'd she'll she's than that that's the their theirs them themselves
    then there there's these they they'd they'll they're they've this those through to upon us was
    we we'd we'll we're we've were what what's when where which while who who's whom whose will
    with you you'd you'll you're you've your yours yourself"""
)
NEGATORS = _words(
    """not no never cannot without neither nor hardly barely aint arent cant couldnt didnt doesnt
    dont hadnt hasnt havent isnt shouldnt wasnt werent wont wouldnt"""
)
NEGATED = "not_"  # Put before a negated word.
NEGATION_SCOPE = 2  # How many tokens a negator reaches, stop words apart.

_CLAUSE_END = "."
_BOUNDARIES = (_CLAUSE_END, "but")  # No negation reaches past these.
_BATCH = 50_000  # Texts cut at a time, to bound memory.
# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\U00020000-\U0003134f"
)
_EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff"


class Tokens(NamedTuple):
    """Tokenised documents: `words` numbers the distinct `terms`, and `starts` parts documents."""

    terms: list[str]
    words: NDArray[np.int32]
    starts: NDArray[np.int64]

    def lists(self) -> list[list[str]]:
        """Each document as a list of strings."""
        flat = np.array(self.terms, dtype=object)[self.words].tolist()
        return [flat[a:b] for a, b in zip(self.starts[:-1], self.starts[1:], strict=True)]

    def rewrite(self, change: Callable[[str], str | None]) -> Tokens:
        """Replace each distinct term by ``change(term)``, dropping it where that is None."""
        numbers, terms = _number([change(term) for term in self.terms])
        words = numbers[self.words]
        return Tokens(terms, *Documents(words, self.starts).keep(words >= 0))


def tokenize(
    texts: Iterable[Any],
    *,
    stop_words: Collection[str] = frozenset(),
    negation: bool = False,
    symbols: bool = False,
    phrases: bool = True,
    inert: Collection[str] = frozenset(),
) -> Tokens:
    """Lower-case and split texts. Token lists stay as they are; a missing text is empty.

    Args:
        texts: strings, lists of sentences, or lists of tokens.
        stop_words: words to leave out of texts. A negator among them still negates.
        negation: write "not_good" for "good" shortly after an English negator in its clause.
        symbols: keep emoticons, emoji, "!" and "?".
        phrases: whether a token may hold several words; see `as_rows`.
        inert: words that neither begin nor end a negation, though they would in English.
    """
    stop_words, inert = frozenset(map(normalise, stop_words)), frozenset(map(normalise, inert))
    steering = {word for word in stop_words - inert if _negates(word) or word in _BOUNDARIES}
    first_out, last_out = stop_words - steering, {_CLAUSE_END, *steering}

    def read(strings: list[str]) -> Tokens:
        pieces = _cut(strings)
        parts = [_split(piece, symbols) for piece in pieces.terms]
        tokens = _expand(pieces, [[t for t in part if t not in first_out] for part in parts])
        if negation:
            tokens = _mark_negation(tokens, inert)
        return tokens.rewrite(lambda term: None if term in last_out else term)

    return read_rows(as_rows(texts, phrases), read)


def read_rows(rows: list[Row], read: Callable[[list[str]], Tokens]) -> Tokens:
    """The tokens that `read` finds in the rows that are strings, and the others' own."""
    strings = [row for row in rows if isinstance(row, str)]
    if len(strings) == len(rows):
        return read(strings)
    lists = [row for row in rows if not isinstance(row, str)]
    words, terms = _number(list(chain.from_iterable(lists)))
    given = Tokens(list(map(str, terms)), words, starts_of([len(row) for row in lists]))
    if not strings:
        return given
    found = read(strings)
    both = Documents(
        np.concatenate([given.words, found.words + len(terms)]),
        np.concatenate([given.starts[:-1], found.starts + len(words)]),
    )
    places = np.argsort([isinstance(row, str) for row in rows], kind="stable").argsort()
    return Tokens(given.terms + found.terms, *both.take(places)).rewrite(str)


def normalise(text: str) -> str:
    """One spelling for every letter case, apostrophe, HTML entity and Unicode form."""
    return unicodedata.normalize("NFKC", html.unescape(text)).lower().replace("’", "'")


def from_counts(matrix: Any, terms: Sequence[str] | None = None) -> Tokens:
    """Tokens from a [doc, term] matrix of counts. Unnamed terms go by their column numbers."""
    counts = sparse.csr_array(matrix).sorted_indices()
    if not (
        np.isfinite(counts.data) & (counts.data >= 0) & (counts.data == counts.data.round())
    ).all():
        raise ValueError("A count matrix must hold whole numbers from 0 up, not tf-idf weights.")
    names = [str(term) for term in (range(counts.shape[1]) if terms is None else terms)]
    if len(set(names)) != counts.shape[1] or len(names) != counts.shape[1]:
        raise ValueError(f"The matrix needs {counts.shape[1]} distinct terms, one for each column.")
    repeats = counts.data.astype(np.int64)
    words = np.repeat(counts.indices, repeats).astype(np.int32)
    return Tokens(names, words, starts_of(repeats)[counts.indptr])


def _number(terms: list[Any]) -> tuple[NDArray[np.int32], list[str]]:
    numbers, distinct = pd.factorize(np.array(terms, dtype=object))
    return numbers.astype(np.int32), distinct.tolist()


def _cut(rows: list[str]) -> Tokens:
    """Cut at white space and number the distinct pieces."""
    # Half an emoji, left by cutting a text short, is not UTF-8.
    rows = [row if row.isascii() else row.encode(errors="ignore").decode() for row in rows]
    cut = pa.chunked_array(
        pc.utf8_split_whitespace(pa.array(rows[first : first + _BATCH], pa.large_string()))
        for first in range(0, len(rows), _BATCH)
    )
    pieces = pc.list_flatten(cut).dictionary_encode().combine_chunks()
    starts = starts_of(pc.list_value_length(cut).to_numpy())
    return Tokens(pieces.dictionary.to_pylist(), pieces.indices.to_numpy(), starts)


@cache
def _pattern() -> re.Pattern[str]:
    # Python's \w leaves out combining marks, and so would cut Hindi or Arabic words apart.
    marks = "".join(c for c in map(chr, range(0x300, 0x1E00)) if unicodedata.category(c)[0] == "M")
    letter = rf"(?:[^\W_{_UNSPACED}]|[{marks}])"
    return re.compile(
        rf"""(?P<skip>(?:https?://|www\.)[!-~]+|@[a-z0-9_]+|</?[a-z]+/?>|^<br$|<br$|\d+[.,:]\d+)
        |(?P<symbol>[:;=]-?(?:[()]|[dp/](?!\w))|<3|[!?{_EMOJI}])
        |(?P<unspaced>[{_UNSPACED}]+)
        |(?P<word>{letter}+(?:'{letter}+)*)
        |(?P<end>[.,;:()。、])""",
        re.VERBOSE,
    )


def _split(piece: str, symbols: bool) -> list[str]:
    """The terms of a piece of text that has no white space."""
    if piece.isascii() and piece.isalpha():
        return [piece.lower()]
    terms: list[str] = []
    for match in _pattern().finditer(normalise(piece)):
        text, kind = match.group(), match.lastgroup
        if kind == "word" and not text.isdigit():
            terms.append(text)
        elif kind == "unspaced":  # Overlapping pairs of characters stand in for words.
            terms += [text[i : i + 2] for i in range(max(len(text) - 1, 1))]
        elif kind == "symbol" and symbols and (symbol := text.replace("-", "")) not in terms:
            terms += [_CLAUSE_END, symbol, _CLAUSE_END]
        elif kind in ("symbol", "end"):
            terms.append(_CLAUSE_END)
    return terms


def _expand(pieces: Tokens, parts: list[list[str]]) -> Tokens:
    """Replace each piece by the terms that it splits into."""
    numbers, terms = _number(list(chain.from_iterable(parts)))
    part_starts = starts_of([len(part) for part in parts])
    lengths = np.diff(part_starts)[pieces.words]
    words = numbers[ranges(part_starts[pieces.words], lengths)]
    return Tokens(terms, words, starts_of(lengths)[pieces.starts])


def _negates(term: str) -> bool:
    return term in NEGATORS or term.endswith("n't")


def _mark_negation(tokens: Tokens, inert: Collection[str]) -> Tokens:
    negator = np.array([_negates(t) and t not in inert for t in tokens.terms], dtype=bool)
    boundary = np.array([t in _BOUNDARIES and t not in inert for t in tokens.terms], dtype=bool)
    reachable = ~(negator | boundary)[tokens.words]
    reachable[tokens.starts[tokens.starts < len(reachable)]] = False
    front, negated = negator[tokens.words], np.zeros_like(reachable)
    for _ in range(NEGATION_SCOPE):
        front = np.roll(front, 1) & reachable
        negated |= front
    marked, which = np.unique(tokens.words[negated], return_inverse=True)
    words = tokens.words.copy()
    words[negated] = len(tokens.terms) + which
    return Tokens(tokens.terms + [NEGATED + tokens.terms[t] for t in marked], words, tokens.starts)
