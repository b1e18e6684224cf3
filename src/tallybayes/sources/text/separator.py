"""Finding the separator: the one that cuts the first rows into equal numbers of clean cells."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from tallybayes.sources.cells.numbers import may_be_number
from tallybayes.sources.layout import Row, names_in
from tallybayes.sources.names import are_numbered
from tallybayes.sources.text.syntax import NO_SEPARATOR, Syntax

# A tie goes to the first, since commas are the likeliest to stand inside cells.
_USUAL = "\t;|,"
_UNUSUAL = ": ~^"
_MARKS = re.compile(f'[{_USUAL}"]')
_ROWS = 100


def find_separator(head: bytes, expected: Sequence[str], suffix: str) -> str:
    if are_numbered(expected) and len(expected) == 1:
        # One column of prose, and perhaps its label. Commas in prose are not separators.
        rows_by = {mark: _rows(head, mark) for mark in _USUAL}
        return next((mark for mark, rows in rows_by.items() if _is_labelled(rows)), NO_SEPARATOR)
    rows_by = {mark: _rows(head, mark) for mark in _USUAL if mark.encode() in head}
    best = max(
        rows_by, key=lambda mark: _evenness(rows_by[mark]) + _cleanness(rows_by[mark]) / 2, default=None
    )
    if len(expected) == 1 and _names_found(_rows(head, NO_SEPARATOR)[:1], expected):
        return NO_SEPARATOR
    if best and _evenness(rows_by[best]) >= 0.5:
        if expected and not _names_found(rows_by[best], expected):
            return next((mark for mark, rows in rows_by.items() if _names_found(rows, expected)), best)
        return best
    for mark in _UNUSUAL:
        rows = _rows(head, mark) if mark.encode() in head else []
        if _evenness(rows) >= 0.9 and (len(rows) > 2 or _names_found(rows, expected)):
            return mark
    # A ragged table is to be reported as one, not read as a single column.
    heading = [mark for mark, rows in rows_by.items() if rows and len(rows[0]) > 1]
    return max(
        heading, key=lambda mark: len(rows_by[mark][0]), default="\t" if suffix == ".tsv" else NO_SEPARATOR
    )


def find_syntax(head: bytes, separator: str) -> Syntax:
    """Much tab-separated text has no quoting at all, and its quotes belong to the cells."""
    syntax = Syntax(separator)
    if separator in ("\t", NO_SEPARATOR) and b'"' in head and syntax.has_loose_quotes(head):
        return Syntax(separator, quotes=False)
    return syntax


def _rows(head: bytes, separator: str) -> list[Row]:
    lines = head.split(b"\n", 3 * _ROWS)[: 3 * _ROWS]
    text = b"\n".join(lines)
    syntax = find_syntax(text, separator)
    rows = (cells for cells, _ in syntax.records(text[: syntax.whole_rows(text) or None]) if cells != [""])
    return list(islice(rows, _ROWS))


def _evenness(rows: list[Row]) -> float:
    """The share of rows with the commonest number of cells, leaving aside titles that have just one."""
    widths = [len(row) for row in rows]
    split = Counter(width for width in widths if width > 1)
    if not split:
        return 0
    titles = next(index for index, width in enumerate(widths) if width > 1)
    count = split.most_common(1)[0][1]
    return count / (len(rows) - (0.75 * titles if count > 1 else 0))


def _cleanness(rows: list[Row]) -> float:
    """The share of cells in which no other separator or quote is left over."""
    cells = [cell for row in rows[-10:] for cell in row[:30]]
    return sum(not _MARKS.search(cell) or may_be_number(cell[:60]) for cell in cells) / max(len(cells), 1)


def _names_found(rows: list[Row], expected: Sequence[str]) -> bool:
    return any(names_in(row, expected) for row in rows[:10])


def _is_labelled(rows: list[Row]) -> bool:
    """Whether each row is cut alike, at marks that no space follows as it would in a sentence."""
    return _evenness(rows) >= 0.9 and any(all(" " not in row[at] for row in rows) for at in (0, -1))
