"""Whether a corpus is in English, so that English word lists may be applied to it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
lazy import simplemma

from opinionlab.corpus.lexicon import polarities
from opinionlab.corpus.preparation import ENGLISH_STOP_WORDS
from opinionlab.corpus.tokens import NEGATED, Tokens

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
# English negators that mean something else where the words on the right do the negating: "no" is
# "in the" in Portuguese and "well" in Polish, and "dont" is "whose" in French.
FALSE_NEGATORS = {"no": ("não", "nao", "nie"), "dont": ("pas",)}
# A language's function words, and its common words that the built-in lexicon also holds.
FALSE_FRIENDS = {
    "German": ("und ist nicht ich sehr das der", "die dies fall falls fast hell"),
    "Dutch": ("het een niet ik zijn voor", "die"),
    "French": ("est pas je très une pour avec", "dont fond lame pain"),
    "Italian": ("che molto della sono anche questo", "care fine"),
}
MIN_FOREIGN_SHARE = 0.003  # Those function words are about a tenth of their language's words.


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
    ours = english & {*ENGLISH_STOP_WORDS, *polarities("english")}
    if len(ours) >= SURE_WORDS and sum(common[word] for word in ours) >= SURE_SHARE * total:
        return True  # This spares loading the dictionary.
    known = ours.union(filter(_is_known, english - ours))
    return sum(common[word] for word in known) >= MIN_KNOWN_SHARE * total


def false_negators(counts: Mapping[str, int]) -> frozenset[str]:
    """The English negators that do not negate in a corpus of another language."""
    return frozenset(
        word
        for word, own in FALSE_NEGATORS.items()
        if 0 < counts.get(word, 0) < 2 * sum(counts.get(negator, 0) for negator in own)
    )


def false_friends(counts: Counter[str]) -> dict[str, str]:
    """The built-in entries that are common words of a language in the corpus, with its name."""
    found: dict[str, str] = {}
    for language, (markers, words) in FALSE_FRIENDS.items():
        seen = [counts[marker] for marker in markers.split() if counts[marker]]
        if len(seen) >= 3 and sum(seen) >= MIN_FOREIGN_SHARE * counts.total():
            found = dict.fromkeys(words.split(), language) | found
    return found


def _is_known(word: str) -> bool:
    word = word.partition("'")[0].rstrip(".,;:!?")
    endings = STEM_ENDINGS if len(word) > 3 else ("",)
    forms = [word + ending for ending in endings] + [word[:-1] + "y"] * word.endswith("i")
    return word.isascii() and any(simplemma.is_known(form, "en") for form in forms)
