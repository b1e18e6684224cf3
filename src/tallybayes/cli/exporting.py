"""The command that writes a model as SQL."""

from typing import Any

import click

import tallybayes as tb
from tallybayes.cli import options
from tallybayes.cli.program import program


@program.command()
@click.argument("model")
@click.option("--dialect", required=True, metavar="NAME", help="postgres, sqlite, duckdb or mysql.")
@click.option("--table", required=True, metavar="NAME", help="The table or view to score, or SCHEMA.NAME.")
@options.deciding
def export(model: str, dialect: str, table: str, **chosen: Any) -> None:
    """Print one SELECT that scores a table inside its database.

    It yields the table's columns, then `prediction`, then each class's probability.
    """
    click.echo(tb.load(model).to_sql(dialect, table, **chosen))
