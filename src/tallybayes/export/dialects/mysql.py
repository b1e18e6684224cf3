"""The SQL of MySQL and MariaDB."""

import re
from collections.abc import Mapping, Sequence

from tallybayes.export.dialects.base import ROW, SOURCE, UNQUOTABLE, Dialect
from tallybayes.export.dialects.patterns import CLOCK, DIGIT, GROUPED, MOMENT, NUMBER
from tallybayes.export.writing import (
    aliased,
    numbers,
    selection,
)
from tallybayes.sources.databases.sql_names import quoted

_MOST_INNODB_DOUBLES = 900  # Its rows hold 8,126 bytes, among them the table's own columns.


class MySQL(Dialect):
    """MariaDB has no lateral join, so each distinct set of cells is scored, and joined back by its hash."""

    name = "mysql"
    mark = "`"
    first_select = "SELECT DISTINCT"
    most_columns = 2500
    unnameable = (
        r"[\x00-\x1f\U00010000-\U0010ffff]|.{65}"  # A SELECT allows longer names, but no view or table does.
    )
    fence = "LIMIT 18446744073709551615"
    # A BIT(1), the usual flag, prints as a raw byte.
    text = (
        "CASE CAST({0} AS BINARY) WHEN X'00' THEN '0' WHEN X'01' THEN '1'"
        " ELSE REGEXP_REPLACE(CONVERT({0} USING utf8mb4), '^[[:space:]]+|[[:space:]]+$', '') END"
    )
    trimmed = "REGEXP_REPLACE({0}, CONCAT(_utf8mb4'^[', {1}, _utf8mb4']+|[', {1}, _utf8mb4']+$'), '')"
    exact = "CAST({} AS BINARY)"
    label = "CONVERT({} USING utf8mb4)"  # As a column is, so that it compares with text of any collation.
    length = "CHAR_LENGTH({})"
    is_text = "CHARSET({}) <> 'binary'"
    is_number = f"{{}} REGEXP '{NUMBER}'"
    is_grouped = f"{{0}} REGEXP '{GROUPED}'"
    has_digit = f"{{}} REGEXP '{DIGIT}'"
    is_moment = f"{{}} REGEXP '{MOMENT}'"
    seconds = f"TIMESTAMPDIFF(MICROSECOND, '1970-01-01', REGEXP_SUBSTR({{}}, '{CLOCK}')) / 1e6"
    month = "MONTH(FROM_DAYS({} + 719528))"
    in_zone = ""

    def string(self, text: str) -> str:
        """Without its character set, it would have the session's collation, which mixes with no other."""
        if re.search(UNQUOTABLE, text):
            return f"_utf8mb4 X'{text.encode().hex()}'"
        return "_utf8mb4" + quoted(text, "'")

    def concat(self, items: Sequence[str]) -> str:
        return f"CONCAT({', '.join(items)})"

    def bin(self, value: str, edges: Sequence[float]) -> str:
        return f"INTERVAL({value}, {numbers(edges)}) + 1" if edges else super().bin(value, edges)

    def pick(self, slot: str, scores: Sequence[float]) -> str:
        return f"ELT({slot} + 1, {numbers(scores)})"

    def source(self, table: str) -> str:
        return f"{table} AS {SOURCE}"

    def row(self, columns: Sequence[str]) -> str:
        cells = [f"QUOTE(CONVERT({column} USING utf8mb4))" for column in columns]
        return f"UNHEX(SHA2({self.concat(cells or [self.string('')])}, 256))"

    def whole(self, steps: str, last: str, results: Mapping[str, str], table: str, row: str | None) -> str:
        source = f"{table} AS {SOURCE}\nLEFT JOIN {last} AS scored ON scored.{ROW} = {row}"
        query = steps + selection([f"{SOURCE}.*", *aliased(results)], source)
        if len(results) > _MOST_INNODB_DOUBLES:
            query = (
                f"-- Too wide for InnoDB. To store the result, create the table with ENGINE=MyISAM.\n{query}"
            )
        # Over its limit, 16 MB in MariaDB, the server hangs up and gives no reason.
        size = len(query.encode()) >> 20
        return f"-- Needs a max_allowed_packet of {size + 1}M or more.\n{query}" if size >= 15 else query
