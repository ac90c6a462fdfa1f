"""From strings to their words, symbols and punctuation, in any script.

Text is cut at white space by Arrow. Only the distinct pieces then pass through Python, so the
cost follows the vocabulary more than the corpus.
"""

import html
import re
import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
lazy from icu4py.breakers import WordBreaker

from opinionlab.corpus.documents import starts_of
from opinionlab.corpus.grammar import grammar_of

FULL_STOP, COMMA = ".", ","  # The terms for whatever ends a sentence, and a clause.
_BATCH = 50_000  # Texts cut at a time, to bound memory.
# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\U00020000-\U0003134f"
)
_EMOJI = "\u2600-\u27bf\u2b50\U0001f300-\U0001f3fa\U0001f400-\U0001faff"
# These are for Arrow's RE2, which never backtracks.
_ATTRIBUTES = r"""(\s+[\w:-]+=("[^"<>]*"|'[^'<>]*'|[^\s<>]+))*\s*/?>"""
_MARKUP = {
    r"(?is)<!--.*?-->|<(style|script)\b[^<>]*>.*?</(style|script)>": " ",
    r"(?i)<(p|div|td|th|tr|li|input|img|details)\s[^<>]*>": "\n\n",
    rf"(?i)</?(a|b|i|u|em|strong|span|font|sub|sup){_ATTRIBUTES}": " ",
    rf"(?i)</?[a-z][a-z0-9]*{_ATTRIBUTES}": "\n\n",
    r"\x1b\[[0-9;]*m": "",  # A terminal's colours.
    r"(?i)-lrb-": "(",  # As the Penn Treebank writes brackets.
    r"(?i)-rrb-": ")",
}
_NEW_LINE = r"\n\s*(\n|[\p{Lu}•*-])"  # A line that is merely wrapped goes on in lower case.
_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\n\s*\n|\n(?![ \t]*[a-z])")
_KATAKANA, _KANJI, _HIRAGANA = "[ァ-ヺー]+", "[\u3005\u3400-\u9fff]", "[ぁ-ゖ]"
_PARTICLE = "[はがをにのもでとやへねよだな]|です|から|まで|より|では|には|だけ|など|なし|ない|なく"
_ONE_JAPANESE_WORD = re.compile(
    rf"{_KATAKANA} {_KATAKANA}|{_KANJI}+ {_KANJI}|{_KANJI} (?!({_PARTICLE})$){_HIRAGANA}{{1,2}}"
)


def normalise(text: str) -> str:
    """One spelling for every letter case, apostrophe, HTML entity and Unicode form."""
    return unicodedata.normalize("NFKC", html.unescape(text)).lower().replace("’", "'")


def is_unspaced(letter: str) -> bool:
    """Whether a character belongs to a script that is written without spaces."""
    return not letter.isascii() and bool(re.match(f"[{_UNSPACED}]", letter))


def cut(rows: list[str]) -> tuple[list[str], NDArray[np.int32], NDArray[np.int64]]:
    """The distinct pieces between white space, their numbers in order, and each row's start."""
    batches = (_visible(rows[first : first + _BATCH]) for first in range(0, len(rows), _BATCH))
    lists = pa.chunked_array(
        pc.utf8_split_whitespace(pc.replace_substring_regex(batch, _NEW_LINE, r" . \1"))
        for batch in batches
    )
    pieces = pc.list_flatten(lists).dictionary_encode().combine_chunks()
    starts = starts_of(pc.list_value_length(lists).to_numpy())
    return pieces.dictionary.to_pylist(), pieces.indices.to_numpy(), starts


def sentences(texts: list[str]) -> list[list[str]]:
    """Each text's sentences as they were written, without markup."""
    split = (_SENTENCE_END.split(html.unescape(text)) for text in _visible(texts).to_pylist())
    return [[" ".join(part.split()) for part in parts if part.strip()] for parts in split]


def split(piece: str, symbols: bool, language: str | None) -> list[str]:
    """The terms of a piece of text that has no white space."""
    if piece.isascii() and piece.isalpha():
        return [piece.lower()]
    terms, grammar = list[str](), grammar_of(language)
    for match in _pattern().finditer(normalise(piece)):
        text, kind = match.group(), match.lastgroup
        if kind == "word" and not text.isdigit():
            terms += text.split("'") if grammar.elides else [text]
        elif kind == "unspaced" and grammar.is_unspaced:
            terms += _by_dictionary(text, str(language))
        elif kind == "unspaced":  # Overlapping pairs of characters stand in for words.
            terms += [text[i : i + 2] for i in range(max(len(text) - 1, 1))]
        elif kind == "symbol" and symbols and (symbol := text.replace("-", "")) not in terms:
            terms.append(symbol)
        elif kind in ("symbol", "stop"):
            terms.append(FULL_STOP)
        elif kind == "comma":
            terms.append(COMMA)
    return terms


def _visible(rows: list[str]) -> pa.Array:
    # Half an emoji, left by cutting a text short, is not UTF-8.
    rows = [row if row.isascii() else row.encode(errors="ignore").decode() for row in rows]
    texts = pa.array(rows, pa.large_string())
    for pattern, replacement in _MARKUP.items():
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


@cache
def _pattern() -> re.Pattern[str]:
    # Python's \w leaves out combining marks, and so would cut Hindi or Arabic words apart.
    marks = "".join(c for c in map(chr, range(0x300, 0x1E00)) if unicodedata.category(c)[0] == "M")
    letter = rf"(?:[^\W_{_UNSPACED}]|[{marks}])"
    return re.compile(
        rf"""(?P<skip>(?:https?://|www\.)[!-~]+|@[a-z0-9_]+|</?[a-z]+/?>|<br$|\d+[.,:]\d+)
        |(?P<symbol>[:;=]-?(?:[()]|[dp/](?!\w))|<3|[!?{_EMOJI}])
        |(?P<unspaced>[{_UNSPACED}]+)
        |(?P<word>{letter}+(?:'{letter}+)*)
        |(?P<stop>[.;。])
        |(?P<comma>[,:()、])""",
        re.VERBOSE,
    )


def _by_dictionary(text: str, language: str) -> list[str]:
    """ICU's words. It cuts Japanese loan words, compounds and verbs too finely, so those rejoin."""
    found = list[str]()
    for word in WordBreaker(text, language):
        if language == "ja" and found and _ONE_JAPANESE_WORD.fullmatch(f"{found[-1]} {word}"):
            word = found.pop() + word
        found.append(word)
    return found
