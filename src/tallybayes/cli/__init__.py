"""The command line. It parses, calls the Python interface and prints, and does no arithmetic."""

# Each of these registers its commands.
from tallybayes.cli import applying, exporting, judging, modelling, reporting, serving  # noqa: F401
from tallybayes.cli.program import main

__all__ = ["main"]
