"""Deciding what a column holds, and how its source spells it."""

import re
from typing import Literal

import polars as pl
from msgspec.structs import replace

from tallybayes.core.errors import TallybayesError, listed
from tallybayes.core.reading import CLOCK, CellType, Reading
from tallybayes.sources.cells.blanks import level_blanks
from tallybayes.sources.cells.columns import is_counted_text, is_moment, is_quantity
from tallybayes.sources.cells.convert import unread
from tallybayes.sources.cells.dates import is_dotted
from tallybayes.sources.cells.survey import Survey
from tallybayes.sources.source import Source

_FEW_TIMES = 12  # So few, such as the starts of shifts, are levels.
_DECLARED = {"level": "nominal", "number": "numeric", "date": "date", "text": "string"}


def guess_reading(source: Source, column: str, wanted: CellType | None = None) -> tuple[Reading, str]:
    """How to read a column, and a few words on why. `wanted` forces the type."""
    cells = source.sample.cells.get_column(column)
    found, reason = (wanted, "") if wanted else _guess_type(source, column, cells.dtype)
    if found in ("level", "text"):
        return Reading(found, _blanks(source, column, cells.dtype)), reason
    if found == "date" and source.survey(column).holds_clocks:
        return Reading("date", unit=CLOCK), reason
    if wanted:
        _check_has_values(source, column, wanted, tolerated=0)
    reading = _spelled(source, column, Reading(found))
    if found == "number" and not source.is_bare:
        reading = replace(reading, size=source.survey(column).size(reading.decimal))
        reason = f"numbers in {reading.unit}" if reading.unit else reason
    if reading.decimal == "," and source.survey(column).cells.str.contains(",", literal=True).any():
        reason = "numbers with decimal commas"
    elif reading.day_first is not None and cells.dtype == pl.String:
        reason = "dates, day first" if reading.day_first else "dates, month first"
    return reading, reason


def own_reading(source: Source, column: str, trained: Reading) -> Reading:
    """The reading that a model was trained with, as this source spells it."""
    if trained.type in ("level", "text") or trained.unit == CLOCK:
        return trained
    _check_has_values(source, column, trained.type, tolerated=2)
    return _spelled(source, column, trained)


def _guess_type(source: Source, column: str, dtype: pl.DataType) -> tuple[CellType, str]:
    if column in source.declared:
        return source.declared[column], f"declared {_DECLARED[source.declared[column]]}"
    if is_quantity(dtype):
        return "number", ""
    if is_moment(dtype):
        return "date", "dates"
    if is_counted_text(dtype):
        return "text", "counted words"
    if isinstance(dtype, pl.Categorical | pl.Enum):
        return "level", "declared categorical"
    survey = source.survey(column)
    if survey.written and survey.holds_numbers:
        return ("level", "codes with leading zeros") if survey.has_leading_zeros else ("number", "")
    if survey.holds_clocks and len(survey.levels) > _FEW_TIMES:
        return "date", "times of day"
    return ("date", "dates") if survey.written and survey.holds_dates else ("level", "")


def _blanks(source: Source, column: str, dtype: pl.DataType) -> tuple[str, ...]:
    levels = source.survey(column).levels if isinstance(dtype, pl.String | pl.Categorical | pl.Enum) else []
    blanks = level_blanks(levels)
    if source.declared.get(column) == "level":
        return tuple(blank for blank in blanks if blank not in levels)
    return blanks


def _is_typed(source: Source, column: str, wanted: CellType) -> bool:
    dtype = source.sample.cells.get_column(column).dtype
    return is_moment(dtype) if wanted == "date" else is_quantity(dtype) or dtype == pl.Boolean


def _check_has_values(source: Source, column: str, wanted: CellType, tolerated: int) -> None:
    if _is_typed(source, column, wanted):
        return
    survey = source.survey(column)
    values = survey.numbers if wanted == "number" else survey.dates
    if not values.count() and len(others := unread(survey.cells, values)) > tolerated:
        raise TallybayesError(
            f"{source.name}, column {column!r}: {wanted}s are needed, but it holds "
            f"{listed(others.unique(maintain_order=True).head(3))}. Mend it, or give it another kind."
        )


def _spelled(source: Source, column: str, trained: Reading) -> Reading:
    if _is_typed(source, column, trained.type):
        return Reading(trained.type)
    if trained.type == "number":
        return Reading(
            "number", decimal=_decimal(source, column, trained.decimal), unit=source.survey(column).unit
        )
    return Reading("date", day_first=_day_first(source, column, trained.day_first))


def _decimal(source: Source, column: str, trained: str) -> Literal[".", ","]:
    survey = source.survey(column)
    if source.options.decimal:
        return "," if source.options.decimal == "," else "."
    if survey.mixes_decimals and survey.doubtful_number:
        raise _doubt_about(source, column, survey.doubtful_number)
    if survey.decimal or column in source.declared:
        return survey.decimal or "."
    cell = survey.doubtful_number
    if source.separator == "," and (cell is None or "." in cell) and not survey.looks_grouped:
        return "."
    if len(source.decimals_shown) == 1:
        return "," if "," in source.decimals_shown else "."
    if cell is None:
        return "."
    # A bare 1.120 may come from any program, but 1.120 TL is likely to be spelled as in training.
    by_person = trained == "," and not (survey.cells.str.strip_chars() == cell).any()
    if "." in cell and source.separator != ";" and not by_person and not survey.looks_grouped:
        return "."
    decimal = _likely_decimal(survey, cell, source.separator, trained)
    if decimal is None:
        raise _doubt_about(source, column, cell)
    value = re.sub("[.,]", "." if decimal in cell else "", cell)
    source.note(f"Column {column!r}: {cell!r} was read as {value}. If that is wrong, use `decimal=`.")
    return decimal


def _doubt_about(source: Source, column: str, cell: str) -> TallybayesError:
    return TallybayesError(
        f"{source.name}, column {column!r}: {cell!r} may be {re.sub('[.,]', '', cell)} or have three "
        "decimals. Say which mark is the decimal one, with `decimal='.'` or `decimal=','`."
    )


def _likely_decimal(
    survey: Survey, cell: str, separator: str | None, trained: str
) -> Literal[".", ","] | None:
    if survey.looks_grouped:
        return "." if "," in cell else ","
    # A trained point proves nothing, since whole numbers and typed columns get one too.
    return "," if trained == "," or (separator == ";" and "," in cell) else None


def _day_first(source: Source, column: str, trained: bool | None) -> bool | None:
    survey = source.survey(column)
    where = f"{source.name}, column {column!r}"
    if source.options.day_first is not None:
        return source.options.day_first
    if len(survey.day_orders) == 1:
        return next(iter(survey.day_orders))
    cell = survey.doubtful_date
    if cell is None:
        return None
    if survey.day_orders:
        raise TallybayesError(
            f"{where}: {survey.day_orders[True]!r} has the day first and {survey.day_orders[False]!r} the "
            "month. Write all dates one way, or choose with `day_first=True` or `day_first=False`."
        )
    if len(source.day_orders_shown) == 1:
        return next(iter(source.day_orders_shown))
    if is_dotted(cell):
        return True
    if trained is None:
        raise TallybayesError(
            f"{where}: {cell!r} may have the day or the month first. Say which, with `day_first=True` or "
            "`day_first=False`."
        )
    order, other = "day" if trained else "month", f"`day_first={not trained}`"
    source.note(f"{where}: {cell!r} was read {order} first, as in training. If wrong, use {other}.")
    return trained
