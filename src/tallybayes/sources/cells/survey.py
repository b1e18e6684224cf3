"""What the sample of one column shows. Each fact is worked out when it is first asked for."""

from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from tallybayes.sources.cells.blanks import is_blank
from tallybayes.sources.cells.convert import nameless, strings, unread
from tallybayes.sources.cells.dates import may_be_date, parse_dates
from tallybayes.sources.cells.numbers import (
    EITHER_WAY,
    WITH_COMMA,
    WITH_POINT,
    bare,
    may_be_number,
    parse_numbers,
)


class Survey:
    def __init__(self, cells: pl.Series) -> None:
        self._cells = nameless(cells)
        self.written = isinstance(cells.dtype, pl.String)

    @cached_property
    def cells(self) -> pl.Series:
        return strings(self._cells)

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
        if self._plain is None and not any(may_be_number(cell) for cell in self.levels if len(cell) < 60):
            return False
        return self._fill_the_column(self.numbers) and bool(self.numbers.is_finite().any())

    @cached_property
    def percent(self) -> Literal["signs", "shares"] | None:
        """Whether the numbers are written as 12%, or are of a size with 0.12."""
        if self.written and any(
            "%" in cell or "％" in cell for cell in self.cells.head(200).to_list() if cell
        ):
            return "signs"
        numbers = self.numbers if self.written else self._cells
        if not numbers.dtype.is_float():
            return None
        sizes = np.abs(numbers.to_numpy())
        return "shares" if np.count_nonzero(sizes <= 1) > 4 * np.count_nonzero(sizes > 1) else None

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
        strays = unread(self.cells, values)
        share = len(strays) / (len(strays) + count)
        if share <= 0.01:
            return True
        distinct = values.drop_nulls().n_unique()
        if distinct > 12:
            return share <= 0.1 or (share <= 0.4 and strays.n_unique() <= 3)
        return strays.n_unique() == len(strays) and share <= 0.2 and distinct >= 4
