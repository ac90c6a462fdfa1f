"""The columns by which a report compares texts."""

from typing import NamedTuple

import pandas as pd

from opinionlab.corpus.columns import locate
from opinionlab.corpus.dates import as_periods

MAX_PERIODS = 24


class Grouping(NamedTuple):
    """The options `--by`, `--date`, `--freq` and `--dayfirst`."""

    by: str | None = None
    date: str | None = None
    freq: str | None = None
    dayfirst: bool | None = None

    def keys(self, table: pd.DataFrame) -> dict[str, list[pd.Series]]:
        """What the texts are compared by, under the name of each table."""
        if self.date is None and (self.freq or self.dayfirst is not None):
            raise ValueError("--freq and --dayfirst need the column of dates, given with --date.")
        found = {} if self.by is None else {"group": [_column(table, self.by, "--by")]}
        if self.date is not None:
            found["date"] = [self._periods(_column(table, self.date, "--date"))]
        if len(found) == 2:
            found["group_and_date"] = found["group"] + found["date"]
        return found

    def _periods(self, dates: pd.Series) -> pd.Series:
        """Without `freq`, the shortest period of which there are few enough."""
        if self.freq:
            return as_periods(dates, self.freq, self.dayfirst)
        days = as_periods(dates, "D", self.dayfirst)
        tried = (days.dt.asfreq(freq) for freq in "DWMQ")
        return next((p for p in tried if p.nunique() <= MAX_PERIODS), days.dt.asfreq("Y"))


def _column(table: pd.DataFrame, name: str, option: str) -> pd.Series:
    """By its name in the file, though it may have a role and so stand elsewhere."""
    given = table.attrs.get("reading", {}).get("columns", {})
    names = [given.get(column, str(column)) for column in table]
    if name.isdecimal() and name not in names:
        raise ValueError(f"{option} takes a column's name, not its number.")
    position = locate(table.set_axis(names, axis=1), option.removeprefix("--"), name)
    column = table.iloc[:, position].rename(names[position])
    if column.dtype == object:  # Such as the lists of a JSON file.
        column = column.map(lambda cell: cell if pd.api.types.is_scalar(cell) else str(cell))
    return column
