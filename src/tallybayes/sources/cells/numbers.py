"""Numbers as they are written: 1,234.5 and 1.234,5, $5, 12 %, (40), 6,84E-08, 125K and <5."""

import math
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes.core.batch import Floats
from tallybayes.core.reading import Mark, Reading
from tallybayes.sources.cells import shapes
from tallybayes.sources.cells.shapes import NO_WAY, Text, Ways, settled, shape_of, where

CURRENCY_SIGNS = "$€£¥₺₹₽₩₪₫฿¢"
CURRENCY_CODES = ("TL", "TRY", "USD", "EUR", "GBP")
POWERS = {"k": 3, "K": 3, "M": 6, "mn": 6, "bn": 9}
BOUNDS = {"<=": 0, ">=": 0, "≤": 0, "≥": 0, "<": -1, ">": 1}
BOUND_STEP = 1e-9  # <5 is less than 5 by this share of it.

_CODES = "|".join(CURRENCY_CODES) + r"|CHF|JPY|INR|CAD|AUD|CNY|SEK|NOK|DKK|PLN|zł|Kč|kr"
_IGNORED = re.compile(rf"(?:US|[ACR])?[{CURRENCY_SIGNS}]|(?<![^\W\d])(?:{_CODES})\b\.?|[%\s]")
_SPACERS = " '’\u00a0\u202f\u2009"

# These patterns are of shapes, in which 0 stands for any digit.
_DIGITS = re.compile(rf"(?P<digits>(?:(?<![^\W\d])[.,])?0(?:[0.,{_SPACERS}]*0)?[.,]?)(?:[eE][+-]?0+)?")
_AROUND = re.compile(
    rf"(?P<bound>{'|'.join(BOUNDS)})?(?P<sign>[-+(−–]?)0"
    r"(?P<unit>°?[^\W\d_]{1,4}(?:/[^\W\d_]{1,4})?)?(?P<close>[)-]?)"
)
_SIGNS = {"": 1, "+": 1, "-": -1, "−": -1, "–": -1, "()": -1}


def _forms(mark: str, thousands: str) -> re.Pattern[str]:
    # The second form of grouping is the Indian one: 12,34,567. Nobody groups digits before an exponent.
    grouped = f"0{{1,3}}(?:(?:{thousands}000)+|(?:[{_SPACERS}]000)+)|00?(?:{thousands}00)+{thousands}000"
    return re.compile(f"(?:0+(?:{mark}0*)?|{mark}0+)(?:[eE].*)?|(?P<grouped>{grouped})(?:{mark}0*)?")


_FORMS = {".": _forms(r"\.", ","), ",": _forms(",", r"\.")}


class NumberLayout(NamedTuple):
    start: int
    stop: int
    spacers: dict[str, str]  # For each decimal mark that the shape allows, what then groups its digits.
    sign: int
    unit: str
    is_percent: bool
    bound: str
    has_mark: bool
    has_exponent: bool


@lru_cache(maxsize=4096)
def number_layout(shape: str) -> NumberLayout | None:
    if not (found := _DIGITS.search(shape)):
        return None
    before, after = (_IGNORED.sub("", part) for part in (shape[: found.start()], shape[found.end() :]))
    around = _AROUND.fullmatch(f"{before}0{after}")
    sign = around and _SIGNS.get(around["sign"] + around["close"])
    forms = {mark: form for mark, pattern in _FORMS.items() if (form := pattern.fullmatch(found[0]))}
    if not (around and sign and forms):
        return None
    return NumberLayout(
        *found.span(),
        {mark: "".join(set(form["grouped"] or "") - {"0"}) for mark, form in forms.items()},
        sign,
        around["unit"] or "",
        "%" in shape,
        around["bound"] or "",
        "." in found[0] or "," in found[0],
        found[0] != found["digits"],
    )


def may_be_number(cell: str) -> bool:
    """Whether the cell has the shape of a number without a unit."""
    layout = number_layout(shape_of(cell))
    return layout is not None and not layout.unit


def power_of(unit: str, reading: Reading) -> int | None:
    """The power of ten that a cell's unit stands for, or None if it is not one that the reading knows."""
    if not unit or (unit.lower() == reading.unit.lower() and unit + reading.unit not in ("mM", "Mm")):
        return 0
    return None if reading.unit else POWERS.get(unit)


def number_ways(text: Text, shape: str, reading: Reading) -> Ways:
    """With a decimal point, with a decimal comma, and as the reading has it."""
    layout = number_layout(shape)
    if layout is None or (power := power_of(layout.unit, reading)) is None:
        return NO_WAY
    power -= 2 * (layout.is_percent and reading.percent)
    if not layout.has_mark:
        value = _value(text, layout, ".", power, reading)
        return value, value, value
    point, comma = (_value(text, layout, mark, power, reading) for mark in ".,")
    if len(layout.spacers) == 1:
        return point, comma, point if "." in layout.spacers else comma
    small, large = (comma, point) if layout.spacers["."] else (point, comma)
    # A program may write 7.925 among whole numbers, but only a person writes 7,925.
    mark = reading.decimal or ("." if reading.most_grouped and layout.spacers["."] else None)
    trained = point if mark == "." else comma if mark else math.nan
    return settled(point, comma, where(abs(large) > (reading.most_grouped or math.inf), small, trained))


def _value(text: Text, layout: NumberLayout, mark: str, power: int, reading: Reading) -> Any:
    if (spacers := layout.spacers.get(mark)) is None:
        return math.nan
    exponent = f"e{power}" if power and not layout.has_exponent else ""
    value = layout.sign * shapes.decimal(text, layout.start, layout.stop, spacers, mark, exponent)
    if power and layout.has_exponent:
        value = value * 10.0**power
    if spacers:  # 0,125 is no 125.
        value = where(shapes.whole(text, layout.start, layout.start + 1) > 0, value)
    if side := BOUNDS.get(layout.bound):
        value = value + side * BOUND_STEP * (abs(value) + (value == 0))
    return value if layout.is_percent else unsigned(value, reading)


def unsigned(value: Any, reading: Reading) -> Any:
    """A number without a % sign, where training's had one. A workbook holds 0.35 for 35%."""
    if reading.unit != "%":
        return value
    fraction, points = (value, value / 100) if reading.percent else (value * 100, value)
    return where(abs(value) <= reading.most_fraction, fraction, points)


def read_numbers(cells: pl.Series, reading: Reading) -> Floats:
    """The value of each string, with NaN for none. Polars reads those that are written as programs do."""
    if len(cells) <= shapes.FEW:
        return np.asarray(shapes.parse_column(number_ways, cells, reading)[2])
    plain = cells
    if reading.decimal != ".":  # A point may group thousands, so it is made something that fails.
        plain = plain.str.replace(".", "_", literal=True)
    if reading.decimal == ",":
        plain = plain.str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    values: Floats = unsigned(numbers.to_numpy(), reading)
    if numbers.null_count() > cells.null_count():
        rest = (numbers.is_null() & cells.is_not_null()).arg_true()
        values = values.copy()
        values[rest.to_numpy()] = shapes.parse_column(number_ways, cells.gather(rest), reading)[2]
    return values


def parse_numbers(cells: pl.Series, decimal: Mark | str) -> pl.Series:
    """Floats, with null for what is no number. `decimal` decides the cells that can be read both ways."""
    reading = Reading("number", decimal="," if decimal == "," else ".")
    return pl.Series(read_numbers(cells, reading), nan_to_null=True)
