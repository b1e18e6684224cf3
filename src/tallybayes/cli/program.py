"""The command group, and the one place where an error becomes a message and an exit status."""

import atexit
import gc
import io
import os
import signal
import sys
import time
from typing import Any, NoReturn

import click

from tallybayes.cli.output import report_error
from tallybayes.core.errors import OptionError, TallybayesError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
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


class _Stop:
    """Being told to stop unwinds as Ctrl-C does, which removes unfinished files."""

    def __init__(self) -> None:
        self._deaf_until = -1.0
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            # A signal that came ignored, as under nohup, stays so.
            if number and signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._unwind)

    def allow_cleaning(self) -> None:
        """A further signal would cut the removing short, so for a moment none is heard."""
        self._deaf_until = time.monotonic() + 2

    def _unwind(self, *_: object) -> None:
        if time.monotonic() > self._deaf_until:
            self.allow_cleaning()
            # Half-made objects, such as a workbook's archive, would complain as they are dropped.
            sys.unraisablehook = lambda _: None
            raise KeyboardInterrupt


def main() -> NoReturn:
    if sys.stdout is None:
        sys.exit("Error: Standard output is closed. To discard the output, send it to the null device.")
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows would otherwise get a code page that lacks most of the world's letters.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # The work keeps to one such thread, so none need be started.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing makes many objects and no garbage, and looking for some took a tenth of a small job.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    stop = _Stop()
    try:
        program.main(prog_name="tallybayes", windows_expand_args=False)
    except OSError as error:
        # Whatever still waits for a full disk must not fail again on the way out. Click sees to closed pipes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        report_error(f"{error.filename or 'Cannot write the output'}: {error.strerror or error}.")
        sys.exit(1)
    finally:
        stop.allow_cleaning()
