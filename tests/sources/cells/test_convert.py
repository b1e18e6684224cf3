"""Each spelling is read alike in a column and as a single value."""

from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tallybayes.core.errors import TallybayesError
from tallybayes.core.reading import Reading
from tallybayes.sources import read_cell

NOON = datetime(2025, 4, 13, 12, tzinfo=UTC).timestamp()
DAY = NOON - 12 * 3600
CASES = {
    "number": [
        *[(cell, 1234.5) for cell in ("1.234,5", "1,234.5", "1 234,5", "1'234.5", " 1234.5 ", "$1,234.50")],
        *[(cell, -5) for cell in ("-$5", "$-5", "(5)", "($5.00)", "5-", "−5", "-5 €", "-5%", "-５")],
        *[(cell, None) for cell in ("", "?", "NA", "-", "#N/A", "None", None, np.nan, np.inf, pd.NA)],
        ("6,84E-08", 6.84e-8),
        ("12,34,567", 1234567),
        (np.int8(3), 3),
        (Decimal("1.5"), 1.5),
        (True, 1),
    ],
    "date": [
        *[
            (cell, DAY)
            for cell in ("2025-04-13", "13.4.2025", "4/13/25", "13-Apr-25", "13 Nisan 2025", 20250413)
        ],
        *[(cell, NOON) for cell in ("2025-04-13T12:00:00+03:00", "Sun, April 13th, 2025 12:00 PM")],
        (date(2025, 4, 13), DAY),
        (pd.Timestamp("2025-04-13 12:00", tz="Asia/Tokyo"), NOON),
        (pd.NaT, None),
    ],
    "level": [
        (" red ", "red"),
        ("?", None),
        (10001.0, "10001"),
        (1.5, "1.5"),
        (np.float32(0.1), "0.1"),
        (np.nan, None),
        (True, "True"),
        (date(2025, 4, 13), "2025-04-13"),
        (datetime(2025, 4, 13), "2025-04-13"),
        (datetime(2025, 4, 13, 12), "2025-04-13 12:00:00"),
    ],
    "text": [(" two words ", "two words"), (" ", None), (7, "7")],
}


@pytest.mark.parametrize(("kind", "value", "cell"), [(kind, *case) for kind in CASES for case in CASES[kind]])
def test_spellings(kind, value, cell, read):
    reading = Reading(kind, blanks=("?",))
    assert read_cell(value, reading, "x") == cell
    assert read([{"x": value}], {"x": reading}).cells["x"] == [cell]


def test_strays_are_counted_but_blanks_are_not(read):
    table = read({"x": ["1", "?", "lost", "inf", "1,2,3", "2025-02-30"]}, {"x": Reading("number")})
    assert table.cells["x"] == [1, None, None, None, None, None]
    assert table.unusable("x") == 4
    assert read({"x": ["2025-02-28", "2025-02-30"]}, {"x": Reading("date")}).unusable("x") == 1


def test_a_zone_is_dropped_not_converted(read):
    moments = pl.Series([datetime(2025, 4, 13, 12)]).dt.replace_time_zone("Asia/Tokyo")
    assert read({"x": moments}).cells["x"] == [NOON]


def test_a_plain_number_is_plain_whatever_training_had():
    commas = Reading("number", decimal=",")
    assert [read_cell(cell, commas, "x") for cell in ("1.5", "1.234", "1,234")] == [1.5, 1.234, 1.234]


@pytest.mark.parametrize(
    ("kind", "value", "message"),
    [
        ("number", "many", "needs a number"),
        ("number", [1], "needs a number"),
        ("number", "٣", "needs a number"),
        ("number", "1_0", "needs a number"),
        ("number", "1,234", "two ways"),
        ("date", "soon", "needs a date"),
        ("date", "03/04/2025", "day or the month"),
    ],
)
def test_a_single_value_that_cannot_be_read_is_an_error(kind, value, message):
    with pytest.raises(TallybayesError, match=f"'x'.*{message}"):
        read_cell(value, Reading(kind), "x")


@pytest.mark.parametrize("kind", CASES)
def test_an_argument_in_another_encoding_is_an_error(kind):
    with pytest.raises(TallybayesError, match="not valid text"):
        read_cell("1é".encode("cp1252").decode(errors="surrogateescape"), Reading(kind), "x")


def test_a_mark_before_an_exponent_is_a_decimal_one(read):
    assert read({"x": ["6,048E-08", "1,500E+03"]}).cells["x"] == [6.048e-8, 1500]
    assert read({"x": ["6.048E-08", "1,5"]}, decimal=",").cells["x"] == [6.048e-8, 1.5]


@pytest.mark.parametrize("first", ["2025-04-13", "13 April 2025"])
def test_early_years_are_read_alike_beside_any_date(first, read):
    cells = read({"x": [first, "0001-01-01", "0000-01-01"]}, {"x": Reading("date")}).cells["x"]
    assert cells == [DAY, datetime(1, 1, 1, tzinfo=UTC).timestamp(), None]


@pytest.mark.parametrize(("cell", "number"), [("1.120 TL", 1120), ("1.120", 1.12), ("\xa01.120", 1.12)])
def test_an_amount_is_read_as_in_training_whether_typed_or_in_a_table(cell, number, read):
    commas = Reading("number", decimal=",")
    assert read({"x": [cell]}, {"x": commas}).cells["x"] == [read_cell(cell, commas, "x")] == [number]
