"""Holding a source to a model's readings. Its rows can stop the work, but they cannot change a value."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from tallybayes.core.errors import TallybayesError, listed
from tallybayes.core.reading import Reading
from tallybayes.sources.cells.columns import is_typed
from tallybayes.sources.cells.convert import unread
from tallybayes.sources.guessing.survey import Evidence
from tallybayes.sources.source import Source

SETTINGS = {"number": "decimal", "date": "day_first"}
_CHOICES = {"decimal": (".", ","), "day_first": (True, False), "percent": ("points", "fractions")}
_DOUBTS = {
    "decimal": "may have three decimals, or be in thousands",
    "day_first": "may have the day or the month first",
    "percent": "may be a fraction, or a percentage without its sign",
}


def with_setting(reading: Reading, setting: str, value: Any) -> Reading:
    """The reading, with no cell left in doubt about this setting."""
    if setting == "decimal":
        return replace(reading, decimal=value, most_grouped=0)
    if setting == "day_first":
        return replace(reading, day_first=value, dotted_month_first=not value)
    return replace(reading, most_fraction=1e308 * (value == "fractions"))


def doubt_about(source: Source, column: str, setting: str, cell: str, why: str = "") -> TallybayesError:
    one, other = (f"`{setting}={value!r}`" for value in _CHOICES[setting])
    where = f"{source.name}, column {column!r}"
    return TallybayesError(f"{where}: {cell!r} {_DOUBTS[setting]}{why}. Say which, with {one} or {other}.")


def check_has_values(source: Source, column: str, reading: Reading, tolerated: int) -> None:
    if is_typed(source.sample.cells.get_column(column).dtype, reading.type):
        return
    survey, where = source.survey(column), f"{source.name}, column {column!r}"
    values = survey.values(reading)
    if (values == values).all():
        return
    if reading.type == "number" and (unit := survey.foreign_unit(reading)):
        trained = f"were in {reading.unit}" if reading.unit else "had no unit"
        raise TallybayesError(f"{where} has numbers in {unit}, but training's {trained}. Write them alike.")
    if not (values == values).any() and len(others := unread(survey.cells, values)) > tolerated:
        raise TallybayesError(
            f"{where}: {reading.type}s are needed, but it holds "
            f"{listed(others.unique(maintain_order=True).head(3))}. Mend it, or give it another kind."
        )


def checked_readings(source: Source, trained: Iterable[tuple[str, Reading]]) -> list[Reading]:
    """Each column's reading under the options, once the sample is known not to contradict it."""
    readings = [(column, _with_options(source, reading)) for column, reading in trained]
    schema = source.sample.cells.schema
    written = {
        (column, reading): source.survey(column).evidence(reading)
        for column, reading in readings
        if reading.type in SETTINGS and not is_typed(schema[column], reading.type)
    }
    checked = []
    for column, reading in readings:
        if (column, reading) in written:
            reading = _checked(source, column, reading, written)
            check_has_values(source, column, reading, tolerated=2)
        if reading.unit == "%" and not source.options.percent:
            reading = _agreed(source, column, reading, "percent", source.survey(column).percentages(reading))
        checked.append(reading)
    return checked


def _with_options(source: Source, reading: Reading) -> Reading:
    if reading.type not in SETTINGS:
        kept = source.options.not_blank
        return (
            replace(reading, blanks=tuple(one for one in reading.blanks if one not in kept))
            if kept
            else reading
        )
    for setting in (SETTINGS[reading.type], "percent"):
        if (value := getattr(source.options, setting)) is not None:
            reading = with_setting(reading, setting, value)
    return reading


def _checked(
    source: Source, column: str, reading: Reading, written: Mapping[tuple[str, Reading], Evidence]
) -> Reading:
    setting, (proofs, doubts) = SETTINGS[reading.type], written[column, reading]
    if getattr(source.options, setting) is not None:
        return reading
    if doubts and not proofs:
        # Another column may show that this file is not written as training's was.
        proofs = {
            value: cell
            for (_, other), found in written.items()
            for value, cell in found.proofs.items()
            if other.type == reading.type and (None in doubts or getattr(other, setting) not in (None, value))
        }
    if None in doubts and not proofs:
        proofs = source.proofs(reading.type)
    reading = _agreed(source, column, reading, setting, Evidence(proofs, doubts))
    # Rows beyond the sample can be read by Polars alone, which is quicker.
    return replace(reading, decimal=".") if reading.type == "number" and not reading.decimal else reading


def _agreed(source: Source, column: str, reading: Reading, setting: str, evidence: Evidence) -> Reading:
    proofs, doubts = evidence
    values = {*proofs, *doubts} - {None}
    if None in doubts and len(proofs) != 1:
        raise doubt_about(source, column, setting, doubts[None])
    if doubts and len(values) > 1:
        taken, cell = next((one, cell) for one, cell in doubts.items() if {*proofs} != {one})
        other = next(example for value, example in (doubts | proofs).items() if value not in (taken, None))
        raise doubt_about(source, column, setting, cell, f", since {other!r} is not written as in training")
    if len(proofs) == 1 and (setting == "percent" or getattr(reading, setting) not in proofs):
        # This changes no value in the sample. It serves cells that were open, and rows beyond the sample.
        return with_setting(reading, setting, *proofs)
    return reading
