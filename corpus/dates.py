"""A column of dates, however it is written, as calendar periods.

pandas parses each date. What it would guess in silence is settled here first: the unit of a
number, the order of day and month, and whether a value says enough for the period asked for.
"""

import re
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from opinionlab.corpus.values import NO_SCORE, cell_text

type Moment = pd.Timestamp | pd.Period  # A period is a value such as "2024" or "May 2024".
Refuse = Callable[[Any, str], NoReturn]  # Told a cell, and what is wrong with it.

YEARS, MAX_LENGTH = range(1800, 2200), 200
COMPACT = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
UNIX_UNITS = {9: "s", 10: "s", 12: "ms", 13: "ms", 15: "us", 16: "us", 18: "ns", 19: "ns"}
EXCEL_DAYS, EXCEL_ORIGIN = range(30_000, 60_000), pd.Timestamp("1899-12-30")  # 1982 to 2064.

_NUMBER = re.compile(r"[1-9]\d{3,}(?:\.\d+)?|\d(?:\.\d+)?[eE]\+?\d\d?")
_YEAR_LAST = re.compile(r"(?:[^\W\d]+\W+)?(\d\d?)[-/. ]+(\d\d?)[-/., ]+(\d{4}|\d\d)(?![\d:])(.*)")
_YEAR_FIRST = re.compile(r"\D*(?:\d{4}[-/. ]+(?:0?[1-9]|1[0-2])[-/. ]+\d|(?:1[89]|2[01])\d{6})")
_MONTH_NAME = re.compile("(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_AMAZON = re.compile(r"\d\d \d\d?, \d{4}")  # Its month comes first.
_CLOCK_AND_ZONE = re.compile(
    r"T?(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp]\.?[Mm]\b\.?)?)"
    r" ?(?:[A-Z]{1,5}\b)? ?(?:[-+]\d\d?(?::?\d\d)?)?(?: ?[(\[].*[)\]])?"
)


def as_periods(values: Any, freq: str, dayfirst: bool | None = None) -> pd.Series:
    """The period in which each date falls, by the clock that it was written in; NaT if missing.

    Args:
        values: dates as text, as numbers or as objects. Unix times are taken in UTC.
        freq: one of pandas' periods, such as "M" or "Y".
        dayfirst: whether 01/02/2024 is in February. By default the other dates must settle it.
    """
    if pd.Period("2000-01-03", freq).freq.n != 1:  # pandas would begin one at every month.
        raise ValueError(f'freq must be a single period, such as "M", "Q" or "Y", not {freq!r}.')
    cells = pd.Series(values)
    if cells.dtype.kind == "M":
        return pd.to_datetime(cells).dt.tz_localize(None).dt.to_period(freq)
    which, distinct = pd.factorize(np.array([_tidy(cell) for cell in cells], dtype=object))
    dates = distinct.tolist()

    def refuse(cell: Any, trouble: str) -> NoReturn:
        row = cells.index[(which == dates.index(cell)).argmax()]
        raise ValueError(f"The date {str(cell)[:40]!r} in row {row} {trouble}.")

    if len(str(longest := max(dates, key=lambda cell: len(str(cell)), default=""))) > MAX_LENGTH:
        refuse(longest, "is too long to be one")
    orders = _day_orders(dates, dayfirst, refuse)
    periods, *others = (_periods(dates, freq, order, refuse) for order in orders)
    if others and (differ := periods != others[0]).any():
        refuse(
            dates[differ.argmax()],
            "may have its day or its month first, and no other date settles it; "
            "give --dayfirst or --monthfirst (in Python, dayfirst=True or dayfirst=False)",
        )
    return pd.Series(periods.take(which, allow_fill=True), cells.index, name=cells.name)


def _tidy(cell: Any) -> Moment | str | None:
    """A moment without its zone, or else the cell's text, or None for a missing one."""
    if isinstance(cell, pd.Period):
        return cell
    if isinstance(cell, date | np.datetime64):
        return None if pd.isna(cell) else pd.Timestamp(cell).tz_localize(None)
    text = " ".join(cell_text(cell).split()).lstrip("'")  # Excel marks text with an apostrophe.
    if clock := _CLOCK_AND_ZONE.match(text):
        text = f"{text[clock.end() :]} {clock[1]}".lstrip(" ,-")
    return None if text.lower() in (*NO_SCORE, "nat") else text


def _day_orders(dates: Sequence[Any], dayfirst: bool | None, refuse: Refuse) -> list[bool]:
    """The values of `dayfirst` that the column leaves open."""
    found = [match for cell in dates if (match := _YEAR_LAST.fullmatch(str(cell)))]
    day_first = [match[0] for match in found if int(match[1]) > 12]
    month_first = [match[0] for match in found if int(match[2]) > 12]
    if dayfirst is not None:
        if against := month_first if dayfirst else day_first:
            refuse(against[0], f"does not go with dayfirst={dayfirst}")
        return [dayfirst]
    if day_first and month_first:
        refuse(day_first[0], f"has its day first, unlike {month_first[0]!r}; write all one way")
    if month_first or not (day_first or any(not _AMAZON.match(match[0]) for match in found)):
        return [False]
    firsts, lasts = ([int(match[part]) for match in found] for part in (1, 3))
    if max(lasts) <= 31 and np.ptp(firsts) < np.ptp(lasts):  # Days vary more than years do.
        refuse(
            found[0][0],
            "may begin with its year; if so, write the years in full, as in 2024-01-31. "
            "Give dayfirst only if the year comes last",
        )
    return [True] if day_first else [True, False]


def _periods(
    dates: Sequence[Any], freq: str, dayfirst: bool, refuse: Refuse
) -> pd.arrays.PeriodArray:
    compact = _compact_lengths(dates)
    spans = []
    for cell in dates:
        try:
            moment = _read(cell, dayfirst, compact) if isinstance(cell, str) else cell
        except ValueError, OverflowError:
            moment = None
        if moment is None or (isinstance(cell, str) and moment.year not in YEARS):
            refuse(cell, "cannot be read; write it as 2024-01-31, or empty it")
        is_span = isinstance(moment, pd.Period)
        spans.append((moment.start_time, moment.end_time) if is_span else (moment, moment))
    first, last = (pd.DatetimeIndex([s[end] for s in spans]).to_period(freq) for end in (0, 1))
    if (is_vague := first != last).any():
        refuse(dates[is_vague.argmax()], f"is too vague for freq={freq!r}; choose a longer period")
    return first.array


def _compact_lengths(dates: Sequence[Any]) -> set[int]:
    """The numbers of digits that spell a date, as 20240102 does, and do not count time."""
    lengths = set(COMPACT)
    for size in COMPACT.keys() & UNIX_UNITS.keys():
        digits = [cell for cell in dates if re.fullmatch(rf"\d{{{size}}}", str(cell))]
        years = pd.to_datetime(digits, format=COMPACT[size], errors="coerce").year
        if not digits or not years.isin(range(1900, 2100)).all():
            lengths.remove(size)
    return lengths


def _read(text: str, dayfirst: bool, compact: set[int]) -> Moment | None:
    if _NUMBER.fullmatch(text):
        return _read_number(float(text), compact)
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year, rest = match.groups()
        day, month = (first, second) if dayfirst else (second, first)
        century = "" if len(year) == 4 else "19" if year >= "69" else "20"  # As in POSIX.
        text = f"{century}{year}-{month:0>2}-{day:0>2}{rest}"
    clock = _CLOCK_AND_ZONE.search(text)
    day = re.sub("[年月日]", "-", _CLOCK_AND_ZONE.sub(" ", text)).strip(" ,-")
    has_year = bool(re.search(r"\d{4}", day))
    if len(re.findall(r"\d+|[^\W\dQq]+", day)) < 3 and not day[:8].isdecimal():
        return pd.Period(day) if has_year and not clock else None
    if not _MONTH_NAME.search(day) and not _YEAR_FIRST.match(day):
        return None  # pandas would guess which number is the month.
    if not has_year and not re.search(r"\d\W*[^\W\d]{3,}\W*\d|[^\W\d]{3}\W*\d\d?\w*\W+\d", day):
        return None
    return pd.Timestamp(f"{day} {clock[1]}" if clock else day).tz_localize(None)


def _read_number(number: float, compact: set[int]) -> Moment | None:
    digits = str(int(number))
    if len(digits) in compact and number.is_integer():
        moment = pd.to_datetime(digits, format=COMPACT[len(digits)])
        return moment.to_period("Y" if len(digits) == 4 else "M") if len(digits) < 8 else moment
    if len(digits) in UNIX_UNITS:
        return pd.Timestamp(int(number), unit=UNIX_UNITS[len(digits)])
    return EXCEL_ORIGIN + pd.Timedelta(days=number) if int(number) in EXCEL_DAYS else None
