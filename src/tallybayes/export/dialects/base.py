"""What a dialect must say, with the SQL that most engines share.

The types of the table's columns are unknown here, so whatever reads a column must compile for any type.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from tallybayes.export.writing import (
    aliased,
    case,
    chained,
    grouped,
    number,
    selection,
)
from tallybayes.sources.databases.sql_names import quoted

SOURCE = "tb_source"  # The alias of the user's table.
ROW = "source_row"

WHITE_SPACE = [code for code in range(0x3001) if chr(code).isspace()]
_SPACES = f"(SELECT {' || '.join(f'CHR({code})' for code in WHITE_SPACE)} AS every) AS spaces"
UNQUOTABLE = r"[\x00-\x1f\\]"  # Clients and server settings change these inside quotes.


class Dialect(ABC):
    """Each template takes one expression, unless it says otherwise."""

    name: str
    mark = '"'
    most_columns = 1_000_000
    unnameable = r"[\x00-\x1f]"
    double = "DOUBLE"
    character = "CHR({})"
    greatest = "GREATEST"
    fence = ""  # Keeps the planner from pasting a step's expressions into each place that uses them.
    first_select = "SELECT"
    own_columns = f"({ROW}).*"

    text = "TRIM(CAST({} AS TEXT), spaces.every)"
    exact = '{} COLLATE "C"'
    one_of_many = "{}"  # One of thousands of constants. It also takes the cell that it is compared with.
    label = "{}"  # A string that goes into the result.
    length = "LENGTH({})"
    trimmed = "TRIM({}, {})"  # Without the given characters at its ends.
    is_text: str
    is_number: str
    is_grouped: str  # Also takes the mark of thousands and the decimal mark.
    has_digit: str
    is_moment: str
    seconds: str
    month = "EXTRACT(MONTH FROM DATE '1970-01-01' + CAST({} AS INTEGER))"  # Of days since 1970.
    # Seconds on the clock of a named zone, from those of UTC. It is empty where an engine knows no zones.
    in_zone = "CAST(EXTRACT(EPOCH FROM TIMEZONE({1}, TO_TIMESTAMP({0}))) AS DOUBLE PRECISION)"

    def quoted(self, name: str) -> str:
        return quoted(name, self.mark)

    def holds_name(self, name: str) -> bool:
        return not re.search(self.unnameable, name)

    def string(self, text: str) -> str:
        parts = [part for part in re.split(f"({UNQUOTABLE})", text) if part] or [""]
        return self.concat(
            [
                self.character.format(ord(one)) if re.match(UNQUOTABLE, one) else quoted(one, "'")
                for one in parts
            ]
        )

    def concat(self, items: Sequence[str]) -> str:
        return chained(items, "||")

    def largest(self, items: Sequence[str]) -> str:
        return grouped(items, lambda group: f"{self.greatest}({', '.join(group)})")

    def numeral(self, column: str) -> str:
        """A cell that is not text, in the form that `is_number` takes, with no digit lost."""
        return self.text.format(column)

    def date_text(self, column: str) -> str:
        return self.text.format(column)

    def bin(self, value: str, edges: Sequence[float]) -> str:
        """0 for NULL, else 1 and the count of the edges that the value reaches."""
        return case([(f"{value} IS NULL", "0")], _bisected(value, edges, 1))

    @abstractmethod
    def pick(self, slot: str, scores: Sequence[float]) -> str:
        """The score at a position, counted from 0."""

    def source(self, table: str) -> str:
        """What the first step selects from."""
        return f"{table} AS {SOURCE}\nCROSS JOIN {_SPACES}"

    def row(self, columns: Sequence[str]) -> str | None:
        """What the steps carry, to bring back the table's own columns, which are unknown here."""
        return SOURCE

    def whole(self, steps: str, last: str, results: Mapping[str, str], table: str, row: str | None) -> str:
        """The query around the steps: the table's own columns, then the results by their names."""
        return steps + selection([self.own_columns, *aliased(results)], last)


def _bisected(value: str, edges: Sequence[float], first: int) -> str:
    if len(edges) <= 8:
        below = ((f"{value} < {number(edge)}", str(slot)) for slot, edge in enumerate(edges, first))
        return case(below, str(first + len(edges)))
    half = len(edges) // 2
    low, high = _bisected(value, edges[:half], first), _bisected(value, edges[half + 1 :], first + half + 1)
    return case([(f"{value} < {number(edges[half])}", low)], high)
