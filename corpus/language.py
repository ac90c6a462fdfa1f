"""The language of a corpus, and whether the English lexicon may be applied to it."""

import re
from collections import Counter
from typing import Any

import numpy as np
lazy import simplemma
lazy import stopwordsiso

from opinionlab.corpus.grammar import GRAMMARS
from opinionlab.corpus.lexicon import polarities
from opinionlab.corpus.negation import NEGATED
from opinionlab.corpus.stop_words import FILLERS, FUNCTION_WORDS, listed
from opinionlab.corpus.texts import as_rows
from opinionlab.corpus.tokens import Tokens, tokenize

N_SAMPLED = 1000  # Texts from which the language is told.
# A language's stop words are about half of its texts. English ones that have lost theirs share up
# to a tenth with some other language.
MIN_STOP_SHARE, MIN_STOP_WORDS = 0.2, 4
# The first of these scripts that so large a share of the words has names the language.
SCRIPTS = {
    "ja": ("[\u3041-\u30ff]", 0.2),
    "zh": ("[\u3400-\u9fff]", 0.4),
    "th": ("[\u0e00-\u0e7f]", 0.4),
    "lo": ("[\u0e80-\u0eff]", 0.4),
    "my": ("[\u1000-\u109f]", 0.4),
    "km": ("[\u1780-\u17ff]", 0.4),
    "ko": ("[\uac00-\ud7a3]", 0.4),
}
N_JUDGED = 300  # The commonest words decide.
# Our own lists hold nearly half of the words of English reviews, and under 5% of foreign ones.
SURE_SHARE, SURE_WORDS = 0.3, 30
# The dictionary knows over 90% of English words or stems, and under a third of those of French,
# German, Spanish or Italian.
MIN_KNOWN_SHARE = 0.7
# The dictionary knows these too, but they are nearly always another language's.
FOREIGN_WORDS = frozenset(
    """al au avec bien bon ce con da das de del der des di die du el en es est et il ist je la las
    le les los mais mit ne pas por que se sur un und une""".split()  # noqa: SIM905
)
STEM_ENDINGS = ("", "e", "y", "ed", "ous", "ate", "ent", "ence")  # What stemmers cut off.
# A language's function words, and its common words that the built-in lexicon also holds.
FALSE_FRIENDS = {
    "German": ("und ist nicht ich sehr das der", "die dies fall falls fast hell"),
    "Dutch": ("het een niet ik zijn voor", "die"),
    "French": ("est pas je très une pour avec", "dont fond lame pain"),
    "Italian": ("che molto della sono anche questo", "care fine"),
}
MIN_FOREIGN_SHARE = 0.003  # Those function words are about a tenth of their language's words.


def language_of(setting: Any, texts: Any) -> str | None:
    """The ISO 639-1 code that the setting `language` stands for, or None for no language."""
    if isinstance(setting, str) and setting == "auto":
        rows = as_rows(texts)
        return detect(tokenize(rows[:: 1 + len(rows) // N_SAMPLED], language=None))
    if setting is None or (isinstance(setting, str) and _is_supported(setting)):
        return setting
    raise ValueError(
        f'language must be "auto", None, or a code such as "en", "de" or "ja", not {setting!r}.'
    )


def detect(tokens: Tokens) -> str:
    """By the script, or else by whose stop words are the most frequent. In doubt it is English."""
    totals = np.bincount(tokens.words, minlength=len(tokens.terms)).tolist()
    counts = Counter(dict(zip(tokens.terms, totals, strict=True)))
    for language, (script, least) in SCRIPTS.items():
        written = (n for term, n in counts.items() if not term.isascii() and re.match(script, term))
        if sum(written) > least * counts.total():
            return language

    def share(stop_words: frozenset[str]) -> float:
        found = [counts[word] for word in stop_words & counts.keys() if len(word) > 1]
        return sum(found) / counts.total() if len(found) >= MIN_STOP_WORDS else 0

    shares = {"en": max(share(FILLERS), MIN_STOP_SHARE)}
    if shares["en"] < 0.5:
        shares |= {code: share(listed(code)) for code in sorted(stopwordsiso.langs() - {"en"})}
    return max(shares, key=shares.__getitem__)


def word_counts(tokens: Tokens) -> Counter[str]:
    """How often each word occurs, in lower case and negated or not. Symbols and codes are none."""
    counts: Counter[str] = Counter()
    totals = np.bincount(tokens.words, minlength=len(tokens.terms)).tolist()
    for term, total in zip(tokens.terms, totals, strict=True):
        for word in term.lower().removeprefix(NEGATED).replace("_", " ").split():
            if total and len(word) > 1 and word[0].isalpha() and not word[-1].isdigit():
                counts[word] += total
    return counts


def is_english(counts: Counter[str]) -> bool:
    """Whether the commonest words are English words, or their stems. No words at all will do."""
    common = dict(counts.most_common(N_JUDGED))
    total, english = sum(common.values()), common.keys() - FOREIGN_WORDS
    ours = english & {*FUNCTION_WORDS, *polarities("english")}
    if len(ours) >= SURE_WORDS and sum(common[word] for word in ours) >= SURE_SHARE * total:
        return True  # This spares loading the dictionary.
    known = ours.union(filter(_is_known, english - ours))
    return sum(common[word] for word in known) >= MIN_KNOWN_SHARE * total


def false_friends(counts: Counter[str]) -> dict[str, str]:
    """The built-in entries that are common words of a language in the corpus, with its name."""
    found: dict[str, str] = {}
    for language, (markers, words) in FALSE_FRIENDS.items():
        seen = [counts[marker] for marker in markers.split() if counts[marker]]
        if len(seen) >= 3 and sum(seen) >= MIN_FOREIGN_SHARE * counts.total():
            found = dict.fromkeys(words.split(), language) | found
    return found


def has_dictionary(language: str | None) -> bool:
    """Whether simplemma knows the language's words."""
    try:
        simplemma.is_known("a", str(language))
    except ValueError:
        return False
    return True


def _is_supported(language: str) -> bool:
    return language in GRAMMARS or language in stopwordsiso.langs() or has_dictionary(language)


def _is_known(word: str) -> bool:
    word = word.partition("'")[0].rstrip(".,;:!?")
    endings = STEM_ENDINGS if len(word) > 3 else ("",)
    forms = [word + ending for ending in endings] + [word[:-1] + "y"] * word.endswith("i")
    return word.isascii() and any(simplemma.is_known(form, "en") for form in forms)
