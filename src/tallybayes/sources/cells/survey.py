"""What the sample of one column shows. Each fact is worked out when it is first asked for."""

import re
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from tallybayes.sources.cells.blanks import is_blank
from tallybayes.sources.cells.columns import nameless, strings
from tallybayes.sources.cells.convert import unread
from tallybayes.sources.cells.dates import is_clock, may_be_date, parse_clocks, parse_dates
from tallybayes.sources.cells.numbers import (
    EITHER_WAY,
    WITH_COMMA,
    WITH_POINT,
    bare,
    may_be_number,
    parse_numbers,
    without_unit,
)

_FEW_SIZES = 5  # So few, as in 3G, 4G and 5G, are levels.
_WITH_UNIT = re.compile(r"\s*-?\d[\d.,]* ?(°?[^\W\d_]{1,4})\s*")


class Survey:
    def __init__(self, cells: pl.Series) -> None:
        self._cells = nameless(cells)
        self.written = isinstance(cells.dtype, pl.String)

    @cached_property
    def cells(self) -> pl.Series:
        return without_unit(strings(self._cells), self.unit)

    @cached_property
    def levels(self) -> list[str]:
        """The first few of the distinct cells."""
        distinct = self._cells.unique(maintain_order=True).head(60)
        return [cell.strip() for cell in strings(distinct).to_list() if cell is not None]

    @cached_property
    def _plain(self) -> pl.Series | None:
        """The column's numbers, if all are written as a program writes them."""
        numbers = self.cells.cast(pl.Float64, strict=False)
        return numbers if numbers.null_count() == self.cells.null_count() else None

    @cached_property
    def numbers(self) -> pl.Series:
        return parse_numbers(self.cells, ".") if self._plain is None else self._plain

    @cached_property
    def holds_numbers(self) -> bool:
        if self.unit not in ("", "%") and len(self.levels) <= _FEW_SIZES:
            return False
        if (
            self._plain is None
            and not self.unit
            and not any(may_be_number(cell) for cell in self.levels if len(cell) < 60)
        ):
            return False
        return self._fill_the_column(self.numbers) and bool(self.numbers.is_finite().any())

    @cached_property
    def unit(self) -> str:
        """The % sign, or the short word that follows the numbers, as in 150 cm or 125K."""
        first = self._cells.head(200).to_list() if self.written else []
        filled = [cell for cell in first if cell and not is_blank(cell)]
        if any("%" in cell or "％" in cell for cell in filled):
            return "%"
        if not filled or not _WITH_UNIT.fullmatch(filled[0]):
            return ""
        units = {found and found[1] for found in map(_WITH_UNIT.fullmatch, filled)}
        unit = units.pop() if len(units) == 1 else None
        return unit if unit and not may_be_number(f"1 {unit}") else ""

    def size(self, decimal: str) -> float:
        """To one digit, the size that a tenth of the numbers other than 0 reach."""
        cells = self._cells
        if self.written:
            cells = (
                parse_numbers(self.cells, decimal) if self._plain is None or decimal == "," else self._plain
            )
        values = cells.to_numpy() if cells.dtype.is_float() or cells.dtype.is_integer() else np.zeros(0)
        sizes = np.abs(values[:: len(values) // 500 + 1].astype(float))
        sizes = np.sort(sizes[(sizes > 1e-100) & (sizes < 1e100)])
        return float(f"{sizes[len(sizes) * 9 // 10]:.0e}") if len(sizes) else 0

    @cached_property
    def has_leading_zeros(self) -> bool:
        return bool(self.cells.str.contains(r"^\s*0\d+\s*$").any())

    @cached_property
    def _marked(self) -> pl.Series:
        """The cells that have a point or a comma, without their signs."""
        marked = self.cells.filter(self.cells.str.contains("[.,]"))
        return marked if self._plain is not None else bare(marked)

    @cached_property
    def decimal(self) -> Literal[".", ","] | None:
        """The decimal mark, where some cells can be read only one way."""
        if self._plain is not None:
            # Mostly the first cells settle it.
            if any(0 < cell.find(".") != len(cell) - 4 for cell in self.cells.head(20).to_list() if cell):
                return "."
            return None if self._marked.str.contains(EITHER_WAY).all() else "."
        points, commas = self._votes
        if points != commas:
            return "." if points > commas else ","
        return "." if self.cells.str.contains(r"^\W*[$£]\s*\d+,\d").any() else None

    @cached_property
    def _votes(self) -> tuple[int, int]:
        """How many cells are numbers only with a decimal point, and how many only with a decimal comma."""
        point, comma = self._marked.str.contains(WITH_POINT), self._marked.str.contains(WITH_COMMA)
        return int((point & ~comma).sum()), int((comma & ~point).sum())

    @property
    def mixes_decimals(self) -> bool:
        return self._plain is None and 20 * min(self._votes) > max(self._votes)

    @cached_property
    def doubtful_number(self) -> str | None:
        """A cell such as 1,234, whose value depends on the decimal mark."""
        doubtful = self._marked.filter(self._marked.str.contains(EITHER_WAY))
        return None if doubtful.is_empty() else str(doubtful[0])

    @cached_property
    def looks_grouped(self) -> bool:
        """Whether the marks come and go with size, as in 950 and 1,200, which decimals seldom do."""
        unmarked = self.numbers.filter(~self.cells.str.contains("[.,]")).abs()
        return bool((unmarked >= 100).any()) and not (unmarked >= 1000).any()

    @cached_property
    def _dates(self) -> dict[bool, pl.Series]:
        """The column read with the day first, and with the month first."""
        day_first = parse_dates(self.cells, True)
        year_last = self.cells.str.contains(r"\b\d\d?[-/.] ?\d\d?[-/.] ?\d\d").any()
        return {True: day_first, False: parse_dates(self.cells, False) if year_last else day_first}

    @cached_property
    def dates(self) -> pl.Series:
        return self._dates[True].fill_null(self._dates[False])

    @cached_property
    def holds_dates(self) -> bool:
        filled = [cell for cell in self.levels[:20] if not is_blank(cell)]
        likely = sum(may_be_date(cell) for cell in filled if len(cell) < 60)
        return 2 * likely > len(filled) and not self.holds_numbers and self._fill_the_column(self.dates)

    @cached_property
    def holds_clocks(self) -> bool:
        if not (self.written or self._cells.dtype == pl.Time):
            return False
        filled = [cell for cell in self.levels[:20] if not is_blank(cell)]
        return 2 * sum(map(is_clock, filled)) > len(filled) and self._fill_the_column(
            parse_clocks(self.cells)
        )

    @cached_property
    def day_orders(self) -> dict[bool, str]:
        """For each value of `day_first`, a cell that can be read only so. A few slips do not count."""
        only = {
            order: self.cells.filter(dates.is_not_null() & self._dates[not order].is_null())
            for order, dates in self._dates.items()
        }
        return {order: cells[0] for order, cells in only.items() if 20 * len(cells) > len(only[not order])}

    @cached_property
    def doubtful_date(self) -> str | None:
        """A cell such as 03/04/2025, whose value depends on the order."""
        doubtful = self.cells.filter(self._dates[True] != self._dates[False])
        return None if doubtful.is_empty() else str(doubtful[0]).strip()

    def _fill_the_column(self, values: pl.Series) -> bool:
        """Whether the cells that gave no value are mere strays, and not levels like the 3+ of 0, 1, 2, 3+."""
        count = values.count()
        if not count or values.null_count() == self.cells.null_count():
            return count > 0
        unusable = unread(self.cells, values)
        share = len(unusable) / (len(unusable) + count)
        if share <= 0.01:
            return True
        distinct = values.drop_nulls().n_unique()
        if distinct > 12:
            return share <= 0.1 or (share <= 0.4 and unusable.n_unique() <= 3)
        return unusable.n_unique() == len(unusable) and share <= 0.2 and distinct >= 4
