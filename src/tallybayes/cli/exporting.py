"""The command that writes a model for other systems to run."""

import sys
from typing import Any

import click

import tallybayes as tb
from tallybayes.cli import options
from tallybayes.cli.output import say
from tallybayes.core.files import refuse_overwriting, replacing


@click.command()
@click.argument("model")
@click.option("--format", "form", type=click.Choice(["sql", "onnx", "pmml"]), help="Default: sql.")
@click.option("--dialect", metavar="NAME", help="For SQL: postgres, sqlite, duckdb or mysql.")
@click.option("--table", metavar="NAME", help="For SQL: the table or view to score, or SCHEMA.NAME.")
@click.option("-o", "--output", metavar="FILE", help="Where to save it, in place of printing it.")
@options.deciding
def export(
    model: str, form: str | None, dialect: str | None, table: str | None, output: str | None, **chosen: Any
) -> None:
    """Write a model as SQL, as ONNX or, for a scorecard, as PMML.

    The SQL is one SELECT that yields the table's columns, then `prediction`, then each class's probability.
    """
    refuse_overwriting(output, [model])
    if form in (None, "sql"):
        if dialect is None or table is None:
            raise click.UsageError("SQL needs --dialect and --table. For another format, give --format.")
        # As text, a line break inside a name or a value would gain a carriage return on Windows.
        content = f"{tb.load(model).to_sql(dialect, table, **chosen)}\n".encode(errors="backslashreplace")
    elif dialect or table:
        raise click.UsageError("--dialect and --table are for SQL.")
    elif form == "pmml":
        content = tb.load(model).to_pmml(**chosen).encode()
    elif not output and sys.stdout.isatty():
        raise click.UsageError("ONNX is no text. Save it with -o FILE.onnx.")
    else:
        content = tb.load(model).to_onnx(**chosen)
    if not output:
        click.echo(content, nl=False)
        return
    with replacing(output) as file:
        file.write(content)
    say(f"Wrote {output}.")
