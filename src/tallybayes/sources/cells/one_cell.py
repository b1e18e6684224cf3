"""Reading a single value, for a prediction of one row."""

import math
import re
from datetime import date, datetime, time, timedelta

import polars as pl

from tallybayes.core.batch import Cell
from tallybayes.core.errors import TallybayesError
from tallybayes.core.reading import CLOCK, Reading
from tallybayes.sources.cells.blanks import is_blank
from tallybayes.sources.cells.dates import is_dotted, parse_clocks, parse_dates
from tallybayes.sources.cells.numbers import EITHER_WAY, parse_numbers
from tallybayes.sources.cells.survey import Survey
from tallybayes.sources.cells.values import plain, spell
from tallybayes.sources.guessing.scales import FAR

_EPOCH = datetime(1970, 1, 1)
# Python keeps an argument's bytes that are in another encoding as surrogates.
_UNDECODED = re.compile(r"[\ud800-\udfff]")


def read_cell(value: object, reading: Reading, column: str) -> Cell:
    """The value as a file's cell would be read, or None for a blank."""
    if isinstance(value, str) and not value.isascii() and _UNDECODED.search(value):
        raise TallybayesError(f"Column {column!r}: {value!r:.60} is not valid text. Give it in UTF-8.")
    if reading.type == "number":
        if type(value) is float:
            return value if math.isfinite(value) else None
        return _number(value if type(value) in (int, str) else plain(value), reading, column)
    if reading.type == "date":
        moment = plain(value)
        return _clock(moment, column) if reading.unit == CLOCK else _date(moment, reading, column)
    spelling = value if type(value) is str else spell(plain(value))
    label = spelling.strip() if spelling else None
    return label if label and label not in reading.blanks else None


def _number(value: object, reading: Reading, column: str) -> float | None:
    if value is None:
        return None
    if isinstance(value, timedelta):
        return value.total_seconds()
    if not isinstance(value, int | float | str):
        raise TallybayesError(f"Column {column!r} needs a number, not {value!r:.60}.")
    # Python reads 1_000 and the digits of every script, which a table's reader does not.
    if isinstance(value, str) and ("_" in value or not value.strip().isascii()):
        return _written_number(value, reading, column)
    if isinstance(value, str) and _may_be_thousands(value.strip(), reading):
        raise _two_ways(column, value, value.strip())
    try:
        number = float(value)
    except OverflowError:
        return None
    except ValueError:
        return _written_number(str(value), reading, column)
    return number if math.isfinite(number) else None


def _written_number(cell: str, reading: Reading, column: str) -> float | None:
    if is_blank(cell):
        return None
    survey = Survey(pl.Series([cell]))
    if survey.unit.lower() not in ("", "%", reading.unit.lower()):
        raise TallybayesError(f"Column {column!r} needs a number, not {cell!r:.60}.")
    number = parse_numbers(survey.cells, survey.decimal or reading.decimal)[0]
    if number is None:
        raise TallybayesError(f"Column {column!r} needs a number, not {cell!r:.60}.")
    doubtful = survey.doubtful_number
    if doubtful and reading.decimal == ".":
        either_way = "," in doubtful and not survey.decimal
        if either_way or _may_be_thousands(doubtful, reading):
            raise _two_ways(column, cell, doubtful)
    if survey.unit == "%" != reading.unit and 0 < reading.size <= 1:
        number /= 100
    return float(number) if math.isfinite(number) else None


def _may_be_thousands(cell: str, reading: Reading) -> bool:
    """Whether a person may have meant 3.000 as three thousand. Such amounts are mostly round."""
    if reading.size < 1000 or not (reading.decimal == "," or cell.endswith(("00", "50"))):
        return False
    return (
        re.match(EITHER_WAY, cell) is not None
        and "." in cell
        and 1000 * abs(float(cell)) < FAR * reading.size
    )


def _two_ways(column: str, cell: str, number: str) -> TallybayesError:
    whole, decimals = re.split("[.,]", number)
    return TallybayesError(
        f"Column {column!r}: {cell!r} can be read two ways. Write {whole}{decimals} or {whole}.{decimals}0."
    )


def _clock(value: object, column: str) -> float | None:
    cell = spell(value)
    if cell is None or is_blank(cell):
        return None
    if (seconds := parse_clocks(pl.Series([cell]))[0]) is None:
        raise TallybayesError(f"Column {column!r} needs a time of day, such as 14:30, not {value!r:.60}.")
    return float(seconds)


def _date(value: object, reading: Reading, column: str) -> float | None:
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return (moment - _EPOCH).total_seconds()
    cell = spell(value)
    if cell is None or is_blank(cell):
        return None
    cells = pl.Series([cell])
    moment = parse_dates(cells, True if is_dotted(cell.strip()) else None)[0]
    if moment is None and reading.day_first is not None:
        moment = parse_dates(cells, reading.day_first)[0]
    if moment is not None:
        return float(moment)
    if re.match(r"\s*\d\d?[-/]", cell) and parse_dates(cells, True)[0] is not None:
        raise TallybayesError(
            f"Column {column!r}: {cell!r} may have the day or the month first. Write it as year-month-day."
        )
    raise TallybayesError(f"Column {column!r} needs a date, such as 2025-04-03, not {value!r:.60}.")
