import pytest

from tallybayes.core.errors import TallybayesError

HEADER = """% A comment
@RELATION 'a b'
@ATTRIBUTE 'the x' REAL % in cm
@attribute code{ '1', 2 , NA}
@attribute note string
@attribute at date "dd/MM/yyyy HH:mm"
@DATA
"""


def test_dense_rows(read, saved):
    rows = "1.5, 2, 'it\\'s 5%, {ok}', '02/01/1970 00:01' % remark\n\n% between\n?,NA,\"b\",?\n"
    table = read(saved(HEADER + rows, "t.arff"))
    assert [reading.type for reading in table.readings.values()] == ["number", "level", "text", "date"]
    assert table.cells == {
        "the x": [1.5, None],
        "code": ["2", "NA"],
        "note": ["it's 5%, {ok}", "b"],
        "at": [86460, None],
    }


def test_what_a_sparse_row_omits_is_zero_or_the_first_level(read, saved):
    table = read(saved(HEADER + "{0 3, 2 'a, b'}\n{}\n{0 ?,1 2}\n4,2,c,?\n", "t.arff"))
    assert table.cells["the x"] == [3, 0, None, 4]
    assert table.cells["code"] == ["1", "1", "2", "2"]
    assert table.cells["note"] == ["a, b", None, None, "c"]


def test_row_weights_become_the_first_column(read, saved):
    table = read(saved(HEADER + "1,2,a,?\n1,2,a,?,{2.5}\n{0 1}, {3}\n", "t.arff"))
    assert table.source.weight_column == table.source.columns[0] == "weight"
    assert table.cells["weight"] == [1, 2.5, 3]


def test_a_header_alone_has_no_rows(read, saved):
    assert read(saved(HEADER, "t.arff")).cells["code"] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,2,a,?\n1,2\n", "line 9: the row has 2 values"),
        (HEADER + "{4 1}\n", "line 8: each sparse value needs an index from 0 to 3"),
        (HEADER.replace("string", "relational"), "line 5: cannot read"),
        (HEADER.replace("@DATA", ""), "no @data line"),
    ],
)
def test_faults(text, message, read, saved):
    with pytest.raises(TallybayesError, match=message):
        read(saved(text, "t.arff"))
