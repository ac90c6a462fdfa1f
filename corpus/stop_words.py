"""The words that form no topic: our own lists for English, and Stopwords ISO's for 57 others."""

from string import ascii_lowercase
from typing import Any

lazy import stopwordsiso

from opinionlab.corpus.grammar import ENGLISH_NEGATORS, grammar_of, words

# They say nothing even of sentiment, and a negation reaches across them.
STOP_WORDS = words(
    """a about after an and any are as at be been before being by can did do does doing during each
    for from had has have having he he'd he'll he's her here here's hers herself him himself his
    how i i'd i'll i'm i've im in into is it it'll it's its itself ive me my myself of on onto or
    our ours ourselves she she'd she'll she's than that that's the their theirs them themselves
    then there there's these they they'd they'll they're they've this those through to upon us was
    we we'd we'll we're we've were what what's when where which while who who's whom whose will
    with you you'd you'll you're you've your yours yourself"""
)
# With negations, words of degree and lone letters.
FUNCTION_WORDS = (STOP_WORDS | ENGLISH_NEGATORS).union(
    words(
        """above again against all almost already also although always am another anything around
        because below between both but could down either else etc even ever every few however if
        just least less many may might more most much must now off once one only other out over own
        per quite rather really same shall should since so some something still such though too
        under unless until up very whether why within would yet"""
    ),
    ascii_lowercase,
)
# With the verbs, adverbs and vague nouns that texts on any subject are full of. Lone
# letters stay, since they may be grades or symbols.
FILLERS = (FUNCTION_WORDS - set(ascii_lowercase) | STOP_WORDS) | words(
    """ain't aren't can't couldn't didn't doesn't don't hadn't hasn't haven't isn't shouldn't wasn't
    weren't won't wouldn't let's thats theres youre across actually ago along anyone anyway
    anywhere away back basically became become becomes behind besides bit came come comes coming
    completely couple definitely despite done enough especially everybody everyone everything except
    far felt find finally first found gave get gets getting give given gives giving go goes going
    gone gonna got gotten guess instead keep kept kind kinda knew know last later let like likely
    little lot lots made make makes making maybe mean mostly need needed needs next nobody none
    nothing oh often others overall perhaps pretty probably put said saw say saying says see seem
    seemed seems seen several simply somehow someone sometimes somewhat somewhere sort sure take
    taken takes taking tell thing things think thinking thought three thus together told took
    totally toward towards tried try trying two use used uses using usually via want wanted wants
    way well went whatever whenever whereas whole yeah yes"""
)
MARKS = words("! ?")


def stop_list(stop_words: Any, english: frozenset[str], language: str | None) -> frozenset[str]:
    """The words that the setting `stop_words` stands for, given a family's list for English."""
    if stop_words is None:
        return frozenset()
    if isinstance(stop_words, str) and stop_words in ("auto", "english"):
        return english if stop_words == "english" or language == "en" else listed(language)
    if isinstance(stop_words, str) or not hasattr(stop_words, "__iter__"):
        raise ValueError(
            f'stop_words must be "auto", "english", None or a list, not {stop_words!r}.'
        )
    return frozenset(map(str, stop_words))


def listed(language: str | None) -> frozenset[str]:
    """A language's list, less its words of opinion. It is empty if there is none."""
    grammar = grammar_of(language)
    found = stopwordsiso.stopwords(language) if language else set()
    return frozenset(found | grammar.turns) - grammar.opinion
