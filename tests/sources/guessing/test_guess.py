import polars as pl
import pytest
from scipy.sparse import csr_array

from tallybayes.core.errors import TallybayesError
from tallybayes.core.reading import Reading
from tallybayes.sources import guess_reading, open_source
from tallybayes.sources.memory.arrays import counted_words

APRIL_3, MARCH_4 = 1743638400, 1741046400


def guess(cells, wanted=None):
    return guess_reading(open_source({"x": cells}), "x", wanted)


@pytest.mark.parametrize(
    ("cells", "kind", "reason"),
    [
        (["29.85", " ", "3"], "number", ""),
        (["1,5", "1.234,5"], "number", "numbers with decimal commas"),
        (["01", "12"], "level", "codes with leading zeros"),
        (["0", "1", "2", "3+"] * 9, "level", ""),
        ([*map(str, range(30)), "lost"], "number", ""),
        (["1.2.3", "1.2.10"], "level", ""),
        (["nan", "inf"], "level", ""),
        (["13/04/2025", "01/02/2025"], "date", "dates, day first"),
        (["04/13/2025", "01/02/2025"], "date", "dates, month first"),
        (["03.04.2025"], "date", "dates, day first"),
        ([True, False], "level", ""),
        ([None, None], "level", ""),
        (pl.Series(["1", "2"], dtype=pl.Categorical), "level", "declared categorical"),
        (counted_words("", csr_array([[1, 0]])), "text", "counted words"),
    ],
)
def test_type_and_reason(cells, kind, reason):
    reading, given = guess(cells)
    assert (reading.type, given) == (kind, reason)


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["red", "NA", "-", "?", " "], ["red", None, None, None, None]),
        (["US", "NA", "DE"], ["US", "NA", "DE"]),
        (["+", "-"], ["+", "-"]),
        (["Some", "None"], ["Some", "None"]),
    ],
)
def test_blanks_eat_no_real_level(cells, levels, read):
    assert read({"x": cells}).cells["x"] == levels


def test_a_type_can_be_forced_only_where_some_cell_has_it():
    assert guess(["01", "02"], "number")[0].type == "number"
    with pytest.raises(TallybayesError, match=r"'x': dates are needed, but it holds 'red'"):
        guess(["red"], "date")


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x,y\n1.234,a\n2.345,b\n", [1.234, 2.345]),
        ("x;y\n1.234;0,5\n2.345;1\n", [1234, 2345]),
        ("x\ty\n1,234\t0.5\n2,345\t1\n", [1234, 2345]),
        ('x,y\n"1,234",a\n950,b\n', [1234, 950]),
        ("x;y\n1,234;a\n2,345;b\n", [1.234, 2.345]),
        ("x,y\n03/04/2025,13/04/2025\n", [APRIL_3]),
        ("x,y\n03/04/2025,04/13/2025\n", [MARCH_4]),
    ],
)
def test_the_rest_of_the_file_settles_a_doubtful_column(text, values, read, saved):
    assert read(saved(text)).cells["x"] == values


@pytest.mark.parametrize(
    ("text", "message", "option", "value"),
    [
        ('x,y\n"1,234",a\n', r"'x': '1,234'.*`decimal=", {"decimal": "."}, 1234),
        ("x;y\n1.234;a\n", r"'x': '1.234'.*`decimal=", {"decimal": ","}, 1234),
        ("x;y\n1.234;a\n1,5;a\n1.5;b\n", r"'x': '1.234'.*`decimal=", {"decimal": "."}, 1.234),
        ("x,y\n03/04/2025,a\n", r"'x': '03/04/2025'.*`day_first=", {"day_first": True}, APRIL_3),
        ("x\n03/04/2025\n13/04/2025\n04/13/2025\n", "one way", {"day_first": False}, MARCH_4),
    ],
)
def test_true_doubt_stops_until_an_option_settles_it(text, message, option, value, read, saved):
    with pytest.raises(TallybayesError, match=message):
        read(saved(text))
    assert read(saved(text), **option).cells["x"][0] == value


def test_training_settles_only_what_the_file_leaves_open(read, saved):
    commas, day_first = {"x": Reading("number", decimal=",")}, {"x": Reading("date", day_first=True)}
    assert read(saved("x,y\n1.234,a\n"), commas).cells["x"] == [1.234]
    assert read(saved("x;y\n1.234;a\n"), commas).cells["x"] == [1234]
    assert read(saved("x\n03/04/2025\n04/13/2025\n"), day_first).cells["x"][0] == MARCH_4
    assumed = read(saved("x\n03/04/2025\n"), day_first)
    assert assumed.cells["x"] == [APRIL_3]
    assert "`day_first=False`" in assumed.notes
