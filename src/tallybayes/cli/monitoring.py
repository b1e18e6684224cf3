"""The command that watches a model's inputs."""

from typing import Any

import click

import tallybayes as tb
from tallybayes.cli import options
from tallybayes.cli.output import show, working

_SHIFTED = 3


@click.command()
@click.argument("model")
@click.argument("data")
@click.option("--by", metavar="COL", help="Also compare each group of a category, or each period of a date.")
@click.option(
    "--strict",
    is_flag=True,
    help=f"Exit with status {_SHIFTED} where a column has shifted, even in one group.",
)
@click.option("--all", "everything", is_flag=True, help="List every column.")
@options.reading
@options.as_json
def drift(model: str, data: str, strict: bool, everything: bool, as_json: bool, **given: Any) -> None:
    """Find the columns in which new rows differ from the training rows.

    DATA needs no target. The most harmful shift comes first.
    """
    with working() as progress:
        found = tb.load(model).drift(data, progress=progress, **given)
    show(found, as_json, everything)
    if strict and (found.shifted or any(group.shifted for group in found.groups)):
        click.get_current_context().exit(_SHIFTED)
