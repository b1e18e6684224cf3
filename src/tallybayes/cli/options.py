"""Options that several commands share. Their names are the keywords of the Python functions."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _pairs(
    convert: Callable[[str], object],
) -> Callable[[click.Context, click.Parameter, Sequence[str]], Any]:
    """NAME=VALUE, split at the last sign, since a name such as <=50K may hold one."""

    def parse(_: click.Context, parameter: click.Parameter, texts: Sequence[str]) -> dict[str, object]:
        pairs = {}
        for text in texts:
            name, _sign, value = text.rpartition("=")
            try:
                pairs[name] = convert(value)
            except ValueError:
                name = ""
            if not name:
                raise click.BadParameter(f"write it as {parameter.metavar}, not {text!r}.")
        return pairs

    return parse


def decimal(text: str) -> float:
    return float(text.replace(",", "."))


def _points(text: str) -> list[float]:
    try:
        score, odds, doubling = map(decimal, text.split(":"))
    except ValueError:
        raise ValueError(f"write it as 600:50:20, not {text!r}.") from None
    return [score, odds, doubling]


as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the text.")

target = click.option("--target", metavar="COL", help="The column to predict. Default: the last one.")

reading = together(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or by position from 1."),
    click.option("--separator", metavar="CHAR", help="What stands between cells, such as ';' or tab."),
    click.option("--encoding", metavar="NAME", help="The text encoding, such as cp1254."),
    click.option("--decimal", metavar="MARK", help="The decimal mark, '.' or ','."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds column names."),
    click.option("--day-first/--month-first", default=None, help="How to read a date such as 03/04/2025."),
    click.option(
        "--percent",
        type=click.Choice(["points", "fractions"]),
        help="Whether 35% is written 35 or 0.35, where training had % signs and DATA has none.",
    ),
    click.option(
        "--not-blank",
        multiple=True,
        callback=lambda _, __, kept: kept or None,
        metavar="TEXT",
        help="A level such as NA that is no blank. Repeatable.",
    ),
    click.option("--table", metavar="NAME", help="The table or view, where DATA is a database URL."),
    click.option("--query", metavar="SQL", help="A SELECT to read in place of a table."),
)

training = together(
    target,
    click.option(
        "--method",
        type=click.Choice(["tuned", "classic", "scorecard"]),
        help="tuned (default): a short, accurate model. classic: the textbook's. scorecard: whole points.",
    ),
    click.option(
        "--smoothing", type=decimal, metavar="A", help="Added to each count (default 1). Selects classic."
    ),
    click.option(
        "--kind",
        "kinds",
        multiple=True,
        metavar="COL=KIND",
        callback=_pairs(str.lower),
        help="How to model a column, such as categorical, gaussian, binned, text or ignore. Repeatable.",
    ),
    click.option("--ignore", multiple=True, metavar="COL", help="Leave a column out. Repeatable."),
    click.option("--weight", metavar="COL", help="The column that says how many rows each row counts as."),
    click.option(
        "--by-group", metavar="COL", help="Rows that share COL, such as a customer's, are left out together."
    ),
    click.option(
        "--prior",
        "priors",
        multiple=True,
        metavar="CLASS=P",
        callback=_pairs(decimal),
        help="A class's true share, where the rows over- or under-represent it. Repeatable.",
    ),
    click.option("--max-lines", type=int, metavar="N", help="The best model of at most N lines."),
    click.option("--max-joins", type=int, metavar="N", help="The most rules or joined tables (default 100)."),
    click.option(
        "--monotone",
        multiple=True,
        metavar="COL=up|down",
        callback=_pairs(str.lower),
        help="The positive class only gets more (up) or less (down) likely as COL rises. Repeatable.",
    ),
    click.option(
        "--cuts",
        multiple=True,
        metavar="COL=A,B,C",
        callback=_pairs(lambda text: [edge.strip() for edge in text.split(",")]),
        help="Where the ranges of a number or date begin. Repeatable.",
    ),
    click.option(
        "--points",
        type=_points,
        metavar="SCORE:ODDS:DOUBLING",
        help="A scorecard's scale (default 600:50:20: 600 points at odds of 50 to 1, 20 a doubling).",
    ),
    click.option(
        "--text-model",
        type=click.Choice(["multinomial", "bernoulli", "complement"]),
        help="How words are counted (default multinomial). Selects classic.",
    ),
)

deciding = together(
    click.option(
        "--cost",
        "costs",
        multiple=True,
        metavar="ACTUAL:PREDICTED=C",
        callback=_pairs(decimal),
        help="What a mistake costs (default 1). The class of least expected cost is chosen. Repeatable.",
    ),
    click.option(
        "--threshold", type=decimal, metavar="P", help="Predict the positive class from this probability up."
    ),
    click.option(
        "--positive", metavar="CLASS", help="Of two classes. Default: the yes-like one, else the rarer."
    ),
)

splitting = together(
    click.option("--folds", type=int, metavar="K", help="K folds (default 10, or 3 from a million rows)."),
    click.option(
        "--split", type=decimal, metavar="SHARE", help="Split once, and test on this share, such as 0.3."
    ),
    click.option("--seed", default=0, metavar="S", help="Another number deals other folds (default 0)."),
    click.option("--by-time", metavar="COL", help="Train on earlier rows and test on later ones."),
)
