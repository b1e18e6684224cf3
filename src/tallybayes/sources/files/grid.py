"""What delimited text and sheets share once their table is found: naming columns, dropping filler."""

from collections.abc import Iterable, Sequence

import polars as pl

from tallybayes.core.errors import counted
from tallybayes.sources.cells.columns import nameless
from tallybayes.sources.expected import Expected
from tallybayes.sources.files.body import Row
from tallybayes.sources.names import are_numbered, distinct_names, numbered

# In a table this narrow, a row of empty cells is likelier a row to predict than a spacer.
_NARROW = 3


class ColumnPositions:
    """The columns of a table, by their positions in the file."""

    def __init__(self, header: Row | None, used: Sequence[bool], expected: Expected) -> None:
        """`used` tells for each position whether any cell under the header was seen to be filled."""
        self.notes: list[str] = []
        if header is None:
            self.positions, self.names = self._unnamed(used, expected)
            self.headings = dict(zip(self.names, self.names, strict=True))
        else:
            padded = [*header, *[""] * (len(used) - len(header))]
            self.positions = [at for at, heading in enumerate(padded) if heading or used[at]]
            headings = [padded[at] for at in self.positions]
            self.names, self.notes = distinct_names(headings)
            self.headings = dict(zip(self.names, headings, strict=True))
        self._filler: dict[str, Row] = {}
        if not expected.inputs or len(self.names) > _NARROW:
            self._filler["empty row"] = [""] * len(self.names)
        if header is not None and len(self.names) > 1:
            self._filler["repeated header"] = list(self.headings.values())
        self._dropped: dict[tuple[str, int], int] = {}

    def _unnamed(self, used: Sequence[bool], expected: Expected) -> tuple[list[int], list[str]]:
        """Only the margins are left out, since a column that goes would renumber the rest."""
        filled = [at for at, flag in enumerate(used) if flag] or [0]
        positions = list(range(filled[0], filled[-1] + 1))
        names = sorted(expected.inputs, key=lambda name: (len(name), name))
        needed = (
            max(int(name.partition("_")[2]) for name in expected.names) if are_numbered(expected.names) else 0
        )
        if needed and len(used) <= needed + 1:
            positions = list(range(len(used)))
        if len(positions) == len(names) and (len(names) < needed or len(names) == 1):
            self.notes.append("There is no header, so the columns were taken for the model's, in its order.")
            return positions, names
        if not needed:
            self.notes.append(
                "There is no header, so the columns are column_1, column_2, … (or use `header=True`)."
            )
        return positions, numbered(len(positions))

    def table(self, cells: pl.DataFrame, place: int | None) -> pl.DataFrame:
        """Some rows, named and without filler. `place` tells the pieces apart; None is a sample."""
        columns = cells.get_columns()
        table = pl.DataFrame(
            [columns[at].alias(name) for at, name in zip(self.positions, self.names, strict=True)]
        )
        kept = self.kept(cells, place)
        return table if kept is None else table.filter(kept)

    def kept(self, cells: pl.DataFrame, place: int | None = None) -> pl.Series | None:
        """Which rows are no filler. None stands for all."""
        columns, kept = cells.get_columns(), None
        for what, row in self._filler.items():
            if (found := _equal((columns[at] for at in self.positions), row)) is not None:
                self.count(what, place, int(found.sum()))
                kept = ~found if kept is None else kept & ~found
        return kept

    def count(self, what: str, place: int | None, rows: int) -> None:
        """Records rows that were skipped. A second pass overwrites the first."""
        if rows and place is not None:
            self._dropped[what, place] = rows

    def skipped(self) -> list[str]:
        totals: dict[str, int] = {}
        for (what, _), rows in list(self._dropped.items()):
            totals[what] = totals.get(what, 0) + rows
        return [f"Skipped {counted(rows, what)}." for what, rows in sorted(totals.items())]


def _equal(columns: Iterable[pl.Series], row: Row) -> pl.Series | None:
    """Which rows equal `row`, if any do. The first column mostly shows that there are none."""
    found = None
    for cells, text in zip(map(nameless, columns), row, strict=True):
        if cells.dtype == pl.String:
            equal = cells.eq_missing(text) if text else (cells.str.strip_chars() == "").fill_null(True)
        elif text:
            return None
        else:
            equal = cells.is_null()
        found = equal if found is None else found & equal
        if not found.any():
            return None
    return found
