"""From a table's cells to the slots and numbers that keys give them, in SQL."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tallybayes.core.keys import BLANK, LARGEST, OTHER
from tallybayes.core.keys.descriptions import AllOf, Digits, Lookup, Ranges, Slotted, Variable
from tallybayes.core.reading import Reading
from tallybayes.export.levels import PLAIN_NUMBER, spellings
from tallybayes.export.reading import CellReader
from tallybayes.export.steps import Steps
from tallybayes.export.writing import case, number
from tallybayes.sources.cells.values import spell

_FEW_LEVELS = 32
_MOST_CONSTANTS = 500


class Entry(NamedTuple):
    """A level in a sorted list."""

    value: str  # In SQL.
    slot: int
    sorts_alike: bool  # In all encodings, which holds only against ASCII.


class CellExpressions:
    """Adds what it needs to the steps, and gives expressions that the step of the scores may use."""

    def __init__(self, steps: Steps, readings: Mapping[str, Reading]) -> None:
        self._steps, self._dialect, self._readings = steps, steps.dialect, readings
        self._slots: dict[Slotted, str] = {}
        self.reader = CellReader(steps, readings)

    def slot(self, key: Slotted) -> str:
        if key not in self._slots:
            self._slots[key] = self._slot(key)
        return self._slots[key]

    def _slot(self, key: Slotted) -> str:
        match key:
            case Lookup():
                return self._steps.add("slots", f"{key.column} level", self._level(key))
            case Ranges():
                slot = self._dialect.bin(self.reader.measured(key.column, key.measure), key.edges)
                return self._steps.add("slots", f"{key.column} {key.measure} bin", slot)
            case Digits():
                digits = [(self.slot(part), stride) for part, stride in key.parts]
                return " + ".join(slot if stride == 1 else f"{slot} * {stride}" for slot, stride in digits)
            case AllOf():
                tests = [f"{self.slot(part)} IN ({', '.join(map(str, slots))})" for part, slots in key.parts]
                return case([(" AND ".join(tests), "1")], "0")

    def variable(self, key: Variable) -> str:
        """The x of a polynomial, or NULL for a blank."""
        value = self.reader.number(key.column)
        rules = {"<= 0": key.log, "< 0": not key.negative, f"<> FLOOR({value})": not key.fractional}
        self.reader.faults |= {f"{value} {rule}": None for rule, applies in rules.items() if applies}
        if key.log:
            x = case([(f"{value} > 0", f"LN({value})")])
        else:
            # PostgreSQL fails on a square that underflows.
            huge = (f"ABS({value}) > {number(LARGEST)}", f"SIGN({value}) * {number(LARGEST)}")
            x = case([huge, (f"ABS({value}) < {number(1 / LARGEST)}", "0e0")], value)
        return self._steps.add("slots", f"{key.column} x", x)

    def _level(self, key: Lookup) -> str:
        dialect = self._dialect
        text = self._steps.add("cells", key.column, dialect.exact.format(self.reader.text(key.column)))
        slots = spellings(key, self._readings[key.column])
        spelled = [Entry(dialect.string(one), slots[one], one.isascii()) for one in slots if "\0" not in one]
        slot = self._looked_up(text, spelled)
        # A column of numbers may print the level 1.5 as 1.50, so it is compared by value.
        values = sorted({float(one) for one in slots if PLAIN_NUMBER.fullmatch(one)})
        if not values:
            return slot
        column = self.reader.column(key.column)
        cell = case([(f"NOT {dialect.is_text.format(column)}", dialect.numeral(column))])
        numeral = self._steps.add("cells", key.column, cell)
        as_number = case([(dialect.is_number.format(numeral), self.reader.double(numeral))])
        value = self._steps.add("numbers", key.column, as_number)
        by_value = [Entry(number(one), slots.get(spell(one) or "", OTHER), True) for one in values]
        by_text = self._steps.add("numbers", key.column, slot)
        return case([(f"{by_text} <> {OTHER}", by_text)], self._looked_up(value, by_value))

    def _looked_up(self, cell: str, entries: Sequence[Entry]) -> str:
        if len(entries) > _MOST_CONSTANTS:
            entries = [
                one._replace(value=self._dialect.one_of_many.format(one.value, cell)) for one in entries
            ]
        return _searched(cell, entries)


def _searched(cell: str, entries: Sequence[Entry]) -> str:
    """A binary search."""
    pivots = [at for at, entry in enumerate(entries) if at and entry.sorts_alike]
    if len(entries) <= _FEW_LEVELS or len(pivots) < 2:
        filled = [(entry.value, str(entry.slot)) for entry in entries if entry.slot != BLANK]
        blanks = ", ".join(entry.value for entry in entries if entry.slot == BLANK)
        return case(filled, case([(f"{cell} IN ({blanks})", str(BLANK))] * bool(blanks), str(OTHER)), cell)
    half = pivots[len(pivots) // 2]
    low, high = _searched(cell, entries[:half]), _searched(cell, entries[half:])
    return case([(f"{cell} < {entries[half].value}", low)], high)
