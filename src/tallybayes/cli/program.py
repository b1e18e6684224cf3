"""The command group, and the one place where an error becomes a message and an exit status."""

import atexit
import gc
import io
import os
import signal
import sys
from typing import Any, NoReturn

import click

from tallybayes.core.errors import OptionError, TallybayesError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from tallybayes.cli.output import report_error

        try:
            return super().invoke(ctx)
        except TallybayesError as error:
            report_error(str(error))
            ctx.exit(2 if isinstance(error, OptionError) else 1)
        except MemoryError:
            report_error(
                "There is not enough memory. Leave out some columns with --ignore, or use --max-joins 0."
            )
            ctx.exit(1)
        except KeyboardInterrupt:
            ctx.exit(130)
        except OSError as error:
            # Whatever still waits for a closed pipe or a full disk must not fail again on the way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            if not isinstance(error, BrokenPipeError):
                report_error(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")
            ctx.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        order = "train predict test evaluate explain show inspect report update merge export app example"
        return [name for name in order.split() if name in self.commands]


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="tallybayes")
def program() -> None:
    """Naive Bayes that reads your table as you saved it, tests itself and shows its arithmetic.

    \b
    Try:  tallybayes example tennis
          tallybayes train tennis.csv -o tennis.model.json
          tallybayes explain tennis.model.json Outlook=Sunny Wind=Strong
    """


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows would otherwise get a code page that lacks most of the world's letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The work keeps to one such thread, so none need be started.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes many objects and no garbage, and looking for some took a tenth of a small job.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Being told to stop unwinds as Ctrl-C does, which removes unfinished files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    program.main(prog_name="tallybayes", windows_expand_args=False)
