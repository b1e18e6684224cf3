"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from tallybayes.core.errors import TallybayesError, listed, suggestion
from tallybayes.sources import limits
from tallybayes.sources.cells.values import series_of, spell
from tallybayes.sources.frames import FrameSource
from tallybayes.sources.grid import Grid
from tallybayes.sources.layout import Row, find_bottom, find_top, names_in, row_naming
from tallybayes.sources.names import loose
from tallybayes.sources.options import ReadOptions
from tallybayes.sources.source import reading
from tallybayes.sources.stored import Stored

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EDGE_ROWS = 200


class WorkbookSource(FrameSource):
    def __init__(self, stored: Stored, options: ReadOptions, expected: Sequence[str]) -> None:
        title, rows, notes = _read_sheet(stored, options.sheet, expected)
        head = _written(rows[:_EDGE_ROWS])
        if not any(map(any, head)):
            raise TallybayesError(f"Sheet {title!r} of {stored.name} is empty. Choose another with --sheet.")
        top = find_top(head, options.header, expected)
        tail = _written(rows[max(top.start, len(rows) - _EDGE_ROWS) :])
        kept, bottom_notes = find_bottom(tail, len(head[0]))
        body = rows[top.start : len(rows) - len(tail) + kept]
        columns = [_column(str(at), [row[at] for row in body]) for at in range(len(head[0]))]
        grid = Grid(top.header, [cells.count() > 0 for cells, _ in columns], expected)
        table = grid.table(pl.DataFrame([cells for cells, _ in columns]), 0)
        super().__init__(table, stored.name, f"workbook, sheet {title!r}", options, stored.paths)
        self.headings = grid.headings
        self.mixed = {name for name, at in zip(grid.names, grid.positions, strict=True) if columns[at][1]}
        self.note(*notes, *top.notes, *bottom_notes, *grid.notes, *grid.skipped())


def _read_sheet(
    stored: Stored, wanted: str | int | None, expected: Sequence[str]
) -> tuple[str, list[list[Any]], list[str]]:
    import python_calamine as calamine

    with reading(stored.name, "a workbook", calamine.CalamineError), stored.path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        titles = [sheet.name for sheet in sheets]
        if wanted is not None:
            titles = [_named(wanted, titles, stored.name)]
        shown = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
        candidates = (
            book.get_sheet_by_name(title, load_merged_cells=False)
            for title in titles
            if title in shown or wanted is not None
        )
        sheet = max(candidates, key=lambda sheet: _merit(sheet, expected, stored.name), default=None)
        if sheet is None:
            raise TallybayesError(f"{stored.name} shows no sheet of cells. Name a hidden one with --sheet.")
        others = listed(title for title in titles if title != sheet.name)
        notes = [f"Read sheet {sheet.name!r}. Choose another with --sheet: {others}."] if others else []
        return sheet.name, sheet.to_python(), notes


def _named(wanted: str | int, titles: list[str], name: str) -> str:
    text = str(wanted)
    if isinstance(wanted, str):
        for form in (str, loose):
            if matches := [title for title in titles if form(title) == form(text)]:
                return matches[0]
    if text.isdecimal() and 1 <= int(text) <= len(titles):
        return titles[int(text) - 1]
    raise TallybayesError(f"{name} has no sheet {wanted!r}. {suggestion(text, titles)}")


def _merit(sheet: Any, expected: Sequence[str], name: str) -> tuple[int, float]:
    """How many of a model's columns the sheet has, and about how many filled cells."""
    if sheet.height * sheet.width > limits.MOST_SHEET_CELLS:
        raise TallybayesError(
            f"Sheet {sheet.name!r} of {name} spans more than {limits.MOST_SHEET_CELLS:,} cells. "
            "Clear stray cells far from the table, or save it as CSV."
        )
    head = _written(sheet.to_python(nrows=_EDGE_ROWS))
    header = row_naming(head, expected) if head else None
    filled = sum(count for row in head if (count := len(row) - row.count("")) > 1)
    return 0 if header is None else names_in(head[header], expected), filled * sheet.height / max(
        len(head), 1
    )


def _written(rows: Sequence[Sequence[Any]]) -> list[Row]:
    return [[(spell(value) or "").strip() for value in row] for row in rows]


def _column(name: str, values: list[Any]) -> tuple[pl.Series, bool]:
    """A sheet keeps all numbers as floats. Whole ones are shown without a point, so they become integers."""
    cells, mixed = series_of(name, [None if value == "" else value for value in values])
    if cells.dtype == pl.Float64 and ((cells == cells.floor()) & (cells.abs() < 2**53)).all():
        cells = cells.cast(pl.Int64)
    return cells, mixed
