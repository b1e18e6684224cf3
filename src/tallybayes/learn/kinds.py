"""Choosing each column's kind from a sample of its cells, with the reason."""

import re

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.counting import Labelled
from tallybayes.core.plan import IGNORE, Method
from tallybayes.core.spelling import fold
from tallybayes.families.binned import distinct_values

_ID_WORDS = {
    "id",
    "uuid",
    "guid",
    "key",
    "index",
    "idx",
    "no",
    "nr",
    "num",
    "number",
    "row",
    "rowid",
    "rownames",
}
_ID_WORDS |= {
    "serial",
    "ref",
    "code",
    "unnamed",
    "#",
    "kimlik",
    "tckn",
    "numara",
    "numarasi",
    "sira",
    "kod",
    "kodu",
}
_CODE = re.compile(r"\S*[\d@_]\S*|[0-9a-fA-F-]{8,}")


def number_kind(name: str, rows: Labelled, method: Method, only_column: bool) -> tuple[str, str]:
    values = rows.batch.numbers(name)
    # The first few cells mostly show that a column is no id.
    if not any(value % 1 > 0 for value in values[:5].tolist()):
        values = values[~np.isnan(values)]
        distinct, _ = distinct_values(values, None)
        if _all_distinct(len(distinct), len(values)) and not (distinct % 1).any():
            if _named_like_an_id(name):
                return IGNORE, "an id: whole numbers that all differ, under an id's name"
            if _counts_up(distinct) and not only_column:
                return IGNORE, "an id: it counts up in steps of one"
    return ("binned", "numbers") if method == "tuned" else ("gaussian", "numbers")


def level_kind(name: str, rows: Labelled) -> tuple[str, str]:
    cells = rows.batch.levels(name)
    totals = cells.totals()
    filled = sum(totals.values())
    if _all_distinct(len(totals), filled):
        if all(map(_CODE.fullmatch, list(totals)[:500])):
            return IGNORE, "an id: codes that all differ"
        if _named_like_an_id(name):
            return IGNORE, "an id: values that all differ, under an id's name"
    if _is_text(totals if rows.weights is None else cells.totals(rows.weights)):
        return "text", "free text: several words in a cell, and few cells alike"
    return "categorical", "categories" if totals else "no values in the rows that were sampled"


def _all_distinct(distinct: int, filled: float) -> bool:
    """A few rows that were pasted twice do not stop an id from being one."""
    return distinct > 2 and distinct >= 0.97 * filled


def _named_like_an_id(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+|#", fold(re.sub(r"(?<=[a-zçğıöşü])(?=[A-Zİ])", " ", name)))
    # "Number of calls" is a measurement, and "customer number" is not.
    ends_so = bool(words) and words[-1] in _ID_WORDS
    squeezed = re.fullmatch(
        r"(user|cust|customer|client|patient|order|record|member|sample|case)id", "".join(words)
    )
    return ends_so or bool(squeezed) or words[:1] == ["id"]


def _counts_up(distinct: Floats) -> bool:
    """Among many rows there may be gaps, left by a filter or by the sample."""
    steps = np.diff(distinct) == 1
    return bool(steps.mean() > 0.5 if len(distinct) >= 30 else len(distinct) > 4 and steps.all())


def _is_text(totals: dict[str, float]) -> bool:
    if not totals:
        return False
    filled = sum(totals.values())
    words = sum(weight * (label.count(" ") + 1) for label, weight in totals.items()) / filled
    variety = len(totals) / filled
    return (
        (words >= 2 and variety > 0.9) or (words >= 3 and variety > 0.5) or (words >= 5 and len(totals) > 30)
    )
