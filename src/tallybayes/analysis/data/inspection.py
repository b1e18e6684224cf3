"""What a table holds, before any model is made of it."""

from dataclasses import dataclass

from tallybayes.analysis.data.shapes import Shape
from tallybayes.core.plan import Label


@dataclass(frozen=True)
class ColumnProfile:
    name: str
    kind: str
    reason: str
    blanks: int  # Not counting the dirty cells.
    dirty: int  # Cells of a number or date column that hold something else, and count as blanks.
    dirty_examples: list[str]
    distinct: int
    distinct_exact: bool
    shapes: list[Shape]  # For a column of numbers, one for each class.


@dataclass(frozen=True)
class Findings:
    """Every count is of the rows that training would use."""

    source: str
    rows: int
    skipped: int  # Rows with no class, or a weight of 0.
    target: str | None  # None where the column that was tried cannot be one. The notes say why.
    classes: list[Label]
    class_rows: list[float]
    columns: list[ColumnProfile]
    duplicates: int  # Rows that equal an earlier one in every column.
    duplicates_exact: bool
    giveaways: list[str]
    notes: list[str]
