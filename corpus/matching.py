"""A lexicon's entries as words of a corpus, and the reason for each entry that cannot be one."""

import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from opinionlab.corpus.language import false_friends, is_english, word_counts
from opinionlab.corpus.lexicon import polarities
from opinionlab.corpus.negation import NEGATED
from opinionlab.corpus.notices import OpinionlabWarning
from opinionlab.corpus.splitting import normalise
from opinionlab.corpus.tokens import Tokens, tokenize

NEGATED_POLARITY = -0.5  # "Not good" is less bad than "good" is good.
NOT_ENGLISH, NO_TERMS = "the texts are not in English", "the counts came without terms"
ADVICE = {
    NOT_ENGLISH: "give a lexicon for their language with --lexicon (in Python, lexicon=), or "
    "--set lexicon=none (lexicon=None)",
    NO_TERMS: "name the columns with fit(counts, terms=...), or give the texts or lexicon=None",
}
N_NAMED = 5  # Entries that a message names for each reason.
_WILDCARD = re.compile(r"\w[\w']+\*")
_ORNAMENT = re.compile("(?<=^[:;=])-|\ufe0f")  # An emoticon's nose, and an emoji's colour.


class Spelling(NamedTuple):
    """How a corpus was cut into tokens. `given` says that the user did it."""

    stop_words: Collection[str] = frozenset()
    negation: bool = True
    given: bool = False
    language: str | None = "en"


def lexicon_report(
    lexicon: Any, vocabulary: Sequence[str], tokens: Tokens, spelling: Spelling
) -> pd.DataFrame:
    """A row for each word of the lexicon, and for each negated form that the vocabulary holds.

    The columns are `polarity`, `found`, and `unusable`: why the word can never match, or "".
    What is unusable is also told in a warning.
    """
    entries, known = polarities(lexicon), set(vocabulary)
    are_unnamed = spelling.given and all(map(str.isdecimal, tokens.terms))
    if isinstance(lexicon, str):
        counts, words = word_counts(tokens), _in_any_case(entries, known)
        left_out = NO_TERMS if are_unnamed else "" if is_english(counts) else NOT_ENGLISH
        foreign = false_friends(counts)
        reasons = {
            word: left_out or f"left out, since some texts are in {foreign[word.lower()]}"
            for word in words
            if left_out or word.lower() in foreign
        }
    elif are_unnamed and entries and not entries.keys() & set(tokens.terms):
        raise ValueError(
            "The lexicon cannot match any word, since the counts have no names for their "
            "columns; give them with fit(counts, terms=...)."
        )
    else:
        words = _in_any_case(_as_words(entries, known), known)
        reasons = _never_matching([word for word in words if word not in known], known, spelling)
    negated = {
        NEGATED + word: NEGATED_POLARITY * value
        for word, value in words.items()
        if NEGATED + word in known and word not in reasons
    }
    polarity = pd.Series(negated | words, dtype=float).sort_index().rename_axis("word")
    report = polarity.to_frame("polarity")
    report["found"] = report.index.isin(known - reasons.keys())
    report["unusable"] = [reasons.get(word, "") for word in report.index]
    if trouble := describe_unusable(report):
        warnings.warn(trouble, OpinionlabWarning, stacklevel=4)  # The line that calls fit.
    return report


def describe_unusable(report: pd.DataFrame) -> str:
    """A sentence on what a `lexicon_report` could not use, or "" if there is nothing to say."""
    reasons = report.get("unusable", pd.Series())[lambda reasons: reasons != ""]
    if reasons.empty:
        return ""
    if (reason := reasons.iloc[0]) in ADVICE:
        return f"The built-in English lexicon was left out, since {reason}; {ADVICE[reason]}."
    listed = "; ".join(
        f"{', '.join(map(repr, words[:N_NAMED]))}{', …' * (len(words) > N_NAMED)} ({reason})"
        for reason, words in reasons.index.groupby(reasons).items()
    )
    return f"{len(reasons):,} of the lexicon's entries can never match: {listed}."


def word_polarities(report: pd.DataFrame, vocabulary: list[str], negation: bool) -> pd.Series:
    """A polarity for each word that a new text is read for.

    Those are the vocabulary, with NaN outside the lexicon, and then the lexicon's other words.
    """
    polarity = report["polarity"][report["unusable"] == ""]
    if negation:
        plain = polarity[[not word.startswith(NEGATED) for word in polarity.index]]
        polarity = polarity.combine_first(NEGATED_POLARITY * plain.add_prefix(NEGATED))
    known = set(vocabulary)
    words = vocabulary + [word for word in polarity.index if word not in known]
    return polarity.reindex(pd.Index(words, dtype=object))


def _in_any_case(words: dict[str, float], known: Collection[str]) -> dict[str, float]:
    """Add the spellings with capitals that token lists and terms may have."""
    plain = sorted({term.removeprefix(NEGATED) for term in known})
    return {term: words[term.lower()] for term in plain if term.lower() in words} | words


def _as_words(entries: Mapping[str, float], known: Collection[str]) -> dict[str, float]:
    """Entries spelled as texts are, and wildcards as the words that they stand for.

    An entry that the vocabulary holds stays as it is. Of several that fit a word, the longest wins.
    """
    values = defaultdict(list)
    for entry, value in entries.items():
        word = entry if entry in known else _ORNAMENT.sub("", normalise(entry).strip())
        values[word].append(value)
    words = {word: fmean(listed) for word, listed in values.items()}
    stems = {word[:-1]: words.pop(word) for word in values if _WILDCARD.fullmatch(word)}
    fitting = {
        word: stems[word[:length]]
        for word in {term.removeprefix(NEGATED) for term in known if stems}
        for length in range(len(word) + 1)
        if word[:length] in stems
    }
    return stems | fitting | words


def _never_matching(words: list[str], known: Collection[str], spelling: Spelling) -> dict[str, str]:
    """The reason for each word that no text can be cut into."""
    if spelling.given or not words:
        has_phrases = any(" " in term for term in known)
        return {word: "several words" for word in words if " " in word and not has_phrases}
    stop_words = set(map(normalise, spelling.stop_words))
    plain = [word.removeprefix(NEGATED) if spelling.negation else word for word in words]
    reasons = {}
    tokens = tokenize(plain, symbols=True, language=spelling.language)
    for word, bare, parts in zip(words, plain, tokens.lists(), strict=True):
        if parts != [bare]:
            reasons[word] = "several words" if len(parts) > 1 else "not a word"
        elif bare in stop_words:
            reasons[word] = "a stop word"
    return reasons
