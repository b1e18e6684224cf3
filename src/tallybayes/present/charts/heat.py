"""Grids of shaded cells: the confusion matrix, joined tables, and a column against many classes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib.colors import to_rgba

from tallybayes.analysis.model.crosstabs import FEWEST_ROWS, Crosstab
from tallybayes.analysis.performance.metrics import Metrics
from tallybayes.core.batch import Floats
from tallybayes.core.errors import counted
from tallybayes.core.plan import Label
from tallybayes.core.ranking import largest
from tallybayes.present.blocks import count, percent, shortened
from tallybayes.present.charts.canvas import (
    BLUE,
    FAINT,
    MUTED,
    NARROW,
    ORANGE,
    SMALL,
    WIDE,
    Chart,
    Sheet,
    drawing,
)
from tallybayes.present.charts.lettering import cut, cut_all, width_of
from tallybayes.present.metrics import cell_marks

MOST_CLASSES = 20
_LONGEST_DOWN, _LONGEST_ACROSS = 170, 140


@contextmanager
def heat_map(
    titles: tuple[str, str],
    labels: tuple[Sequence[str], Sequence[str]],
    shades: Floats,
    texts: Sequence[Sequence[str]],
) -> Iterator[Sheet]:
    """Titles and labels are (down, across). Shades run from −1, orange, to 1, blue; NaN is an empty cell."""
    down = cut_all(labels[0], _LONGEST_DOWN, SMALL)
    across = cut_all(labels[1], _LONGEST_ACROSS, SMALL)
    left = max([_widest(down), min(width_of(titles[0]) * 1.1, 110)]) + 10
    needed = max(_widest([text for line in texts for text in line]) + 6, 24)
    width = NARROW if left + needed * len(across) <= NARROW else WIDE
    step, rise = (width - left) / max(len(across), 1), 44 if len(down) <= 4 else 22
    upright = _widest(across) + 4 > step
    top = 28 + (_widest(across) if upright else 14)
    with drawing(width, top + rise * len(down) + 2) as sheet:
        sheet.text((left + width) / 2, 9, cut(titles[1], (width - left) * 0.9), "center", weight="bold")
        sheet.text(left - 8, top - 11, cut(titles[0], (left - 9) / 1.1), "right", weight="bold")
        for at, label in enumerate(across):
            x = left + (at + 0.5) * step
            if upright:
                sheet.text(x, top - 5, label, size=SMALL, rotation=90)
            else:
                sheet.text(x, top - 11, label, "center", size=SMALL)
        for line, label in enumerate(down):
            y = top + line * rise
            sheet.text(left - 8, y + rise / 2, label, "right", size=SMALL)
            for at, (shade, text) in enumerate(zip(shades[line], texts[line], strict=True)):
                _cell(sheet, (left + at * step, y, step, rise), shade, text)
        yield sheet


def _widest(texts: Sequence[str]) -> float:
    return max((width_of(text, SMALL) for text in texts), default=0)


def _cell(sheet: Sheet, place: tuple[float, float, float, float], shade: float, text: str) -> None:
    x, y, width, height = place
    # A see-through fill keeps the page's own ink readable on it, on light pages and on dark.
    empty = math.isnan(shade)
    colour = (
        to_rgba(FAINT, 0.04) if empty else to_rgba(BLUE if shade >= 0 else ORANGE, 0.07 + 0.6 * abs(shade))
    )
    sheet.box(x + 0.75, y + 0.75, width - 1.5, height - 1.5, colour)
    if text:
        size = min(14 if height > 30 else SMALL, math.floor((width - 3) / width_of(text, 1) * 2) / 2)
        sheet.text(
            x + width / 2, y + height / 2, text, "center", size=size, **{"color": MUTED} if empty else {}
        )


def whole_percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def classes_left_out(shown: int, classes: int) -> str:
    return f" Only the {shown} commonest of {counted(classes, 'class', 'classes')} are shown." * (
        shown < classes
    )


def confusion_chart(metrics: Metrics) -> Chart:
    totals = np.array([one.rows for one in metrics.by_class], float)
    shown = largest(totals, MOST_CLASSES)
    cells = np.array(metrics.confusion, float)[np.ix_(shown, shown)]
    signs = 2 * np.eye(len(shown)) - 1
    shades = np.where(cells > 0, signs * np.sqrt(cells / totals[shown, None].clip(1e-300)), np.nan)
    texts = [[count(cell) if cell or len(shown) <= 6 else "" for cell in line] for line in cells.tolist()]
    marks = cell_marks(metrics)
    for (actual, predicted), mark in marks.items():
        texts[actual][predicted] += f" {mark}"
    names = [str(metrics.classes[at]) for at in shown]
    key = f" T is true and F false; P is an answer of “{shortened(str(metrics.positive))}”, and N the other."
    with heat_map(("Actual", "Predicted"), (names, names), shades, texts) as sheet:
        return sheet.chart(
            "confusion",
            "Right and wrong answers (confusion matrix)",
            "Each line takes the rows of one class and counts what the model said of them. The blue "
            "diagonal is right answers, and orange is mistakes."
            + key * bool(marks)
            + classes_left_out(len(shown), len(totals)),
        )


def crosstab_chart(crosstab: Crosstab, classes: Sequence[Label]) -> Chart:
    gaps = crosstab.shares - crosstab.usual
    shades = gaps / np.where(gaps < 0, crosstab.usual, np.nanmax(gaps, initial=max(crosstab.usual, 0.01)))
    texts = [
        ["" if math.isnan(share) else whole_percent(share) for share in line] for line in crosstab.shares
    ]
    caption = (
        f"The share of “{shortened(str(classes[crosstab.favoured]))}” in each combination: blue is above "
        f"the usual {percent(crosstab.usual)} and orange is below."
        + f" An empty cell has under {FEWEST_ROWS} rows." * bool(np.isnan(gaps).any())
        + f" Rarer values, with {percent(crosstab.hidden)} of the rows, are left out."
        * (crosstab.hidden > 1e-9)
    )
    labels = crosstab.down_labels, crosstab.across_labels
    with heat_map((crosstab.down, crosstab.across), labels, shades, texts) as sheet:
        return sheet.chart(f"join:{crosstab.title}", crosstab.title, caption)
