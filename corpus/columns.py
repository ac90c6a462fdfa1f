"""Which columns of a table hold the text, the score, the user and the item."""

import re
from collections.abc import Collection
from itertools import product
from typing import Any
from unicodedata import normalize

import pandas as pd

from opinionlab.corpus import values
from opinionlab.corpus.values import NAMES, NUMBER, UNIT, as_ids, as_scores, as_texts

ROLES = ("text", "score", "user", "item")
Choice = str | int | None  # A column's name, its number from 1, None to look, False for none.

USUAL_NAMES = {r: lines + NAMES["numbers"].get(r, []) for r, lines in NAMES["columns"].items()}
SAMPLE_ROWS = 1000


def name_key(name: Any) -> str:
    """Spell a column's name without case, spaces, punctuation or a closing "(1-5)"."""
    return re.sub(r"[(\[][^(\[]*[)\]]$|[\W_]", "", normalize("NFKC", str(name)).strip().casefold())


def last_key(name: Any) -> str:
    """The key of a nested field's own name, such as body in attributes.body."""
    return name_key(str(name).rpartition(".")[2])


def usual_keys(roles: Collection[str] = ROLES) -> set[str]:
    """Return every name that is recognised for these roles."""
    return {key for role in roles for line in USUAL_NAMES[role] for key in line.split()}


ID_KEYS, WRAPPERS = usual_keys(["user", "item"]), set(NAMES["wrappers"].split())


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
    return apply_roles(frame, find_roles(frame, need, named), named)


def find_roles(
    frame: pd.DataFrame, need: Collection[str], choices: dict[str, Choice], has_header: bool = True
) -> dict[str, int]:
    """Return the position of each role's column, or raise a message that lists the columns."""
    found = {
        role: locate(frame, role, choice)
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
                candidates = [n for n in free if _may_be_scores(sample(frame, n))]
            if len(candidates) > 1:
                names = " or ".join(repr(frame.columns[n]) for n in candidates)
                raise _asking(frame, role, f"The {role} could be in column {names}")
            found |= dict.fromkeys([role] if candidates else [], *candidates)
        if role in need and role not in found:
            raise _asking(frame, role, f"No column is plainly the {role}")
    return {role: found[role] for role in ROLES if role in found}


def apply_roles(
    frame: pd.DataFrame, roles: dict[str, int], choices: dict[str, Choice]
) -> pd.DataFrame:
    """Convert, rename and put first the columns that have a role. Note the roles left unfilled."""
    convert = {"text": as_texts, "score": as_scores, "user": as_ids, "item": as_ids}
    table = frame.iloc[:, [n for n in range(frame.shape[1]) if n not in roles.values()]]
    table = table.rename(columns={role: f"{role}_original" for role in ROLES})
    for place, (role, position) in enumerate(roles.items()):
        table.insert(place, role, convert[role](frame.iloc[:, position]))
    table.attrs["without"] = [role for role, choice in choices.items() if choice is False]
    return table


def locate(frame: pd.DataFrame, role: str, choice: str | int) -> int:
    """Return the position of the column that was chosen by its name or its number."""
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
    """Whole names come first, then the last part of attributes.body, but not of product.rating."""
    parts = {n: [*map(name_key, str(frame.columns[n]).split("."))] for n in free}
    whole = {n: name_key(name) for n in free if (name := str(frame.columns[n]))[:1] != "_"}
    last = {n: path[-1] for n, path in parts.items() if WRAPPERS.issuperset(path[:-1])}
    for keys, line in product((whole, last), USUAL_NAMES[role]):
        matches = [n for n, key in keys.items() if key in line.split()]
        if role == "text" or line not in NAMES["columns"][role]:  # "reviews" may count them.
            matches = [n for n in matches if _is_numeric(sample(frame, n)) == (role != "text")]
        if matches:
            return matches
    return []


def _with_prose(frame: pd.DataFrame, free: list[int]) -> list[int]:
    """Return the columns that mostly hold several words, or failing those any letters."""
    samples = {n: sample(frame, n) for n in free}
    for pattern in (r"[^\W\d][^\w\s]*+\s\W*+[^\W\d]|[^\x00-\u2e7f]{2}", r"[^\W\d]{2}"):
        search = re.compile(pattern).search
        matches = [
            n for n, cells in samples.items() if sum(map(bool, map(search, cells))) > len(cells) / 2
        ]
        if matches:
            return matches
    return free if frame.shape[1] == 1 else []


def _may_be_scores(cells: pd.Series) -> bool:
    """Numbers may be, unless they look like ids or count the rows."""
    if not cells.str.fullmatch(r"[0-9]+").all() or cells.empty:
        return _is_numeric(cells)
    is_counter = len(cells) > 5 and (cells.str[:15].map(int).diff()[1:] > 0).all()
    return not (is_counter or cells.str.fullmatch(r"0[0-9]+|[0-9]{4,}").any())


def _is_numeric(cells: pd.Series) -> bool:
    return bool(values.spell_scores(cells).str.fullmatch(NUMBER + UNIT).sum() > len(cells) / 2)


def sample(frame: pd.DataFrame, position: int) -> pd.Series:
    """Return some filled cells from all through a column."""
    cells = values.as_strings(frame.iloc[:: 1 + len(frame) // SAMPLE_ROWS, position]).str.strip()
    return cells[cells != ""]


def _asking(frame: pd.DataFrame, role: str, trouble: str) -> ValueError:
    names = ", ".join(repr(str(name)[:40]) for name in frame.columns[:40])
    more = ", …" if frame.shape[1] > 40 else ""
    option = f"--{role}" + f" (in Python, {role}=)" * (role in ROLES)
    return ValueError(f"{trouble}; choose with {option} among the columns {names}{more}.")
