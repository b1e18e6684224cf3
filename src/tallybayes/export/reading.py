"""From a table's cells to text, numbers and dates, in SQL.

It reads the commoner spellings of `sources.cells`, to the same values. Any other gives the row no answer.
"""

from collections.abc import Mapping

from tallybayes.core.errors import TallybayesError
from tallybayes.core.measures import DAY
from tallybayes.core.reading import CLOCK, Reading
from tallybayes.export.dialects import SOURCE, Dialect
from tallybayes.export.steps import Steps
from tallybayes.export.writing import case, number
from tallybayes.sources.cells.numbers import BOUND_STEP, CURRENCY_CODES, CURRENCY_SIGNS

# Marks a cell such as "CHF 5", which `predict` may read as a number and SQL cannot.
_UNREADABLE = number(-1e308)
_AROUND = CURRENCY_SIGNS + "% \xa0\u202f"


def checked_name(dialect: Dialect, name: str) -> str:
    if not dialect.holds_name(name):
        raise TallybayesError(
            f"The column {name!r} has a name that is too long for {dialect.name}, or holds a character that "
            "it cannot take. Rename the column or class, and train again."
        )
    return dialect.quoted(name)


class CellReader:
    """Adds what it needs to the steps, and gives expressions that the step of the slots may use."""

    def __init__(self, steps: Steps, readings: Mapping[str, Reading]) -> None:
        self._steps, self._dialect, self._readings = steps, steps.dialect, readings
        self.faults: dict[str, None] = {}  # Conditions under which a row gets no answer.

    def column(self, name: str) -> str:
        return f"{SOURCE}.{checked_name(self._dialect, name)}"

    def text(self, name: str) -> str:
        return f"COALESCE({self._dialect.text.format(self.column(name))}, '')"

    def measured(self, name: str, measure: str) -> str:
        """A measure of a cell, such as a date's weekday, or NULL for a blank."""
        reading = self._readings[name]
        if measure == "length":
            text = self._steps.add("cells", name, self.text(name))
            blanks = ", ".join(map(self._dialect.string, ("", *reading.blanks)))
            filled = f"{self._dialect.exact.format(text)} NOT IN ({blanks})"
            return self._steps.add("numbers", name, case([(filled, self._dialect.length.format(text))]))
        if reading.type != "date":
            return self.number(name)
        seconds = self._date(name)
        days = f"FLOOR({seconds} / {DAY})"
        parts = {
            "month": case([(f"{seconds} > {_UNREADABLE}", self.double(self._dialect.month.format(days)))]),
            "weekday": f"{days} + 4 - 7 * FLOOR(({days} + 3) / 7e0)",
            "hour": f"FLOOR({seconds} / 3600) - 24 * {days}",
        }
        return parts.get(measure, seconds)

    def number(self, name: str) -> str:
        dialect, reading, column = self._dialect, self._readings[name], self.column(name)
        is_text = dialect.is_text.format(column)
        # An exponent stands for the % sign. It scales the digits with no error of rounding.
        percent = "e-002" if reading.percent else "e-000"
        percent = percent if reading.unit in ("", "%") else "?"
        written = _bare(dialect, dialect.text.format(column), reading.unit, percent)
        text = self._steps.add("cells", name, case([(is_text, written)], dialect.numeral(column)))
        pointed = f"REPLACE({text}, ',', '.')"
        forms = []
        for mark in ",." if reading.decimal is None else ",.".replace(reading.decimal, ""):
            # Only a cell such as 1,234 can be read two ways. With a bound or a % sign, it is given up.
            doubtful = f"{text} LIKE '%{mark}___'"
            if mark == ".":
                doubtful += f" AND {self._steps.add('cells', f'{name} is text', is_text)}"
            large = self.double(f"REPLACE({text}, '{mark}', '')")
            taken = large if reading.decimal or (mark == "," and reading.most_grouped) else _UNREADABLE
            far = [(f"ABS({large}) > {number(reading.most_grouped)}", self.double(pointed))]
            one_group = f"{_is_grouped(dialect, text, mark)} AND {dialect.is_number.format(pointed)}"
            forms += [
                (f"{doubtful} AND {one_group}", case(far if reading.most_grouped else [], taken)),
                (f"{text} LIKE '%{mark}___{percent}' OR ({doubtful} AND {_is_bound(text)})", _UNREADABLE),
            ]
        limit = self.double(f"SUBSTR({text}, 2)")
        step = case([(f"{text} LIKE '<%'", number(-BOUND_STEP))], number(BOUND_STEP))
        forms += [
            (dialect.is_number.format(text), self.double(text)),
            (dialect.is_number.format(pointed), self.double(pointed)),
            (_is_grouped(dialect, text, ","), self.double(f"REPLACE({text}, ',', '')")),
            (_is_grouped(dialect, text, "."), self.double(f"REPLACE(REPLACE({text}, '.', ''), ',', '.')")),
            (
                f"{_is_bound(text)} AND {dialect.is_number.format(f'SUBSTR({text}, 2)')}",
                f"{limit} + {step} * COALESCE(NULLIF(ABS({limit}), 0), 1)",
            ),
            (dialect.has_digit.format(text), _UNREADABLE),
        ]
        value = self._checked(name, case(forms))
        if reading.unit != "%":
            return value
        fraction, points = (value, f"{value} / 100") if reading.percent else (f"{value} * 100", value)
        small = f"ABS({value}) <= {number(reading.most_fraction)}"
        return case([(f"{text} LIKE '%{percent}'", value), (small, fraction)], points)

    def double(self, text: str) -> str:
        return f"CAST({text} AS {self._dialect.double})"

    def _date(self, name: str) -> str:
        """Seconds since 1970."""
        dialect, reading = self._dialect, self._readings[name]
        text = self._steps.add("cells", name, _as_iso(dialect, dialect.date_text(self.column(name)), reading))
        seconds = dialect.seconds.format(text)
        zoned = []
        for ending, east in self._offsets(text) if reading.zone is not None else ():
            zoned.append((f"{text} LIKE '%:%{ending}'", self._in_zone(f"{seconds} - {east}", reading)))
        branches = [
            (f"{text} LIKE '0000%'", "NULL"),  # MySQL's zero date.
            (dialect.is_moment.format(text), case(zoned, seconds)),
            (dialect.has_digit.format(text), _UNREADABLE),
        ]
        seconds = self._checked(name, case(branches))
        return f"({seconds} - {DAY} * FLOOR({seconds} / {DAY}))" if reading.unit == CLOCK else seconds

    def _offsets(self, text: str) -> list[tuple[str, str]]:
        """The endings of an ISO time that has a zone, each with its seconds east of UTC."""

        def digits(from_end: int) -> str:
            return self.double(f"SUBSTR({text}, {self._dialect.length.format(text)} - {from_end - 1}, 2)")

        sizes = {"__": f"3600 * {digits(2)}"}
        sizes |= {form: f"(3600 * {digits(len(form))} + 60 * {digits(2)})" for form in ("__:__", "____")}
        signed = [(sign + form, f"{sign}1 * {size}") for form, size in sizes.items() for sign in "+-"]
        return [*((ending, f"({east})") for ending, east in signed), ("Z", "0"), ("UTC", "0")]

    def _in_zone(self, utc: str, reading: Reading) -> str:
        if isinstance(reading.zone, str):
            in_zone = self._dialect.in_zone
            return in_zone.format(utc, self._dialect.string(reading.zone)) if in_zone else _UNREADABLE
        return f"{utc} + {60 * (reading.zone or 0)}"

    def _checked(self, name: str, value: str) -> str:
        named = self._steps.add("numbers", name, value)
        self.faults[f"{named} = {_UNREADABLE}"] = None
        return named


def _bare(dialect: Dialect, text: str, unit: str, percent: str) -> str:
    """The text without its unit or currency, and with an accountant's minus put in front."""
    power = case([(f"{text} LIKE '%!%%' ESCAPE '!'", f"'{percent}'")], "''")
    if unit not in ("", "%"):
        # Only a last unit is taken off. The % that marks the end is trimmed below.
        ended = dialect.concat([text, "'%'"])
        text = f"REPLACE({ended}, {dialect.string(unit + '%')}, '')"
    for code in CURRENCY_CODES:
        text = f"REPLACE({text}, '{code}', '$')"
    size = dialect.trimmed.format(f"SUBSTR({text}, 2)", dialect.string(_AROUND + ")"))
    negative = f"{text} LIKE '-_%' OR {text} LIKE '(%)'"
    positive = dialect.trimmed.format(text, dialect.string(_AROUND))
    return dialect.concat([case([(negative, dialect.concat(["'-'", size]))], positive), power])


def _is_grouped(dialect: Dialect, text: str, thousands: str) -> str:
    return dialect.is_grouped.format(text, thousands, ".,".replace(thousands, ""))


def _is_bound(text: str) -> str:
    return f"SUBSTR({text}, 1, 1) IN ('<', '>')"


def _as_iso(dialect: Dialect, cell: str, reading: Reading) -> str:
    def iso(year: int, month: int, day: int, *rest: str) -> str:
        parts = (f"SUBSTR({cell}, {at}, {size})" for at, size in ((year, 4), (month, 2), (day, 2)))
        return dialect.concat([next(parts), "'-'", next(parts), "'-'", next(parts), *rest])

    orders = {".": not reading.dotted_month_first, "/": reading.day_first, "-": reading.day_first}
    forms = {
        f"__{mark}__{mark}____%": iso(7, *((4, 1) if day_first else (1, 4)), f"SUBSTR({cell}, 11)")
        for mark, day_first in orders.items()
        if day_first is not None
    }
    if reading.unit == CLOCK:
        forms |= {
            like: dialect.concat([f"'1970-01-01 {zero}'", cell])
            for like, zero in (("_:%", "0"), ("__:%", ""))
        }
    else:
        forms |= dict.fromkeys(("19______", "20______"), iso(1, 5, 7))
    return case([(f"{cell} LIKE '{like}'", form) for like, form in forms.items()], cell)
