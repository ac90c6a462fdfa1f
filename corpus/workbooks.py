"""The sheet of an Excel or OpenDocument workbook that holds reviews."""

import io
import re
import zipfile

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from opinionlab.corpus.cells import HEAD_ROWS, count_names, to_table
from opinionlab.corpus.sources import Reading
from opinionlab.corpus.values import UNCALCULATED, cell_text

# Programs save a formula with no value, or with 0, and ask Excel to calculate it on loading.
_FORMULA = rb'<c (r="\w+")[^<>]*><f[^<>]*+(?:>[^<]*</f>|(?<=/)>)(?:<v ?/>|<v>0?</v>)?</c>'


def read_workbook(content: bytes, keys: set[str], reading: Reading) -> pd.DataFrame:
    """Read the named sheet, or else the one that holds reviews."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(_with_formulas_marked(content)))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        names = shown if reading.sheet is None else {reading.sheet} & set(book.sheet_names)
        knows_merges = b"opendocument.spreadsheet" not in content[:200]
        sheets = {name: _rows(book, name, knows_merges, reading) for name in names}
    except CalamineError as error:
        raise ValueError(f"{reading.file} is not a readable workbook ({error}).") from None
    merits = {
        name: min(max(count_names(row, keys) for row in rows[:HEAD_ROWS]), 2)
        for name, rows in sheets.items()
        if rows
    }
    best = [name for name, merit in merits.items() if merit == max(merits.values())]
    if len(best) != 1:
        raise ValueError(
            f"Choose a sheet that holds reviews with --sheet (in Python, sheet=) among "
            f"{', '.join(map(repr, book.sheet_names))}."
        )
    reading.format, reading.sheet = f"a workbook, sheet {best[0]!r}", best[0]
    return to_table(sheets[best[0]], keys, reading)


def _rows(book: CalamineWorkbook, name: str, knows_merges: bool, reading: Reading) -> list:
    """An error such as #DIV/0! keeps its name. A merged cell counts in each row that it spans."""
    sheet, rows, n_bytes = book.get_sheet_by_name(name, load_merged_cells=knows_merges), [], 0
    last_row, last_column = sheet.end or (0, 0)
    reading.require_room(n_cells=(last_row + 1) * (last_column + 1))
    margin = [""] * (last_column + 1 - sheet.width)
    for cells in sheet.iter_rows(preserve_errors=True) if sheet.end else ():
        rows.append(margin + [c.value if isinstance(c, CellError) else cell_text(c) for c in cells])
        n_bytes += sum(map(len, rows[-1]))  # A text that is stored once may fill every row.
        if len(rows) % 1000 == 0:
            reading.require_room(n_bytes)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if knows_merges else ():
        for row in filter(any, rows[top + 1 : bottom + 1] if left <= last_column else ()):
            row[left] = rows[top][left]
    return rows


def _with_formulas_marked(content: bytes) -> bytes:
    """Calamine would read a formula that was never calculated as an empty cell, or as 0."""
    old = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
    book = old.read("xl/workbook.xml") if old and "xl/workbook.xml" in old.namelist() else b""
    if not old or not book or (b"calcId" in book and b"fullCalcOnLoad" not in book):
        return content
    cell = rb'<c \1 t="inlineStr"><is><t>%s</t></is></c>' % UNCALCULATED.encode()
    with zipfile.ZipFile(marked := io.BytesIO(), "w") as new:
        for part in dict.fromkeys(old.namelist()):
            new.writestr(part, re.sub(_FORMULA, cell, old.read(part)))
    return marked.getvalue()
