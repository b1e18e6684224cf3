"""The SQL of PostgreSQL."""

from collections.abc import Sequence

from tallybayes.export.dialects.base import Dialect
from tallybayes.export.dialects.patterns import DIGIT, GROUPED, MOMENT, NUMBER
from tallybayes.export.writing import case, numbers


class Postgres(Dialect):
    name = "postgres"
    most_columns = 1664
    double = "DOUBLE PRECISION"
    fence = "OFFSET 0"
    text = 'BTRIM(CAST({} AS TEXT), spaces.every) COLLATE "C"'
    exact = "{}"
    trimmed = "BTRIM({}, {})"
    _type = "PG_TYPEOF(COALESCE({}, NULL))"  # COALESCE turns a domain into the type beneath it.
    is_text = _type + " <> ALL ('{{int2,int4,int8,float4,float8,numeric,money,interval,bool}}'::REGTYPE[])"
    is_grouped = f"{{0}} ~ '{GROUPED}'"
    is_number = f"{{}} ~ '{NUMBER}'"
    has_digit = f"{{}} ~ '{DIGIT}'"
    is_moment = f"{{}} ~ '{MOMENT}'"
    seconds = "CAST(EXTRACT(EPOCH FROM CAST({} AS TIMESTAMP)) AS DOUBLE PRECISION)"

    def holds_name(self, name: str) -> bool:
        return super().holds_name(name) and len(name.encode()) <= 63

    def numeral(self, column: str) -> str:
        text = f"CAST({column} AS TEXT)"
        values = {
            "money": f"{text}::MONEY::NUMERIC",
            "interval": f"EXTRACT(EPOCH FROM {text}::INTERVAL)",
            "bool": f"({text} = 'true')::INT",
        }
        branches = ((f"'{name}'::REGTYPE", f"{value}::TEXT") for name, value in values.items())
        return case(branches, f'{text} COLLATE "C"', self._type.format(column))

    def date_text(self, column: str) -> str:
        return self.text.format(f"TO_JSONB({column}) #>> '{{}}'")  # ISO, whatever the DateStyle.

    def bin(self, value: str, edges: Sequence[float]) -> str:
        return f"COALESCE(WIDTH_BUCKET({value}, '{{{numbers(edges)}}}'::FLOAT8[]) + 1, 0)"

    def pick(self, slot: str, scores: Sequence[float]) -> str:
        return f"('{{{numbers(scores)}}}'::FLOAT8[])[{slot} + 1]"
