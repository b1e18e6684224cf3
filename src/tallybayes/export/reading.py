"""From a table's cells to text, numbers and dates, in SQL."""

import re
from collections.abc import Mapping

from tallybayes.core.errors import TallybayesError
from tallybayes.core.measures import DAY
from tallybayes.core.reading import CLOCK, Reading
from tallybayes.export.dialects import SOURCE, Dialect
from tallybayes.export.steps import Steps
from tallybayes.export.writing import case, number

# Marks a cell such as "CHF 5", which `predict` may read as a number and SQL cannot.
_UNREADABLE = number(-1e308)
_CURRENCY_CODES = ("TL", "TRY", "USD", "EUR", "GBP")
_AROUND = "$€£¥₺₹₽₩₪₫฿¢% \xa0\u202f"


def checked_name(dialect: Dialect, name: str) -> str:
    if len(name.encode()) > dialect.longest_name or re.search(dialect.unnameable, name):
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
        text, seconds = self._date(name)
        days = f"FLOOR({seconds} / {DAY})"
        month = self.double(f"SUBSTR({text}, 6, 2)")
        parts = {
            "month": case([(f"{seconds} > {_UNREADABLE}", month)]),
            "weekday": f"{days} + 4 - 7 * FLOOR(({days} + 3) / 7e0)",
            "hour": f"FLOOR({seconds} / 3600) - 24 * {days}",
        }
        return parts.get(measure, seconds)

    def number(self, name: str) -> str:
        dialect, reading, column = self._dialect, self._readings[name], self.column(name)
        is_text = dialect.is_text.format(column)
        written = bare(dialect, dialect.text.format(column), reading.unit)
        text = self._steps.add("cells", name, case([(is_text, written)], dialect.numeral(column)))
        with_commas = self._steps.add("cells", f"{name} is text", is_text) if reading.decimal == "," else None
        forms = [(test, self.double(plain)) for test, plain in plain_forms(dialect, text, with_commas)]
        return self._checked(name, case([*forms, (dialect.has_digit.format(text), _UNREADABLE)]))

    def double(self, text: str) -> str:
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


def bare(dialect: Dialect, text: str, unit: str) -> str:
    """The text without its unit, currency or percent sign, and with an accountant's minus put in front."""
    if unit not in ("", "%"):
        # Only a last unit is taken off. The % that marks the end is trimmed below.
        ended = dialect.concat([text, "'%'"])
        text = f"REPLACE({ended}, {dialect.string(unit + '%')}, '')"
    for code in _CURRENCY_CODES:
        text = f"REPLACE({text}, '{code}', '')"
    size = dialect.trimmed.format(f"SUBSTR({text}, 2)", dialect.string(_AROUND + ")"))
    negative = f"{text} LIKE '-_%' OR {text} LIKE '(%)'"
    return case(
        [(negative, dialect.concat(["'-'", size]))], dialect.trimmed.format(text, dialect.string(_AROUND))
    )


def plain_forms(dialect: Dialect, text: str, with_commas: str | None) -> list[tuple[str, str]]:
    """Tests of the text, each with the plain number that it then is. The first that passes counts.

    `with_commas` is the condition, if any, under which 1.234 is over a thousand and 1,234 is not.
    """
    pointed = f"REPLACE({text}, ',', '.')"
    plain = dialect.is_number.format(text), text
    decimal_comma = dialect.is_number.format(pointed), pointed
    comma_groups = dialect.is_grouped.format(text, ",", "."), f"REPLACE({text}, ',', '')"
    point_groups = dialect.is_grouped.format(text, ".", ","), f"REPLACE(REPLACE({text}, '.', ''), ',', '.')"
    if with_commas is None:
        return [plain, comma_groups, decimal_comma, point_groups]
    return [(f"{with_commas} AND {point_groups[0]}", point_groups[1]), plain, decimal_comma, comma_groups]
