"""The SQL of DuckDB."""

from collections.abc import Sequence

from tallybayes.export.dialects.base import ROW, Dialect
from tallybayes.export.dialects.patterns import CLOCK, DIGIT, GROUPED, MOMENT, NUMBER
from tallybayes.export.writing import case, numbers


class DuckDB(Dialect):
    name = "duckdb"
    own_columns = f"{ROW}.*"
    is_text = "TYPEOF({}) = 'VARCHAR'"
    is_number = f"REGEXP_MATCHES({{}}, '{NUMBER}')"
    is_grouped = f"REGEXP_MATCHES({{0}}, '{GROUPED}')"
    has_digit = f"REGEXP_MATCHES({{}}, '{DIGIT}')"
    is_moment = f"REGEXP_MATCHES({{}}, '{MOMENT}')"
    seconds = f"EPOCH_US(TRY_CAST(REGEXP_EXTRACT({{}}, '{CLOCK}') AS TIMESTAMP)) / 1e6"

    def numeral(self, column: str) -> str:
        widened = f"CAST(TRY_CAST({column} AS DOUBLE) AS TEXT)"
        return case([(f"TYPEOF({column}) IN ('FLOAT', 'BOOLEAN')", widened)], f"CAST({column} AS TEXT)")

    def pick(self, slot: str, scores: Sequence[float]) -> str:
        return f"('[{numbers(scores)}]'::DOUBLE[])[{slot} + 1]"
