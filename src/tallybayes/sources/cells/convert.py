"""From a column of a source, whatever its data type, to the cells of a batch."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tallybayes.core.batch import Cells, Coded, Floats, UnusableCells
from tallybayes.core.dictionary import Dictionary
from tallybayes.core.reading import CLOCK, Reading
from tallybayes.sources.cells.blanks import NO_VALUE
from tallybayes.sources.cells.columns import is_counted_text, is_moment, nameless, spelled, strings
from tallybayes.sources.cells.dates import parse_clocks, parse_dates, seconds
from tallybayes.sources.cells.numbers import parse_numbers, without_unit


def convert(
    cells: pl.Series, reading: Reading, dictionary: Dictionary | None = None
) -> tuple[Cells, UnusableCells | None]:
    cells = nameless(cells)
    if reading.type == "level":
        return _levels(cells, reading.blanks, dictionary), None
    if reading.type == "text":
        return _texts(cells, reading.blanks), None
    return _numbers(cells, reading) if reading.type == "number" else _dates(cells, reading)


def unread(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that gave no value, though they are no usual blank."""
    if values.null_count() == cells.null_count():
        return cells.clear()
    failed = cells.filter(values.is_null()).drop_nulls().str.strip_chars()
    return failed.filter(~failed.str.to_lowercase().is_in(list(NO_VALUE)))


def _levels(cells: pl.Series, blanks: Sequence[str], dictionary: Dictionary | None) -> Coded:
    coded = spelled(cells, dictionary)
    missing = {"", *blanks}
    stripped = (spelling.strip() if spelling else "" for spelling in coded.labels)
    return Coded([None if label in missing else label for label in stripped], coded.codes)


def _texts(cells: pl.Series, blanks: Sequence[str]) -> pl.Series:
    if is_counted_text(cells.dtype):
        return cells
    texts = strings(cells).str.strip_chars()
    return texts.set(texts.is_in(["", *blanks]), None)


def _numbers(cells: pl.Series, reading: Reading) -> tuple[Floats, UnusableCells | None]:
    dtype = cells.dtype
    if isinstance(dtype, pl.Float64):
        return _finite(cells, None)
    if isinstance(dtype, pl.Duration):
        return _finite(cells.dt.total_microseconds() / 1e6, None)
    if dtype.is_numeric() or isinstance(dtype, pl.Boolean):
        return _finite(cells.cast(pl.Float64), None)
    written = without_unit(strings(cells), reading.unit)
    numbers = parse_numbers(written, reading.decimal)
    return _finite(numbers, _strays(unread(written, numbers)))


def _dates(cells: pl.Series, reading: Reading) -> tuple[Floats, UnusableCells | None]:
    if is_moment(cells.dtype) and reading.unit != CLOCK:
        return seconds(cells).to_numpy(), None
    written = strings(cells)
    dates = parse_clocks(written) if reading.unit == CLOCK else parse_dates(written, reading.day_first)
    return dates.to_numpy(), _strays(unread(written, dates))


def _finite(numbers: pl.Series, unusable: UnusableCells | None) -> tuple[Floats, UnusableCells | None]:
    values = numbers.to_numpy()
    infinite = np.isinf(values)
    if not infinite.any():
        return values, unusable
    found = UnusableCells(int(infinite.sum()), tuple(map(str, np.unique(values[infinite]))))
    return np.where(infinite, np.nan, values), unusable + found if unusable else found


def _strays(cells: pl.Series) -> UnusableCells | None:
    if cells.is_empty():
        return None
    return UnusableCells(len(cells), tuple(cell[:60] for cell in cells.unique(maintain_order=True).head(3)))
