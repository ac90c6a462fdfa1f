"""Which columns of a table hold the text, the score, the user and the item."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd

from opinionlab.corpus.values import (
    NO_SCORE,
    NUMBER,
    UNIT,
    as_ids,
    as_scores,
    as_strings,
    as_texts,
    is_number,
    spell_scores,
)

ROLES = ("text", "score", "user", "item")
Choice = str | int | None  # A column's name, its number from 1, None to look, False for none.

# Names as `name_key` spells them. A later line counts only if no column is on an earlier one.
USUAL_NAMES = {
    "text": (
        "text review reviewtext reviewbody reviewcontent body comment commenttext content "
        "sentence tweet tweettext fulltext",
        "reviews reviewstext comments texts sentences tweets document doc phrase message feedback "
        "response post tokens",
    ),
    "score": (
        "score rating stars overall starrating overallrating reviewscore reviewrating "
        "sentimentscore",
        "ratings reviewsrating scores star sentiment polarity label",
        "reviewstars",
    ),
    "user": ("userid reviewerid customerid authorid", "user reviewer customer author username uid"),
    "item": (
        "parentasin",  # Amazon's 2023 files also have `asin`, a product's colour or size.
        "itemid asin productid businessid movieid bookid listingid",
        "item product business movie",
    ),
}
SAMPLE_ROWS = 1000
# Parts of a column's name that speak for its being a score, and last words that speak against.
SCORE_HINT = re.compile(r"(?<![a-z])(?:stars?|rating|rated|score|grade|nps|satisf\w*)(?![a-z])")
OTHER_HINT = re.compile(
    r"(?<![a-z])(?:id|index|row|unnamed: \d+|date|year|month|week|day|hour|age|count|length)$"
)
# The steps of a scale in words, such as "Very satisfied".
VERDICT = (
    r"(?:[a-z]+ ){0,3}(?:(?:dis|un)?(?:satisfied|agree|likely|happy)"
    r"|positive|neutral|negative|excellent|good|fair|average|poor|bad|terrible)"
)


def name_key(name: Any) -> str:
    """Spell a column's name without case, spaces, punctuation or a closing "(1-5)"."""
    return re.sub(r"[(\[].*[)\]]\s*$|[\W_]", "", str(name).casefold())


def usual_keys() -> set[str]:
    """Return every name that is recognised, whatever its role."""
    return {key for lines in USUAL_NAMES.values() for line in lines for key in line.split()}


def standardise(frame: pd.DataFrame, need: Collection[str] = (), **choices: Choice) -> pd.DataFrame:
    """Return `frame` with columns text, score, user and item where present, and the others.

    `need` names the roles that must be found. A column named exactly as its role is taken for
    it, and a role in ``attrs["without"]`` is not looked for, so doing this twice changes nothing.
    """
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(f"Reviews must be a pandas DataFrame, not {type(frame).__name__}.")
    named: dict[str, Choice] = dict.fromkeys(frame.attrs.get("without", ()), False)
    named |= {role: role for role in ROLES if role in frame.columns}
    named |= {role: choice for role, choice in choices.items() if choice is not None}
    return apply_roles(frame, find_roles(frame, need, named))


def remember_unfilled(table: pd.DataFrame, choices: Mapping[str, Choice]) -> pd.DataFrame:
    """Note the roles that the user left unfilled, so that no estimator fills them after all."""
    table.attrs["without"] = [role for role, choice in choices.items() if choice is False]
    return table


def require_no_missed_score(frame: pd.DataFrame) -> None:
    """Before a fit: refuse a table that has no score, if one of its columns could be meant as one.

    Reading a table never stops for this, since it may be read to be scored.
    """
    if "score" in frame.attrs.get("without", ()):
        return
    table = standardise(frame, user=False, item=False)
    if "score" in table:
        return
    free = [(n, name) for n, name in enumerate(frame) if name in table and name not in ROLES]
    names = [name for n, name in free if _could_be_score(name, _sample(frame, n))]
    if names:
        raise ValueError(
            f"No column is plainly the score, but it could be {' or '.join(map(repr, names))}; "
            "choose with --score, or fit without labels with --score none (in Python, "
            f"read_reviews(table, score={str(names[0])!r}) or score=False)."
        )


def find_roles(
    frame: pd.DataFrame,
    need: Collection[str],
    choices: Mapping[str, Choice],
    has_header: bool = True,
) -> dict[str, int]:
    """Return the position of each role's column, or raise a message that lists the columns."""
    found = {
        role: _locate(frame, role, choice)
        for role, choice in choices.items()
        if choice is not None and choice is not False
    }
    for role in ROLES:
        if role not in found and choices.get(role) is not False:
            free = [n for n in range(frame.shape[1]) if n not in found.values()]
            candidates = _by_name(frame, free, role)
            if not candidates and role == "text" and (role in need or not has_header):
                candidates = _with_prose(frame, free)
            if not has_header and role == "score":
                candidates = _with_scores(frame, free)
            if len(candidates) > 1:
                names = " or ".join(repr(frame.columns[n]) for n in candidates)
                raise _asking(frame, role, f"The {role} could be in column {names}")
            found |= dict.fromkeys([role] if candidates else [], *candidates)
        if role in need and role not in found:
            raise _asking(frame, role, f"No column is plainly the {role}")
    return {role: found[role] for role in ROLES if role in found}


def apply_roles(frame: pd.DataFrame, roles: Mapping[str, int]) -> pd.DataFrame:
    """Convert and rename the columns that have a role, and put them first."""
    convert = {"text": as_texts, "score": as_scores, "user": as_ids, "item": as_ids}
    table = frame.iloc[:, [n for n in range(frame.shape[1]) if n not in roles.values()]]
    table = table.rename(columns={role: f"{role}_original" for role in ROLES})
    for place, (role, position) in enumerate(roles.items()):
        table.insert(place, role, convert[role](frame.iloc[:, position]))
    return table


def _locate(frame: pd.DataFrame, role: str, choice: str | int) -> int:
    names = list(frame.columns)
    matches = [n for n, name in enumerate(names) if str(name) == str(choice)] or [
        n for n, name in enumerate(names) if name_key(name) == name_key(choice)
    ]
    if len(matches) == 1:
        return matches[0]
    if not matches and str(choice).isdecimal() and 1 <= int(choice) <= len(names):
        return int(choice) - 1
    raise _asking(frame, role, f"There is {'more than one' if matches else 'no'} column {choice!r}")


def _by_name(frame: pd.DataFrame, free: list[int], role: str) -> list[int]:
    for line in USUAL_NAMES[role]:
        matches = [n for n in free if name_key(frame.columns[n]) in line.split()]
        if role == "text":  # A column "reviews" may count them, and "review" may number them.
            matches = [n for n in matches if not _is_numeric(_sample(frame, n))]
        if matches:
            return matches
    return []


def _with_prose(frame: pd.DataFrame, free: list[int]) -> list[int]:
    """Return the columns that mostly hold several words, or failing those any letters."""
    samples = {n: _sample(frame, n) for n in free}
    for pattern in (r"[^\W\d]\W*\s+\W*[^\W\d]|[^\x00-\u2e7f]{2}", r"[^\W\d]{2}"):
        search = re.compile(pattern).search
        matches = [
            n for n, cells in samples.items() if sum(map(bool, map(search, cells))) > len(cells) / 2
        ]
        if matches:
            return matches
    return free if frame.shape[1] == 1 else []


def _with_scores(frame: pd.DataFrame, free: list[int]) -> list[int]:
    """Return the columns of numbers, other than those that look like ids or count the rows."""
    samples = {n: _sample(frame, n) for n in free}
    return [n for n, cells in samples.items() if _is_numeric(cells) and not _are_ids(cells)]


def _could_be_score(name: Any, cells: pd.Series) -> bool:
    """Say whether a column is named as scores are, or holds small numbers or verdicts."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", str(name)).lower()
    cells = spell_scores(cells)[lambda spelled: ~spelled.isin(NO_SCORE)]
    is_hinted, other = SCORE_HINT.search(words), OTHER_HINT.search(words)
    id_keys = " ".join(USUAL_NAMES["user"] + USUAL_NAMES["item"]).split()
    if cells.empty or name_key(name) in id_keys or (other and other[0] in ("id", words)):
        return False
    has_verdicts = cells.nunique() <= 11 and cells.str.fullmatch(VERDICT).mean() > 0.5
    if has_verdicts or (is_hinted and not other):
        return True
    numbers = pd.to_numeric(cells.str.extract(rf"^({NUMBER}){UNIT}$")[0].str.replace(",", "."))
    is_counter = len(numbers) > 2 and (numbers.diff()[1:] == 1).all()
    if other and not is_hinted and numbers.max() > 10:  # As "review_month" has, and no mood.
        return False
    return bool((numbers.abs() <= 100).mean() > 0.8 and numbers.nunique() > 1 and not is_counter)


def _are_ids(cells: pd.Series) -> bool:
    if not cells.str.fullmatch(r"[0-9]+").all():
        return False
    is_counter = len(cells) > 5 and (cells.map(int).diff()[1:] > 0).all()
    return bool(is_counter or cells.str.fullmatch(r"0[0-9]+|[0-9]{4,}").any())


def _is_numeric(cells: pd.Series) -> bool:
    return bool(is_number(cells).sum() > len(cells) / 2)


def _sample(frame: pd.DataFrame, position: int) -> pd.Series:
    """Return some filled cells from all through a column."""
    cells = as_strings(frame.iloc[:: 1 + len(frame) // SAMPLE_ROWS, position]).str.strip()
    return cells[cells != ""]


def _asking(frame: pd.DataFrame, role: str, trouble: str) -> ValueError:
    names = ", ".join(repr(str(name)[:40]) for name in frame.columns[:40])
    more = ", …" if frame.shape[1] > 40 else ""
    return ValueError(
        f"{trouble}; choose with --{role} (in Python, {role}=) among the columns {names}{more}."
    )
