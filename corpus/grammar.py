"""The little that is known of each language: what negates, and what parts one clause from the next.

These lists are model-written. A language that has none is read without negation.
"""

import re
from typing import NamedTuple


def words(text: str) -> frozenset[str]:
    """The words of a list that is written as one string."""
    return frozenset(text.split())


class Grammar(NamedTuple):
    """One language's rules, for words in lower case.

    Attributes:
        negators: a pattern for them.
        turns: words such as "but", which begin a new clause. No negation reaches past them.
        joins: words such as "and", after which the subject often changes.
        joins_end: whether no negation reaches past those either.
        opinion: words that a stop list may hold, though they say what somebody thinks.
        negated: how a negated word is shown.
        scope: how many words after a negator it reaches, stop words apart.
        reaches_back: whether a negator that finds no word after it takes the one before.
        elides: whether an apostrophe parts two words, as in "l'eau".
        is_unspaced: whether a dictionary must find the words.
        particles: a pattern for stop words that are too many to list.
    """

    negators: str = ""
    turns: frozenset[str] = frozenset()
    joins: frozenset[str] = frozenset()
    opinion: frozenset[str] = frozenset()
    negated: str = "not {}"
    scope: int = 2
    joins_end: bool = True
    reaches_back: bool = False
    elides: bool = False
    is_unspaced: bool = False
    particles: str = ""

    def negates(self, term: str) -> bool:
        """Whether a term is a negator."""
        return bool(self.negators and re.fullmatch(self.negators, term))

    def is_particle(self, term: str) -> bool:
        """Whether a term is a stop word by its form."""
        return bool(self.particles and re.fullmatch(self.particles, term))


ENGLISH_NEGATORS = words(
    """not no never cannot without neither nor hardly barely aint arent cant couldnt didnt doesnt
    dont hadnt hasnt havent isnt shouldnt wasnt werent wont wouldnt"""
)
GRAMMARS = {
    "en": Grammar(
        "|".join([*sorted(ENGLISH_NEGATORS), ".*n't"]),
        words("but however although though whereas despite except"),
        words("and while yet with for at because if so when"),
        joins_end=False,
    ),
    "de": Grammar(
        "nichts?|kein(e[mnrs]?|s|erlei)?|nie(mals)?|ohne|kaum|weder",
        words("aber jedoch allerdings sondern obwohl trotzdem"),
        words("und oder weil denn doch"),
        words(
            """gut gute guter gutes besser besten schlecht leicht kurz lang hoch zurück klein kleine
            kleinen kleiner kleines groß große großen großer großes"""
        ),
        "nicht {}",
        reaches_back=True,
        particles="leider|eigentlich|halt",
    ),
    "fr": Grammar(
        "ne?|pas|jamais|aucune?|sans|ni",
        words("mais cependant pourtant toutefois néanmoins malgré sauf"),
        words("et ou car avec doute"),
        words("bon bien beau bravo cher chers chère chères mince pire remarquable retour"),
        "pas {}",
        reaches_back=True,
        elides=True,
    ),
    "es": Grammar(
        "no|nunca|jam[aá]s|sin|ni|ning[uú]n[ao]?|tampoco|nada",
        words("pero aunque sino embargo salvo"),
        words("y o porque con duda"),
        words("bien buen buena buenas bueno buenos mal mejor peor gran grandes lejos tarde"),
        "no {}",
    ),
    "it": Grammar(
        "non|mai|senza|né|nessun[ao]?|niente|nulla",
        words("ma però tuttavia sebbene nonostante"),
        words("e o perché con"),
        words("bene benissimo buono brava bravo male malissimo meglio peggio grande"),
        "non {}",
        elides=True,
    ),
    "pt": Grammar(
        "n[aã]o|nunca|jamais|sem|nem|nenhuma?|nada",
        words("mas porém contudo embora apesar"),
        words("e ou porque com"),
        words("bem boa boas bom bons mal grande grandes"),
        "não {}",
    ),
    "nl": Grammar(
        "niets?|geen|nooit|zonder|nauwelijks",
        words("maar echter hoewel"),
        words("en of omdat want"),
        words("goed beter"),
        "niet {}",
        reaches_back=True,
    ),
    "pl": Grammar(
        "nie|nigdy|bez|ani",
        words("ale jednak lecz chociaż"),
        words("i a oraz"),
        words("dobrze"),
        "nie {}",
    ),
    "ru": Grammar(
        "не|нет|ни|никогда|без",
        words("но однако хотя зато"),
        words("и а"),
        words("хорошо хороший лучше плохо"),
        "не {}",
    ),
    "zh": Grammar(
        "[我你他她它也都还還并並就很]?(不|[没沒]有?)|不([太是会會能够夠再大算如]|怎[么麼])|[无無]法?|未",
        words("但 但是 可是 不过 然而 虽然 就是 只是 不過 雖然"),
        words("和 而且 并且"),
        words("好 大 小"),
        "不{}",
        is_unspaced=True,
    ),
    "ja": Grammar(
        "(では|じゃ)?(ない|なく|なかっ?た?|なし|無い|無く)|ま?せん|ず",
        words("けど けれど けれども しかし でも ですが だが ただ ただし のに 反面"),
        words("ので から また そして"),
        words("いい よい よく だめ"),
        "{}ない",
        scope=0,
        reaches_back=True,
        is_unspaced=True,
        particles="[ぁ-ゖー]{1,2}|[ぁ-ゖ]{0,3}(ます|まし|ました|です|でし|った|って|して|した|てい)[たて]?"
        "|(あり|なり|でき|おり)?ま|なので|で?しょう",
    ),
} | dict.fromkeys(("th", "lo", "km", "my"), Grammar(is_unspaced=True))


def grammar_of(language: str | None) -> Grammar:
    """The rules for an ISO 639-1 code; none for None."""
    return GRAMMARS.get(language or "", Grammar())
