"""What the sample of one column shows. Each fact is worked out when it is first asked for."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from msgspec.structs import replace

from tallybayes.core.batch import Floats
from tallybayes.core.reading import CLOCK, Reading
from tallybayes.sources.cells.blanks import is_blank
from tallybayes.sources.cells.columns import is_typed, nameless, strings
from tallybayes.sources.cells.convert import unread, values_of
from tallybayes.sources.cells.dates import date_ways, is_clock, may_be_date
from tallybayes.sources.cells.numbers import POWERS, NumberLayout, number_layout, number_ways, power_of
from tallybayes.sources.cells.shapes import FEW, parse_column, shape_of

SLIPS = 0.05  # Up to this share of a column's cells may be mistyped, and prove nothing.
_FEW_SIZES = 5  # So few, as in 3G, 4G and 5G, or <30 and >60, are levels.
_CELLS_JUDGED = 200


class Evidence(NamedTuple):
    """What cells say about a setting that has two values, such as `day_first`."""

    proofs: dict[Any, str]  # For each value, a cell that can be read only so.
    doubts: dict[Any, str]  # Cells that can be read two ways, by the value that the reading takes, or None.


class Survey:
    def __init__(self, cells: pl.Series) -> None:
        self._cells = nameless(cells)
        self.written = isinstance(cells.dtype, pl.String)
        self._values: dict[Reading, Floats] = {}
        self._evidence: dict[Reading, Evidence] = {}

    @cached_property
    def cells(self) -> pl.Series:
        return strings(self._cells)

    @cached_property
    def levels(self) -> list[str]:
        """The first few of the distinct cells."""
        distinct = self._cells.unique(maintain_order=True).head(60)
        return [cell.strip() for cell in strings(distinct).to_list() if cell is not None]

    @cached_property
    def some(self) -> list[str]:
        """A few of the filled cells, from all over."""
        cells = self._cells.drop_nulls()
        spread = strings(cells.gather_every(len(cells) // _CELLS_JUDGED + 1)).to_list()
        return [cell for cell in spread if cell is not None and not is_blank(cell)]

    def values(self, reading: Reading) -> Floats:
        if reading not in self._values:
            self._values[reading] = values_of(self._cells, reading)
        return self._values[reading]

    @cached_property
    def _is_plain(self) -> bool:
        """Whether all are numbers as a program writes them."""
        return self.cells.cast(pl.Float64, strict=False).null_count() == self.cells.null_count()

    @cached_property
    def number_layouts(self) -> list[NumberLayout]:
        if not self.written or self._is_plain:
            return []
        return list(filter(None, map(number_layout, map(shape_of, self.some))))

    @cached_property
    def as_numbers(self) -> Reading:
        """A first reading, with the column's unit: the % sign, or a short word as in 150 cm."""
        units = Counter("%" if one.is_percent else one.unit for one in self.number_layouts)
        unit, count = max(units.items(), key=lambda pair: pair[1], default=("", 0))
        # 125K beside 900 or 2M is 125,000. Where all end in K, that may as well be kelvins.
        is_power = unit in POWERS and count < units.total()
        if not unit and len(units) == 2 and not units.keys() & {"%", *POWERS}:
            unit = max(units)  # Some wrote 90 kg, and more just 90.
            unit = unit if units[unit] > SLIPS * units.total() else ""
        return Reading("number", unit="" if is_power else unit, decimal=".")

    def foreign_unit(self, reading: Reading) -> str | None:
        """A unit that the reading does not know, in more cells than slips would explain."""
        units = [one.unit for one in self.number_layouts if power_of(one.unit, reading) is None]
        return units[0] if len(units) > SLIPS * len(self.some) else None

    @cached_property
    def holds_numbers(self) -> bool:
        if not (self.written and (self._is_plain or self.number_layouts)) or self.foreign_unit(
            self.as_numbers
        ):
            return False
        if any(one.unit or one.bound for one in self.number_layouts):
            exact = self.cells.filter(~self.cells.str.contains("[<>≤≥]"))
            if exact.n_unique() <= _FEW_SIZES:
                return False
        return self._fill_the_column(self.as_numbers)

    @cached_property
    def has_leading_zeros(self) -> bool:
        return bool(self.cells.str.contains(r"^\s*0\d+\s*$").any())

    @cached_property
    def holds_dates(self) -> bool:
        # Whole numbers may be dates such as 20220101. Most fail on their first cell.
        first = self._cells[0] if len(self._cells) else None
        if not self.written and not (first is None or (isinstance(first, int | float) and first > 19e6)):
            return False
        return self._mostly(may_be_date) and self._fill_the_column(Reading("date", day_first=True))

    @cached_property
    def holds_clocks(self) -> bool:
        if not (self.written or self._cells.dtype == pl.Time):
            return False
        return self._mostly(is_clock) and self._fill_the_column(Reading("date", unit=CLOCK))

    def _mostly(self, test: Callable[[str], bool]) -> bool:
        cells = strings(self._cells.drop_nulls().head(20)).to_list()
        filled = [cell for cell in cells if cell and not is_blank(cell)] or self.some
        return 2 * sum(map(test, filled)) > len(filled)

    def _fill_the_column(self, reading: Reading) -> bool:
        """Whether the cells that gave no value are mere strays, and not levels like the 3+ of 0, 1, 2, 3+."""
        values = self.values(reading)
        read, unusable = values[np.isfinite(values)], unread(self.cells, values)
        share = len(unusable) / max(len(unusable) + len(read), 1)
        if share <= 0.01:
            return len(read) > 0
        distinct = len(np.unique(read))
        if distinct > 12:
            return share <= 0.1 or (share <= 0.4 and unusable.n_unique() <= 3)
        return unusable.n_unique() == len(unusable) and share <= 0.2 and distinct >= 4

    def evidence(self, reading: Reading) -> Evidence:
        """About `decimal` for numbers, and `day_first` for dates."""
        if reading not in self._evidence:
            typed = is_typed(self._cells.dtype, reading.type)
            find = self._marks if reading.type == "number" else self._orders
            self._evidence[reading] = Evidence({}, {}) if typed else find(reading)
        return self._evidence[reading]

    def _marks(self, reading: Reading) -> Evidence:
        marked = self.cells
        if len(marked) > FEW:
            if self._is_plain and reading.decimal == ".":
                first = self._ways(marked.head(10), reading)
                if first.proofs:  # As they mostly do, and then no other cell can say otherwise.
                    return first
            marked = marked.filter(marked.str.contains("[.,]"))
        return self._ways(marked, reading)

    def _orders(self, reading: Reading) -> Evidence:
        cells = self.cells
        if len(cells) > FEW:
            cells = cells.filter(cells.str.contains(r"\b\d\d?[-/.] ?\d\d?[-/.] ?\d\d"))
        return self._ways(cells, reading)

    @staticmethod
    def _ways(cells: pl.Series, reading: Reading) -> Evidence:
        parser, settings = (
            (number_ways, (".", ",")) if reading.type == "number" else (date_ways, (True, False))
        )
        first, second, value = parse_column(parser, cells, reading)
        only = np.isnan(second) & ~np.isnan(first), np.isnan(first) & ~np.isnan(second)
        doubtful = (first < second) | (first > second)
        slips = SLIPS * max(map(np.count_nonzero, only))
        taken = zip((*settings, None), (value == first, value == second, np.isnan(value)), strict=True)
        return Evidence(
            _examples(cells, dict(zip(settings, only, strict=True)), slips),
            _examples(cells, {setting: doubtful & rows for setting, rows in taken}, 0),
        )

    def percentages(self, reading: Reading) -> Evidence:
        """About `percent`, from the numbers without a % sign."""
        values = np.abs(self.values(replace(reading, unit="")))
        if self.written:
            values = np.where(self.cells.str.contains("[%％]").fill_null(True).to_numpy(), np.nan, values)
        large = values > reading.most_fraction
        return Evidence(
            _examples(self._cells, {"points": large}, 0),
            _examples(self._cells, {"fractions": (values > 0) & ~large}, 0),
        )


def _examples(cells: pl.Series, rows: dict[Any, Floats], slips: float) -> dict[Any, str]:
    found = {setting: one for setting, one in rows.items() if np.count_nonzero(one) > slips}
    return {setting: str(cells[int(one.argmax())]).strip() for setting, one in found.items()}
