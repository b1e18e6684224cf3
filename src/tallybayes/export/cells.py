"""From a table's cells to the slots and numbers that keys give them, in SQL."""

import re
from collections.abc import Mapping, Sequence

from tallybayes.core.answers import MEANINGS
from tallybayes.core.batch import CLOCK, Reading
from tallybayes.core.errors import TallybayesError
from tallybayes.core.keys import BLANK, LARGEST, OTHER, Bins, Join, Levels, Numeric
from tallybayes.core.measures import DAY
from tallybayes.core.spelling import fold, unaccented
from tallybayes.export.dialects import SOURCE, Dialect
from tallybayes.export.steps import Steps
from tallybayes.export.writing import case, number
from tallybayes.export.written_numbers import bare, plain_forms
from tallybayes.sources.cells.values import spell

# Marks a cell such as "CHF 5", which `predict` may read as a number and SQL cannot.
_UNREADABLE = number(-1e308)
_PLAIN_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?(e-\d\d)?", re.ASCII)
_FEW_LEVELS = 32
_MOST_RESPELLED = 1_000  # Levels of a column.


def checked_name(dialect: Dialect, name: str) -> str:
    if len(name.encode()) > dialect.longest_name or re.search(dialect.unnameable, name):
        raise TallybayesError(
            f"The column {name!r} has a name that is too long for {dialect.name}, or holds a character that "
            "it cannot take. Rename the column or class, and train again."
        )
    return dialect.quoted(name)


class CellExpressions:
    """Adds what it needs to the steps, and gives expressions that the step of the scores may use."""

    def __init__(self, steps: Steps, readings: Mapping[str, Reading]) -> None:
        self._steps, self._dialect, self._readings = steps, steps.dialect, readings
        self._slots: dict[Levels | Bins, str] = {}
        self.faults: dict[str, None] = {}  # Conditions under which a row gets no answer.

    def column(self, name: str) -> str:
        return f"{SOURCE}.{checked_name(self._dialect, name)}"

    def slot(self, key: Levels | Bins | Join) -> str:
        if isinstance(key, Join):
            strides = zip(map(self.slot, key.parts), key.strides, strict=True)
            return " + ".join(slot if stride == 1 else f"{slot} * {stride}" for slot, stride in strides)
        if key not in self._slots:
            if isinstance(key, Levels):
                hint, slot = "level", self._level(key)
            else:
                hint, slot = f"{key.measure} bin", self._dialect.bin(self._measured(key), key.edges)
            self._slots[key] = self._steps.add("slots", f"{key.column} {hint}", slot)
        return self._slots[key]

    def variable(self, key: Numeric) -> str:
        """The x of a polynomial, or NULL for a blank."""
        value = self._number(key.column)
        rules = {"<= 0": key.log, "< 0": not key.negative, f"<> FLOOR({value})": not key.fractional}
        self.faults |= {f"{value} {rule}": None for rule, applies in rules.items() if applies}
        if key.log:
            x = case([(f"{value} > 0", f"LN({value})")])
        else:
            # PostgreSQL fails on a square that underflows.
            huge = (f"ABS({value}) > {number(LARGEST)}", f"SIGN({value}) * {number(LARGEST)}")
            x = case([huge, (f"ABS({value}) < {number(1 / LARGEST)}", "0e0")], value)
        return self._steps.add("slots", f"{key.column} x", x)

    def _text(self, name: str) -> str:
        return f"COALESCE({self._dialect.text.format(self.column(name))}, '')"

    def _level(self, key: Levels) -> str:
        dialect = self._dialect
        text = self._steps.add("cells", key.column, dialect.exact.format(self._text(key.column)))
        slots = _slot_by_text(key) | dict.fromkeys(("", *self._readings[key.column].blanks), BLANK)
        slot = self._looked_up(text, sorted(slots.items()))
        # A column of numbers may print the level 1.5 as 1.50, so it is compared by value.
        values = sorted({float(one) for one in slots if _PLAIN_NUMBER.fullmatch(one)})
        if not values:
            return slot
        column = self.column(key.column)
        cell = case([(f"NOT {dialect.is_text.format(column)}", dialect.numeral(column))])
        numeral = self._steps.add("cells", key.column, cell)
        as_number = case([(dialect.is_number.format(numeral), self._double(numeral))])
        value = self._steps.add("numbers", key.column, as_number)
        by_value = [(number(one), str(slots.get(spell(one) or "", OTHER))) for one in values]
        by_text = self._steps.add("numbers", key.column, slot)
        return case([(f"{by_text} <> {OTHER}", by_text)], case(by_value, str(OTHER), value))

    def _looked_up(self, text: str, slots: Sequence[tuple[str, int]]) -> str:
        """A binary search. Only against ASCII do all encodings sort alike."""
        string = self._dialect.string
        pivots = [at for at, (spelling, _) in enumerate(slots) if at and spelling.isascii()]
        if len(slots) <= _FEW_LEVELS or len(pivots) < 2:
            filled = [(string(one), str(slot)) for one, slot in slots if slot != BLANK and "\0" not in one]
            blanks = ", ".join(string(one) for one, slot in slots if slot == BLANK)
            return case(
                filled, case([(f"{text} IN ({blanks})", str(BLANK))] * bool(blanks), str(OTHER)), text
            )
        half = pivots[len(pivots) // 2]
        low, high = self._looked_up(text, slots[:half]), self._looked_up(text, slots[half:])
        return case([(f"{text} < {string(slots[half][0])}", low)], high)

    def _measured(self, key: Bins) -> str:
        name, reading = key.column, self._readings[key.column]
        if key.measure == "length":
            text = self._steps.add("cells", name, self._text(name))
            blanks = ", ".join(map(self._dialect.string, ("", *reading.blanks)))
            filled = f"{self._dialect.exact.format(text)} NOT IN ({blanks})"
            return self._steps.add("numbers", name, case([(filled, self._dialect.length.format(text))]))
        if reading.type != "date":
            return self._number(name)
        text, seconds = self._date(name)
        days = f"FLOOR({seconds} / {DAY})"
        month = self._double(f"SUBSTR({text}, 6, 2)")
        parts = {
            "month": case([(f"{seconds} > {_UNREADABLE}", month)]),
            "weekday": f"{days} + 4 - 7 * FLOOR(({days} + 3) / 7e0)",
            "hour": f"FLOOR({seconds} / 3600) - 24 * {days}",
        }
        return parts.get(key.measure, seconds)

    def _number(self, name: str) -> str:
        dialect, reading, column = self._dialect, self._readings[name], self.column(name)
        is_text = dialect.is_text.format(column)
        written = bare(dialect, dialect.text.format(column), reading.unit)
        text = self._steps.add("cells", name, case([(is_text, written)], dialect.numeral(column)))
        with_commas = self._steps.add("cells", f"{name} is text", is_text) if reading.decimal == "," else None
        forms = [(test, self._double(plain)) for test, plain in plain_forms(dialect, text, with_commas)]
        return self._checked(name, case([*forms, (dialect.has_digit.format(text), _UNREADABLE)]))

    def _double(self, text: str) -> str:
        return f"CAST({text} AS {self._dialect.double})"

    def _date(self, name: str) -> tuple[str, str]:
        """The date as ISO text, and as seconds."""
        dialect, day_first = self._dialect, self._readings[name].day_first
        cell = dialect.date_text(self.column(name))
        if self._readings[name].unit == CLOCK:
            times = {(2, ":"): ["' 0'", cell], (3, ":"): ["' '", cell], (5, "-"): [f"SUBSTR({cell}, 11)"]}
            forms = [
                (f"SUBSTR({cell}, {at}, 1) = '{mark}'", dialect.concat(["'1970-01-01'", *time]))
                for (at, mark), time in times.items()
            ]
            cell = case(forms, cell)
        elif day_first is not None:
            day, month = (f"SUBSTR({cell}, {at}, 2)" for at in ((1, 4) if day_first else (4, 1)))
            turned = [f"SUBSTR({cell}, 7, 4)", "'-'", month, "'-'", day, f"SUBSTR({cell}, 11)"]
            cell = case([(f"SUBSTR({cell}, 3, 1) IN ('.', '/', '-')", dialect.concat(turned))], cell)
        text = self._steps.add("cells", name, cell)
        branches = [
            (f"{text} LIKE '0000%'", "NULL"),  # MySQL's zero date.
            (dialect.is_moment.format(text), dialect.seconds.format(text)),
            (dialect.has_digit.format(text), _UNREADABLE),
        ]
        return text, self._checked(name, case(branches))

    def _checked(self, name: str, value: str) -> str:
        named = self._steps.add("numbers", name, value)
        self.faults[f"{named} = {_UNREADABLE}"] = None
        return named


def _slot_by_text(key: Levels) -> dict[str, int]:
    """The spellings of training, and the usual others. Engines fold letter case each in their own way."""
    slots = dict(key.slot_by_spelling)
    others = [spell(float(one)) or "" for one in slots if _PLAIN_NUMBER.fullmatch(one)]
    if len(key.names) <= _MOST_RESPELLED:
        others += [spelling for name in key.names for spelling in _usual_spellings(name)]
    return slots | {one: slot for one in others if (slot := key.slot_of(one)) != OTHER}


def _usual_spellings(name: str) -> set[str]:
    """How else people may write a level: in each letter case, Turkish or not, and without accents."""
    answers = [word for word, meaning in MEANINGS.items() if meaning == MEANINGS.get(fold(name))]
    words = {name, unaccented(name), *answers}
    turkish = {name.replace("i", "İ").upper(), name.replace("İ", "i").replace("I", "ı").lower()}
    lower = {word.replace("İ", "i").lower() for word in words}
    cased = {case(word) for word in lower for case in (str.upper, str.capitalize, str.title)}
    return words | turkish | lower | cased
