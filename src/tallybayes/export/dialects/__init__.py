"""What differs between the database engines."""

from tallybayes.core.errors import OptionError, listed
from tallybayes.export.dialects.base import ROW, SOURCE, Dialect
from tallybayes.export.dialects.duckdb import DuckDB
from tallybayes.export.dialects.mysql import MySQL
from tallybayes.export.dialects.postgres import Postgres
from tallybayes.export.dialects.sqlite import SQLite

__all__ = ["ROW", "SOURCE", "Dialect", "dialect_named"]

_DIALECTS = {one.name: one for one in (Postgres(), SQLite(), DuckDB(), MySQL())}
_OTHER_NAMES = {"postgresql": "postgres", "mariadb": "mysql"}


def dialect_named(name: str) -> Dialect:
    lowered = str(name).lower()
    dialect = _DIALECTS.get(_OTHER_NAMES.get(lowered, lowered))
    if dialect is None:
        raise OptionError(f"There is no dialect {name!r}. The dialects are {listed(_DIALECTS)}.")
    return dialect
