"""Noticing numbers that are on another scale than they were in training."""

import math

from tallybayes.core.errors import TallybayesError
from tallybayes.core.reading import Reading
from tallybayes.sources.source import Source

FAR = 25  # Times training's size.
_FEWEST_TO_SEEM_SMALL = 20


def scale_factor(source: Source, column: str, trained: Reading, own: Reading) -> float:
    """What brings a column to training's scale. A workbook holds 0.12 where its CSV export has 12%."""
    if not trained.size or source.is_bare or not (size := source.survey(column).size(own.decimal)):
        return 1
    where = f"{source.name}, column {column!r}"
    if own.unit and trained.unit and own.unit.lower() != trained.unit.lower():
        raise TallybayesError(f"{where} is in {own.unit}, but training's was in {trained.unit}. Convert it.")
    ratio = size / trained.size
    factor = {(True, False): 100, (False, True): 0.01}.get((trained.unit == "%", own.unit == "%"), 1)
    if abs(math.log(ratio * factor)) < abs(math.log(ratio)):
        now, was = ("0.12", "12%") if factor > 1 else ("12%", "0.12")
        source.note(f"{where}: a value such as {now} was read as training's {was}.")
        return factor
    if ratio > FAR or (ratio < 1 / FAR and source.sample.cells.height >= _FEWEST_TO_SEEM_SMALL):
        source.note(
            f"{where}: numbers reach about {size:g}, and training's {trained.size:g}. Check the unit."
        )
    return 1
