"""A model's tables, with labels, at a size that a person can read."""

from dataclasses import dataclass

import numpy as np

from tallybayes.analysis.model.words import keywords
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import BLANK, Bins, Join, Levels, Numeric, Words
from tallybayes.core.keys.bins import equal_cuts
from tallybayes.core.tally import Table
from tallybayes.core.terms import Term
from tallybayes.families import FAMILIES


@dataclass(frozen=True)
class Line:
    labels: tuple[str, ...]  # One for each part of the table.
    counts: list[float]  # By class.
    scores: list[float]  # What it adds to each class's log score: for several bins, their mean.
    fractions: list[tuple[float, float]] | None  # In a classic model.


@dataclass(frozen=True)
class TableView:
    title: str
    columns: tuple[str, ...]
    parts: tuple[str, ...]  # The title of each part.
    kind: str  # The column's, or "joined".
    spread: float
    lines: list[Line]
    hidden: int  # Lines that were left out.
    parameters: dict[str, list[float]]  # By class, such as the mean and the variance.
    keywords: list[list[str]]  # By class, for a text.


def strongest_tables(fitted: Fitted) -> list[int]:
    """The indexes of the tables that say anything, the strongest first."""
    order = np.argsort(-fitted.spreads, kind="stable").tolist()
    return [index for index in order if not fitted.terms[index].is_silent]


def views_of(fitted: Fitted, most_lines: int | None = 12, most_tables: int | None = None) -> list[TableView]:
    """The tables that say anything, strongest first. To fit, bins are pooled and rare lines left out."""
    return [view_of(fitted, index, most_lines) for index in strongest_tables(fitted)[:most_tables]]


def view_of(fitted: Fitted, index: int, most_lines: int | None) -> TableView:
    term, table, settings = fitted.terms[index], fitted.counts[index], fitted.plan.settings
    key = term.key
    kind = "joined" if key.is_interaction else fitted.kinds[key.columns[0]]
    family = FAMILIES.get(kind)
    fractions = family.fractions(table, settings) if family and fitted.is_classic else None
    lines, hidden = _lines(term, table, fractions, most_lines)
    parameters = family.parameters(table, settings) if family else {}
    if isinstance(key, Numeric):
        parameters = {"values": table.counts[key.PRESENT]} | parameters
    parts = tuple(part.title for part in key.singles)
    listed = {name: values.tolist() for name, values in parameters.items()}
    words = keywords(term, table) if isinstance(key, Words) else []
    spread = float(fitted.spreads[index])
    return TableView(key.title, key.columns, parts, kind, spread, lines, hidden, listed, words)


def _lines(
    term: Term, table: Table, fractions: tuple[Floats, Floats] | None, most: int | None
) -> tuple[list[Line], int]:
    key, sizes = term.key, table.sizes
    if isinstance(key, Numeric):
        return [], 0
    scores = term.typical_scores(table)
    if isinstance(key, Bins) and most and np.count_nonzero(sizes[1:]) > most and not fractions:
        return _ranges(key, table, scores, most), 0
    used = np.flatnonzero(sizes)
    if isinstance(key, Words):
        used = used[used >= key.FIRST]
    shown = used if most is None or len(used) <= most else _most_telling(used, sizes, scores, key, most)
    lines = []
    for slot in shown.tolist():
        labels = key.labels(slot) if isinstance(key, Join) else (key.label(slot),)
        labels = (term.ngrams.spelled(labels[0]),) if term.ngrams else labels
        pairs = (
            fractions
            and slot != BLANK
            and list(zip(*(part[slot].tolist() for part in fractions), strict=True))
        )
        lines.append(Line(labels, table.counts[slot].tolist(), scores[slot].tolist(), pairs or None))
    return lines, len(used) - len(shown)


def _most_telling(used: Ints, sizes: Floats, scores: Floats, key: object, most: int) -> Ints:
    """The commonest levels, or the words and combinations that are both common and strong."""
    merit = sizes[used]
    if not isinstance(key, Levels | Bins):
        merit = np.sqrt(merit) * np.ptp(scores[used].clip(-30, 1e3), axis=1) ** 2
    best = used[np.argsort(-merit, kind="stable")[:most]]
    return best if isinstance(key, Words) else np.sort(best)


def _ranges(key: Bins, table: Table, scores: Floats, most: int) -> list[Line]:
    sizes = table.sizes
    used = np.flatnonzero(sizes[1:]) + 1
    starts = [1, *(used[equal_cuts(sizes[used], most - 2)] + 1).tolist()]
    ranges = list(zip(starts, [*starts[1:], key.size], strict=True)) + [(BLANK, BLANK + 1)] * bool(
        sizes[BLANK]
    )
    return [
        Line(
            (key.label(start, end - 1),),
            table.counts[start:end].sum(axis=0).tolist(),
            np.average(scores[start:end], axis=0, weights=sizes[start:end]).tolist(),
            None,
        )
        for start, end in ranges
    ]
