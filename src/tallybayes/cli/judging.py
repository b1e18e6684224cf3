"""Commands that judge a table or a method."""

from typing import TYPE_CHECKING, Any

import click

import tallybayes as tb
from tallybayes.cli import options
from tallybayes.cli.output import show, show_blocks, working
from tallybayes.cli.program import program

if TYPE_CHECKING:
    from tallybayes.api.results import Inspection, TestResult

splitting = options.together(
    click.option("--folds", type=int, metavar="K", help="Cross-validate in K folds (default 10)."),
    click.option(
        "--split", type=float, metavar="SHARE", help="Split once, and test on this share, such as 0.3."
    ),
    click.option("--seed", default=0, metavar="S", help="Another number deals other folds (default 0)."),
    click.option("--by-time", metavar="COL", help="Train on earlier rows and test on later ones."),
    click.option(
        "--by-group", metavar="COL", help="Keep the rows of each group, such as a customer, together."
    ),
)

with_thresholds = click.option(
    "--thresholds", is_flag=True, help="Show what each threshold would catch and cost, and gains."
)


def show_judged(result: "TestResult | Inspection", as_json: bool, in_full: bool) -> None:
    if as_json:
        show(result, as_json)
    else:
        show_blocks(result.blocks(in_full))


@program.command()
@click.argument("data")
@splitting
@click.option("--compare", is_flag=True, help="Try other methods on the same folds.")
@with_thresholds
@options.deciding
@options.training
@options.reading
@options.as_json
def evaluate(data: str, thresholds: bool, as_json: bool, **given: Any) -> None:
    """Estimate how well a model of this table predicts new rows.

    Each row is predicted by a model that was trained without it.
    """
    with working() as progress:
        result = tb.evaluate(data, progress=progress, **given)
    show_judged(result, as_json, thresholds)


@program.command()
@click.argument("data")
@click.option("--all", "everything", is_flag=True, help="List every column and class.")
@options.training
@options.reading
@options.as_json
def inspect(data: str, everything: bool, as_json: bool, **given: Any) -> None:
    """Look at a table before modelling it.

    Shows each column's kind, blanks, dirty cells and shape, the classes, duplicate rows, and any column that
    gives the target away.
    """
    with working() as progress:
        found = tb.inspect(data, progress=progress, **given)
    show_judged(found, as_json, everything)
