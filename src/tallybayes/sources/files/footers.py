"""Finding where a table ends: the totals and remarks under its last row."""

import re
from collections.abc import Sequence

import polars as pl

from tallybayes.core.errors import listed
from tallybayes.core.spelling import fold
from tallybayes.sources.cells.blanks import is_blank
from tallybayes.sources.cells.numbers import parse_numbers
from tallybayes.sources.expected import Expected
from tallybayes.sources.files.body import Body, Row, cell_at, filled, is_value, is_word

LAST_ROWS = 200  # So many are looked at.
_MOST_FOOTER_ROWS = 12
_TOTAL = re.compile(r"\b((sub)?tota+l[es]?|sum|summe|gesamt\w*|toplami?|average|mean|ortalama)\b")
_REMARK = re.compile(r"[#*].*|[(\[].*[)\]]|[\w ]+: .*|\W\W+")


def find_bottom(rows: Sequence[Row], header: Row, expected: Expected) -> tuple[int, list[str]]:
    """Looks at the last rows of data. Gives how many of them stay, and notes on the totals and footers."""
    end = len(rows)
    notes: list[str] = []
    gap = max(
        (index for index, row in enumerate(rows[:-1]) if not any(row) and any(rows[index + 1])), default=0
    )
    set_off = gap > 0 and all(filled(row) < len(header) for row in rows[gap:])
    for index in reversed(range(max(1, end - _MOST_FOOTER_ROWS), end if len(header) > 1 else 0)):
        row = rows[index]
        if not any(row):
            continue
        above = Body(rows[:index])
        # A model can read any row of bare numbers.
        if above.knows(row, header, expected) or (expected.inputs and not any(map(is_word, row))):
            break
        if _is_total(row, above):
            what = "total row"
        elif _is_footer(row, above, len(header), set_off and index > gap, expected):
            what = "footer"
        else:
            break
        notes.insert(0, f"Skipped a {what} at the end: {listed([' '.join(filter(None, row))])}.")
        end = index
    return end, notes


def _is_total(row: Row, above: Body) -> bool:
    """It takes two signs: a label such as Total, cells that do not fit, or the sum of a column."""
    words = [cell for cell in row if is_word(cell)]
    columns = {at: [other[at] for other in above.rows] for at in above.judged}
    numbers = [at for at in above.valued if is_value(cell_at(row, at))]
    # A number that other rows have too, such as a class, marks a row of data.
    if any(1 < columns[at].count(row[at]) < len(above.rows) for at in numbers):
        return False
    labelled = any(len(word) < 40 and _TOTAL.search(fold(word)) for word in words)
    misfit = any(_form(cell_at(row, at)) not in map(_form, cells) for at, cells in columns.items())
    tried = numbers[:3] + numbers[3:][-3:]
    sums = sum(_sums_up(row[at], columns[at], labelled and len(words) == 1) for at in tried)
    if labelled and len(words) == 1:
        return misfit or sums > 0
    return sums > 0 if labelled or misfit else sums > max(len(tried) / 2, 1)


def _form(cell: str) -> tuple[bool, bool]:
    return is_blank(cell), is_value(cell)


def _sums_up(total: str, cells: list[str], or_mean: bool) -> bool:
    """Of a long table only the last rows are at hand, and their sum is a part of the total."""
    for decimal in ".," if any("," in cell for cell in cells) else ".":
        last, *parsed = parse_numbers(pl.Series([total, *cells]), decimal)
        terms = [number for number in parsed if number is not None]
        if not last or sum(map(bool, terms)) < 3:
            continue
        wanted = [sum(terms), sum(terms) / len(terms)] if or_mean else [sum(terms)]
        long = len(cells) >= LAST_ROWS - 2 * _MOST_FOOTER_ROWS
        if any(abs(last - one) <= 0.005 * abs(last) for one in wanted) or (
            long and abs(last) > sum(map(abs, terms))
        ):
            return True
    return False


def _is_footer(row: Row, above: Body, width: int, set_off: bool, expected: Expected) -> bool:
    """Whether a row is a remark, such as 'Source: …' or '(14 rows)', and not a row with few cells filled."""
    text = next(filter(None, row))
    _, values = above.words_and_values(row)
    if above.used < 2 or not is_word(text) or filled(row) > max(width / 2, 2):
        return False
    if len(row) == width and expected.inputs and values and not text.endswith(":"):
        return False
    if filled(row) > 1:
        return set_off or (text.startswith("#") and len(row) < width)
    return set_off or bool(_REMARK.fullmatch(text)) or (len(row) < width and bool(re.search(r"[\s:]", text)))
