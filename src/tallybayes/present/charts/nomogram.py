"""The nomogram: a line for each table, with each value placed by what it does to the odds of one class."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tallybayes.analysis.model.nomogram import FARTHEST, Axis, Nomogram, Tick
from tallybayes.core.errors import counted
from tallybayes.core.plan import Label
from tallybayes.present.blocks import odds_factor, percent, shortened
from tallybayes.present.charts.canvas import BLUE, FAINT, MUTED, ORANGE, SMALL, WIDE, Chart, Sheet, drawing
from tallybayes.present.charts.lettering import cut, width_of
from tallybayes.present.charts.svg import INK

_MARGIN, _TOP, _ROW, _FOOT = 26, 44, 62, 22
_LONGEST_LABEL = 190
_FACTORS = (1000, 100, 10, 3, 30, 300, 2, 5, 1.5, 1.2)  # Marked on the scale in this order, where they fit.


@dataclass(frozen=True)
class Layout:
    """Where things stand in the SVG, so that a page can mark a row without drawing the chart again."""

    low: float
    high: float
    axes: int

    @property
    def height(self) -> float:
        return _TOP + self.axes * _ROW + _FOOT

    def x(self, pull: float) -> float:
        share = (min(max(pull, self.low), self.high) - self.low) / (self.high - self.low)
        return _MARGIN + share * (WIDE - 2 * _MARGIN)

    def y(self, axis: int) -> float:
        return _TOP + axis * _ROW + 39

    def place(self, axis: int, pull: float) -> tuple[float, float]:
        """As fractions of the SVG's width and height, from its top left corner."""
        return self.x(pull) / WIDE, self.y(axis) / self.height


def layout_of(nomogram: Nomogram) -> Layout:
    low = min([-0.25, *(axis.low for axis in nomogram.axes)])
    high = max([0.25, *(axis.high for axis in nomogram.axes)])
    return Layout(low, high, len(nomogram.axes))


def nomogram_chart(nomogram: Nomogram, classes: Sequence[Label]) -> Chart:
    layout, favoured = layout_of(nomogram), shortened(str(classes[nomogram.favoured]))
    with drawing(WIDE, layout.height) as sheet:
        name = cut(favoured, 190)
        sheet.text(2, 10, f"← “{name}” less likely", color=MUTED)
        sheet.text(WIDE - 2, 10, f"“{name}” more likely →", "right", color=MUTED)
        for x, text in _scale(layout):
            for y in (_TOP - 11, layout.height - 10):
                sheet.text(x, y, text, "center", size=SMALL, color=MUTED)
        sheet.line([0, WIDE], [layout.height - _FOOT] * 2, FAINT)
        for at, axis in enumerate(nomogram.axes):
            _draw_axis(sheet, layout, axis, layout.y(at))
        return sheet.chart(
            "nomogram", f"What makes “{favoured}” more or less likely", _caption(nomogram, classes)
        )


def _scale(layout: Layout) -> list[tuple[float, str]]:
    marks = [(layout.x(0), "×1")]
    for pull in (sign * math.log(factor) for factor in _FACTORS for sign in (1, -1)):
        if layout.low <= pull <= layout.high and all(abs(layout.x(pull) - x) > 44 for x, _ in marks):
            marks.append((layout.x(pull), odds_factor(pull)))
    return marks


def _draw_axis(sheet: Sheet, layout: Layout, axis: Axis, y: float) -> None:
    sheet.line([0, WIDE], [y - 39] * 2, FAINT)
    sheet.text(2, y - 28, cut(axis.title, WIDE * 0.85), weight="bold")
    sheet.line([layout.x(0)] * 2, [y - 7, y + 7], MUTED, linestyle=":")
    for low, high, colour in ((axis.low, min(axis.high, 0), ORANGE), (max(axis.low, 0), axis.high, BLUE)):
        if low < high:
            sheet.line([layout.x(low), layout.x(high)], [y, y], colour, 3, solid_capstyle="butt")
    for tick, start, label, side in _labels(axis.ticks, layout):
        sheet.line([layout.x(tick.pull)] * 2, [y - 1.5 * side, y + 6 * side], INK, solid_capstyle="butt")
        sheet.text(start + width_of(label, SMALL) / 2, y + 13 * side, label, "center", size=SMALL)


def _labels(ticks: Sequence[Tick], layout: Layout) -> Iterator[tuple[Tick, float, str, int]]:
    """The ticks whose labels fit above (−1) or below (1) the line: the two ends, then the commonest."""
    by_pull = sorted(ticks, key=lambda tick: tick.pull)
    ends = by_pull[-1:] + by_pull[:-1][:1]
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for tick in ends + sorted(by_pull[1:-1], key=lambda tick: -tick.rows):
        label = cut(tick.label, _LONGEST_LABEL, SMALL)
        width = width_of(label, SMALL)
        start = min(max(layout.x(tick.pull) - width / 2, 1), WIDE - 1 - width)
        for side, spans in taken.items():
            if all(start > end + 4 or start + width < begin - 4 for begin, end in spans):
                spans.append((start, start + width))
                yield tick, start, label, side
                break


def _caption(nomogram: Nomogram, classes: Sequence[Label]) -> str:
    axes = nomogram.axes
    if not axes:
        return "No column moves the odds, so every row gets the same answer."
    sentences = [
        "Find a row's value on each line: the scale says by how much it multiplies or divides the odds.",
        f"Every row starts from a chance of {percent(nomogram.start)}."
        if len(classes) == 2
        else "With more than two classes, each factor is that of the value taken alone.",
    ]
    if any(len(axis.columns) > 1 for axis in axes):
        sentences.append("A line for a combination of columns adds to their own lines.")
    if any(axis.words for axis in axes):
        sentences.append("In a text each word counts, and is shown as in a text of the usual length.")
    if any(max(-axis.low, axis.high) >= FARTHEST for axis in axes):
        sentences.append("Factors beyond 1,000 stand at the edge.")
    if nomogram.hidden:
        sentences.append(f"Left out: {counted(nomogram.hidden, 'more line')}.")
    return " ".join(sentences)
