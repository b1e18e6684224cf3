"""Numbers as they are written: 1,234.5 and 1.234,5, $5, 12 %, (40) and 6,84E-08."""

import re

import polars as pl

_CURRENCY = (
    r"(?:US|[ACR])?[$€£¥₺₹₽₩₪₫฿¢%]|TL|TRY|USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|CNY|SEK|NOK|DKK|PLN|zł|Kč|kr\.?"
)
_SIGNS_AROUND = rf"^([(+-]?)\s*(?:{_CURRENCY})?\s*([(+-]?)([\d.,](?:.*[\d.,])?)\s*(?:{_CURRENCY})?\s*([)-]?)$"
_LOOKALIKES = dict(zip("−–－０１２３４５６７８９．，％", "---0123456789.,%", strict=True))
_SPACERS = "[ '’\u00a0\u202f\u2009]"


def _pattern(decimal: str, thousands: str) -> str:
    # The second form of grouping is the Indian one: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+|[1-9]\d?(?:{thousands}\d\d)+{thousands}\d{{3}}"
    spaced = rf"[1-9]\d{{0,2}}(?:{_SPACERS}\d{{3}})+"
    # Nobody groups digits before an exponent, so the mark in 6,048E-08 is a decimal one.
    ungrouped = rf"(?:\d+(?:{decimal}\d*)?|{decimal}\d+)(?:[eE][+-]?\d+)?"
    return rf"^[+-]?(?:{ungrouped}|(?:{grouped}|{spaced})(?:{decimal}\d*)?)$"


WITH_POINT = _pattern(r"\.", ",")
WITH_COMMA = _pattern(",", r"\.")
EITHER_WAY = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"

_ROUGHLY = re.compile(rf"(?:[-−–+(\s]|{_CURRENCY})*[.,]?\d[-+−\d.,．，eE\s'’]*(?:[-)\s]|{_CURRENCY})*")


def may_be_number(cell: str) -> bool:
    """A quick test that every number passes, and few other things."""
    return _ROUGHLY.fullmatch(cell) is not None


def bare(cells: pl.Series) -> pl.Series:
    """The cells without currency or percent signs, and with an accountant's minus put in front."""
    cells = cells.str.strip_chars()
    if not cells.str.contains(r"^[^0-9-]|[^0-9]$|^-[^0-9]|[^\x00-\x7f]").any():
        return cells
    return (
        cells.str.replace_many(_LOOKALIKES)
        .str.replace(_SIGNS_AROUND, "${1}${2}${3}${4}")
        .str.replace(r"^\((.*)\)$|^(.*\d)-$", "-${1}${2}")
    )


def without_unit(cells: pl.Series, unit: str) -> pl.Series:
    if unit in ("", "%"):
        return cells
    return cells.str.strip_chars().str.strip_suffix(unit).str.strip_chars()


def parse_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    """Floats, with null for what is no number. `decimal` decides the cells that can be read both ways."""
    if decimal == ".":
        numbers = cells.cast(pl.Float64, strict=False)
    else:
        # A point may group thousands here, so it is turned into something that fails the quick way.
        plain = cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    rest = (numbers.is_null() & cells.is_not_null()).arg_true()
    return numbers.scatter(rest, _parse_dressed(bare(cells.gather(rest)), decimal))


def _parse_dressed(cells: pl.Series, decimal: str) -> pl.Series:
    cell = pl.first()
    by_point = pl.when(cell.str.contains(WITH_POINT)).then(cell.str.replace_all(f",|{_SPACERS}", ""))
    by_comma = pl.when(cell.str.contains(WITH_COMMA)).then(
        cell.str.replace_all(rf"\.|{_SPACERS}", "").str.replace(",", ".", literal=True)
    )
    plain = pl.coalesce([by_point, by_comma] if decimal == "." else [by_comma, by_point])
    return cells.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series()
