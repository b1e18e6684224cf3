import pytest

from tallybayes.core.reading import Reading

BODY = "1,red,a\n2,blue,b\n3,red,a\n4,blue,b\n"
NUMBER, LEVEL = Reading("number"), Reading("level")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("Report\n\nx,colour,y\n" + BODY, "1 row above"),
        ("Report,,\nMade:,2024-01-01,\n,,\nx,colour,y\n" + BODY, "2 rows above"),
        ("Input,,Output\nx,colour,y\n" + BODY, "1 row above"),
        ("# one, two, three\nx,colour,y\n" + BODY, "1 row above"),
        ("x,colour,y\n[cm],,\n" + BODY, "units"),
        ("x,colour,y\n" + BODY + "10,,Total\n", "total row"),
        ("x,colour,y\n" + BODY + "(4 rows)\n", "footer"),
        ("x,colour,y\n,,\n" + BODY + ",,\n", "2 empty rows"),
        ("x,colour,y\n\n" + BODY, "1 blank line"),
        ("x,colour,y\n" + BODY.replace("3,", "x,colour,y\n3,"), "1 repeated header"),
    ],
)
def test_what_is_skipped_is_noted_once(text, note, read, saved):
    table = read(saved(text))
    assert table.cells == read(saved("x,colour,y\n" + BODY)).cells
    assert table.notes.count(note) == 1


@pytest.mark.parametrize(
    ("text", "columns", "height"),
    [
        (BODY, ["column_1", "column_2", "column_3"], 4),
        ("red,a\nblue,b\nred,a\nblue,b\n", ["column_1", "column_2"], 4),
        ("?,red,a\n" + BODY, ["column_1", "column_2", "column_3"], 5),
        ("colour,y\nred,a\nblue,b\n", ["colour", "y"], 2),
        ("0,1,2\n5,3,1\n2,7,0\n", ["0", "1", "2"], 2),
        ("name,2019,2020\nann,5,3\nbob,2,7\n", ["name", "2019", "2020"], 2),
        (",text\n0,hello\n1,bye\n", ["column_1", "text"], 2),
        ("x,x,x_2\n" + BODY, ["x", "x_3", "x_2"], 4),
        ("x,colour,y\n" + BODY.replace("\n", ",\n"), ["x", "colour", "y"], 4),
        ("x,colour,y,\n" + BODY, ["x", "colour", "y"], 4),
        ("colour,y\n" + BODY, ["column_1", "colour", "y"], 4),
        ("x,colour,y\nunknown,red,a\n" + BODY, ["x", "colour", "y"], 5),
        ("x,colour,y\n" + BODY + "5,Total,a\n", ["x", "colour", "y"], 5),
        ("x,colour,y\n" + BODY + ",green,\n", ["x", "colour", "y"], 5),
        ("x,colour,y\n", ["x", "colour", "y"], 0),
    ],
)
def test_header_and_rows(text, columns, height, read, saved):
    table = read(saved(text))
    assert list(table.cells) == columns
    assert [batch.size for batch in table.batches] == [height]


def test_the_header_can_be_set_by_hand(read, saved):
    assert read(saved(BODY), header=True).source.columns == ("1", "red", "a")
    assert read(saved("x,y\n1,a\n"), header=False).cells["column_2"] == ["y", "a"]


@pytest.mark.parametrize(
    ("text", "readings", "cells"),
    [
        ("x\n1,5\n2,5\n", {"x": NUMBER}, {"x": [1.5, 2.5]}),
        ("x\n1\n\n3\n", {"x": NUMBER}, {"x": [1, None, 3]}),
        ("x\n\n3\n", {"x": NUMBER}, {"x": [None, 3]}),
        ("x,c\n,\n", {"x": NUMBER, "c": LEVEL}, {"x": [None], "c": [None]}),
        ("C;X\nred;1,5\n", {"x": NUMBER, "c": LEVEL}, {"x": [1.5], "c": ["red"]}),
        ("7,9\n1,2\n", {"7": NUMBER, "9": NUMBER}, {"7": [1], "9": [2]}),
        ("red,big\n", {"column_1": LEVEL, "column_2": LEVEL}, {"column_1": ["red"], "column_2": ["big"]}),
        (",big\n", {"column_1": LEVEL, "column_2": LEVEL}, {"column_1": [None], "column_2": ["big"]}),
        ("Hi, you\n", {"column_2": Reading("text")}, {"column_2": ["Hi, you"]}),
        ("ham\tHi, you\n", {"column_2": Reading("text")}, {"column_2": ["Hi, you"]}),
    ],
)
def test_a_models_columns_settle_a_tiny_file(text, readings, cells, read, saved):
    assert read(saved(text), readings).cells == cells
