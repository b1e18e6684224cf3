"""Running one query, read-only, and yielding its rows as frames. A lost connection raises.

ADBC streams Arrow. Its SQLite driver fails when a column changes type, and its MySQL driver is not on PyPI,
so those two are read through their DB-API modules.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import polars as pl

from tallybayes.core.errors import OptionError, TallybayesError, listed
from tallybayes.sources import limits
from tallybayes.sources.cells.values import series_of
from tallybayes.sources.database_url import Database

_MYSQL_SETTINGS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key")
_CONNECT_SECONDS = 20


class Part(NamedTuple):
    """Some rows of a result. Every driver yields at least one part, which may have no rows."""

    headings: Sequence[str]
    columns: list[pl.Series]


def fetch(database: Database, query: str) -> Iterator[Part]:
    readers = {"sqlite": _sqlite, "mysql": _mysql, "postgresql": _postgresql}
    return readers.get(database.engine, _other)(database, query)


def _sqlite(database: Database, query: str) -> Iterator[Part]:
    import sqlite3

    with closing(sqlite3.connect(Path(database.path).absolute().as_uri() + "?mode=ro", uri=True)) as link:
        yield from _fetched(link.execute(query), lambda cells, _: series_of("", cells)[0])


def _mysql(database: Database, query: str) -> Iterator[Part]:
    import pymysql

    settings = database.settings
    if not set(settings) <= {*_MYSQL_SETTINGS, "charset"}:
        raise OptionError(f"A MySQL URL takes only the settings {listed(_MYSQL_SETTINGS)}.")
    place = urlsplit(f"//{database.host}")
    link = pymysql.connect(
        host=place.hostname,
        port=place.port or 3306,
        user=database.user or None,
        password=database.password.encode(),
        database=database.path or None,
        connect_timeout=_CONNECT_SECONDS,
        conv=pymysql.converters.encoders,  # No decoders: cells come as text, for Polars to convert.
        ssl_verify_cert="ssl_ca" in settings or None,
        ssl_verify_identity="ssl_ca" in settings or None,
        **{name: settings[name] for name in _MYSQL_SETTINGS if name in settings},
    )
    cursor = link.cursor(pymysql.cursors.SSCursor)
    try:
        cursor.execute("SET SESSION TRANSACTION READ ONLY")
        cursor.execute(query)
        yield from _fetched(cursor, _mysql_column)
    finally:
        # PyMySQL would otherwise try to read the rest of a result that was cut short, and complain.
        if link._result:
            link._result.unbuffered_active = False
        cursor.connection = None
        with suppress(pymysql.Error):
            link.close()


def _mysql_column(cells: Sequence[Any], code: int) -> pl.Series:
    from pymysql.constants import FIELD_TYPE as types

    if code == types.BIT:
        return pl.Series([None if cell is None else int.from_bytes(cell) for cell in cells], dtype=pl.UInt64)
    texts = series_of("", cells)[0].cast(pl.String)
    if code in (types.FLOAT, types.DOUBLE):
        return texts.cast(pl.Float64)
    if code in (
        types.TINY,
        types.SHORT,
        types.INT24,
        types.LONG,
        types.LONGLONG,
        types.NEWDECIMAL,
        types.YEAR,
    ):
        return _exact_numbers(texts)
    # The zero date, 0000-00-00, becomes a blank.
    if code == types.DATE:
        return texts.str.to_date("%Y-%m-%d", strict=False)
    if code in (types.DATETIME, types.TIMESTAMP):
        return texts.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    return texts


def _fetched(cursor: Any, column: Callable[[Sequence[Any], Any], pl.Series]) -> Iterator[Part]:
    headings, codes = zip(*(about[:2] for about in cursor.description), strict=True)
    yield Part(headings, [pl.Series(dtype=pl.Null) for _ in headings])
    # A Python object is several times the size of an Arrow cell.
    while rows := cursor.fetchmany(limits.batch_rows(len(headings)) // 4):
        yield Part(headings, list(map(column, zip(*rows, strict=True), codes)))


def _postgresql(database: Database, query: str) -> Iterator[Part]:
    import pyarrow  # noqa: F401 (ADBC would miss it only later, and say less)
    from adbc_driver_postgresql import dbapi

    url = replace(database, settings={"connect_timeout": str(_CONNECT_SECONDS)} | database.settings).url
    with closing(dbapi.connect(url)) as link, closing(link.cursor()) as cursor:
        cursor.execute("SET TRANSACTION READ ONLY")
        cursor.execute("SELECT current_setting('TimeZone')")
        zone = cursor.fetchall()[0][0]
        # The driver wraps the query in brackets, after trimming it. A last comment would swallow one.
        cursor.execute(query + "\n/**/")
        yield from _streamed(cursor, zone)


def _other(database: Database, query: str) -> Iterator[Part]:
    """Any database whose ADBC driver is installed. Nothing is committed."""
    from adbc_driver_manager import dbapi

    with closing(dbapi.connect(database.engine, database.url)) as link, closing(link.cursor()) as cursor:
        cursor.execute(query)
        yield from _streamed(cursor, "UTC")


def _streamed(cursor: Any, zone: str) -> Iterator[Part]:
    with cursor.fetch_record_batch() as batches:
        headings = batches.schema.names
        # The driver gives PostgreSQL's money as a count of the smallest coin, and SQL cannot score it.
        for field in batches.schema:
            if (field.metadata or {}).get(b"POSTGRESQL:type") == b"money":
                raise _unreadable(field.name, "money", "numeric")
        yield Part(headings, [pl.Series(dtype=pl.Null) for _ in headings])
        for batch in batches:
            named = zip(headings, batch.columns, strict=True)
            yield Part(headings, [_arrow_column(heading, cells, zone) for heading, cells in named])


def _unreadable(heading: str, found: str, wanted: str) -> TallybayesError:
    return TallybayesError(
        f"Column {heading!r} has the type {found}, which cannot be read. "
        f"Leave it out with --query, or cast it to {wanted} there."
    )


def _arrow_column(heading: str, cells: Any, zone: str) -> pl.Series:
    import pyarrow as pa

    if isinstance(cells.type, pa.OpaqueType):
        if cells.type.type_name == "numeric":
            return _exact_numbers(pl.Series(cells.storage))
        if cells.type.type_name != "citext":
            raise _unreadable(heading, cells.type.type_name, "text")
        return pl.Series(cells.storage).cast(pl.String)
    if isinstance(cells.type, pa.UuidType):
        return pl.Series([cell and str(cell) for cell in cells.to_pylist()], dtype=pl.String)
    if pa.types.is_interval(cells.type):
        spans = [span and (span[0] * 30 + span[1]) * 86_400e6 + span[2] / 1e3 for span in cells.to_pylist()]
        return pl.Series(spans, dtype=pl.Float64).cast(pl.Int64).cast(pl.Duration("us"))
    column = pl.Series(getattr(cells, "storage", cells))
    if column.dtype == pl.Float32:
        return column.cast(pl.String).cast(pl.Float64)  # 0.1 as the database shows it, not 0.10000000149.
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone(zone)
    return column


def _exact_numbers(texts: pl.Series) -> pl.Series:
    """Whole numbers stay whole, since they are often keys and labels."""
    for dtype in (pl.Int64, pl.Int128):
        numbers = texts.cast(dtype, strict=False)
        if numbers.null_count() == texts.null_count():
            return numbers
    return texts.cast(pl.Float64)
