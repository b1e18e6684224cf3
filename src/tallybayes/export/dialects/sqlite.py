"""The SQL of SQLite."""

from collections.abc import Mapping, Sequence

from tallybayes.export.dialects.base import SOURCE, WHITE_SPACE, Dialect
from tallybayes.export.writing import GROUP, aliased, case, indented, number, selection


class SQLite(Dialect):
    name = "sqlite"
    most_columns = 2000
    double = "REAL"
    character = "CHAR({})"
    greatest = "MAX"
    fence = "LIMIT -1 OFFSET 0"
    exact = "{} COLLATE RTRIM"  # Unlike BINARY, it sorts as UTF-8 in a UTF-16 database too.
    # SQLite compares each constant with all before it, to compute it once. This does not count as one.
    one_of_many = "IFNULL({}, {})"
    is_text = "TYPEOF({}) = 'text'"
    # The comparison turns text into a number only if all of it is one.
    is_number = "{0} = CAST({0} AS NUMERIC) AND ABS(CAST({0} AS REAL)) < 1e308"
    # There are no regular expressions, so the whole part is written anew and compared.
    is_grouped = (
        "{0} NOT GLOB '*{2}*[^0-9]*' AND LTRIM({0}, '+') || '{2}' GLOB"
        " REPLACE(PRINTF('%,d', CAST(REPLACE({0}, '{1}', '') AS INTEGER)), ',', '{1}') || '{2}*'"
    )
    has_digit = "{0} GLOB '*[0-9０-９]*' AND {0} NOT LIKE '#%'"
    is_moment = (
        "DATE(SUBSTR({0}, 1, 19), '+0 days') = SUBSTR({0}, 1, 10) AND ("
        "TRIM(SUBSTR({0}, 20), ' .0123456789') IN ('', 'Z', 'UTC')"
        " OR SUBSTR({0}, 20) NOT GLOB '*[^0-9 .:+-]*'"
        " AND ({0} GLOB '*[+-]??' OR {0} GLOB '*[+-]??:??' OR {0} GLOB '*[+-][0-9][0-9][0-9][0-9]'))"
    )
    month = "STRFTIME('%m', {} * 86400, 'unixepoch')"
    in_zone = ""
    seconds = (
        "STRFTIME('%s', SUBSTR({0}, 1, 19))"
        " + CASE SUBSTR({0}, 20, 1) WHEN '.' THEN CAST(SUBSTR({0}, 20) AS REAL) ELSE 0e0 END"
    )

    def numeral(self, column: str) -> str:
        return column

    def source(self, table: str) -> str:
        return f"(SELECT CHAR({', '.join(map(str, WHITE_SPACE))}) AS every) AS spaces"

    def row(self, columns: Sequence[str]) -> None:
        return None

    def whole(self, steps: str, last: str, results: Mapping[str, str], table: str, row: str | None) -> str:
        """The steps run once for each row. JSON_EACH is SQLite's only lateral join."""
        values = list(results.values())
        groups = (f"JSON_ARRAY({', '.join(values[at : at + GROUP])})" for at in range(0, len(values), GROUP))
        packed = steps + selection([f"JSON_ARRAY(JSON_ARRAY({', '.join(groups)}))"], last)
        unpacked = {
            name: f"JSON_EXTRACT(scored.value, '$[{at // GROUP}][{at % GROUP}]')"
            for at, name in enumerate(results)
        }
        source = f"{table} AS {SOURCE}\nCROSS JOIN JSON_EACH((\n{indented(packed)}\n)) AS scored"
        return selection([f"{SOURCE}.*", *aliased(unpacked)], source)

    def pick(self, slot: str, scores: Sequence[float]) -> str:
        if len(scores) <= 8:
            return case(((str(at), number(score)) for at, score in enumerate(scores) if score), "0e0", slot)
        # There are no arrays, and the time to compile a CASE grows with the square of its constants.
        cells = list(map(number, scores))
        width = max(map(len, cells)) + 1
        table = "".join(cell.ljust(width) for cell in cells)
        # A blob is indexed at once, where text is scanned. Its characters are two bytes in UTF-16.
        size = f"{width} * LENGTH(CAST(' ' AS BLOB))"
        return f"CAST(SUBSTR(CAST('{table}' AS BLOB), ({slot}) * ({size}) + 1, {size}) AS REAL)"
