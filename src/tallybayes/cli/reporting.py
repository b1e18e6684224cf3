"""The command that writes a report."""

from typing import Any

import click
from click.core import ParameterSource

import tallybayes as tb
from tallybayes.cli import options
from tallybayes.cli.output import say, show, working
from tallybayes.core.files import refuse_overwriting


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="[MODEL] DATA")
@click.option("-o", "--output", metavar="FILE.html", required=True, help="Where to save the report.")
@options.splitting
@options.deciding
@options.training
@options.reading
def report(paths: tuple[str, ...], output: str, **given: Any) -> None:
    """Write one HTML file on how good a model is, and what it goes by.

    With MODEL, it is on that saved model: its results on DATA, and how DATA differs from its training rows.
    Without, a model of DATA is trained and cross-validated.
    """
    if len(paths) > 2:
        raise click.UsageError("Name DATA, or MODEL and DATA. Put a glob in quotes.")
    with working() as progress:
        if len(paths) == 1:
            made: Any = tb.report(paths[0], output=output, progress=progress, **given)
        else:
            refuse_overwriting(output, paths[:1])
            chosen = _without_training(given)
            made = tb.load(paths[0]).report(paths[1], output=output, progress=progress, **chosen)
    show(made)
    say(f"Wrote {output}.")


def _without_training(given: dict[str, Any]) -> dict[str, Any]:
    from tallybayes.api.options import READING

    context, kept = click.get_current_context(), (*READING, "costs", "threshold", "positive")
    for option in context.command.params:
        name = str(option.name)
        if (
            name in given
            and name not in kept
            and context.get_parameter_source(name) != ParameterSource.DEFAULT
        ):
            raise click.UsageError(f"{option.opts[0]} is for training, and MODEL is already trained.")
    return {name: value for name, value in given.items() if name in kept}
