"""The nomogram: a line for each table, with each value placed by what it does to the odds of one class."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from tallybayes.analysis.model.nomogram import Axis, Nomogram, Tick
from tallybayes.core.errors import counted, listed
from tallybayes.present.blocks import odds, odds_factor, shortened
from tallybayes.present.charts.canvas import BLUE, FAINT, MUTED, ORANGE, SMALL, WIDE, Chart, Sheet, drawing
from tallybayes.present.charts.lettering import cut_all, width_of
from tallybayes.present.charts.svg import INK

_FARTHEST = math.log(1000)  # A stronger factor, such as a value that rules a class out, stands at the edge.
_MARGIN, _TOP, _FOOT = 26, 44, 22
_HEIGHT, _RULE_HEIGHT = 62, 40
_LONGEST_LABEL = 190
_FACTORS = (1000, 100, 10, 3, 30, 300, 2, 5, 1.5, 1.2)
_POINTS = (500, 200, 100, 50, 150, 25, 75, 10, 5)


class Units:
    """Words log odds as factors and odds or, for a scorecard, as points."""

    def __init__(self, nomogram: Nomogram) -> None:
        self._points = nomogram.points

    def step(self, log: float) -> str:
        if not self._points:
            return odds_factor(log)
        return f"{points:+,}" if (points := round(self._points[1] * log)) else "0"

    def total(self, log: float) -> str:
        return counted(round(self._points[0] + self._points[1] * log), "point") if self._points else odds(log)

    def marks(self) -> list[float]:
        """Round steps for the scale, in the order in which they get room."""
        return (
            [points / abs(self._points[1]) for points in _POINTS]
            if self._points
            else list(map(math.log, _FACTORS))
        )


@dataclass(frozen=True)
class Layout:
    """Where things stand in the SVG, so that a page can mark a row without drawing the chart again."""

    low: float
    high: float
    tops: list[int]  # Of each axis's strip, and then of the foot.

    @property
    def height(self) -> float:
        return self.tops[-1] + _FOOT

    def beyond(self, log_factor: float) -> int:
        """−1 or 1 for a factor that lies past that end of the scale, and otherwise 0."""
        return int(log_factor > self.high + 1e-9) - int(log_factor < self.low - 1e-9)

    def x(self, log_factor: float) -> float:
        share = (min(max(log_factor, self.low), self.high) - self.low) / (self.high - self.low)
        return _MARGIN + share * (WIDE - 2 * _MARGIN)

    def y(self, axis: int) -> float:
        return min(self.tops[axis] + 39, self.tops[axis + 1] - 11)

    def place(self, axis: int, log_factor: float) -> tuple[float, float, float]:
        """x, y, and the y of the axis's title, as fractions of the SVG's width and height."""
        return self.x(log_factor) / WIDE, self.y(axis) / self.height, (self.tops[axis] + 11) / self.height


def layout_of(nomogram: Nomogram) -> Layout:
    low = min([-0.25, *(axis.low for axis in nomogram.axes)])
    high = max([0.25, *(axis.high for axis in nomogram.axes)])
    tops = accumulate((_RULE_HEIGHT if axis.rule else _HEIGHT for axis in nomogram.axes), initial=_TOP)
    return Layout(max(low, -_FARTHEST), min(high, _FARTHEST), list(tops))


def nomogram_chart(nomogram: Nomogram) -> Chart:
    layout, classes = layout_of(nomogram), [str(nomogram.favoured), str(nomogram.rival)]
    titles = cut_all([axis.rule or axis.title for axis in nomogram.axes], WIDE * 0.8)
    with drawing(WIDE, layout.height) as sheet:
        favoured, rival = cut_all(classes, 190)
        sheet.text(2, 10, f"← “{rival}” more likely", color=MUTED)
        sheet.text(WIDE - 2, 10, f"“{favoured}” more likely →", "right", color=MUTED)
        for x, text in _scale(layout, Units(nomogram)):
            for y in (_TOP - 11, layout.height - 10):
                sheet.text(x, y, text, "center", size=SMALL, color=MUTED)
        for top in layout.tops:
            sheet.line([0, WIDE], [top] * 2, FAINT)
        for at, (axis, title) in enumerate(zip(nomogram.axes, titles, strict=True)):
            sheet.text(2, layout.tops[at] + 11, title, weight="normal" if axis.rule else "bold")
            _draw_axis(sheet, layout, axis, layout.y(at))
        favoured, rival = (shortened(name, 200) for name in classes)
        return sheet.chart(
            "nomogram", f"The odds of “{favoured}” against “{rival}”", _caption(nomogram, layout)
        )


def _scale(layout: Layout, units: Units) -> list[tuple[float, str]]:
    marks = [(layout.x(0), units.step(0))]
    for log in (sign * mark for mark in units.marks() for sign in (1, -1)):
        if layout.low <= log <= layout.high and all(abs(layout.x(log) - x) > 44 for x, _ in marks):
            marks.append((layout.x(log), units.step(log)))
    return marks


def _draw_axis(sheet: Sheet, layout: Layout, axis: Axis, y: float) -> None:
    sheet.line([layout.x(0)] * 2, [y - 7, y + 7], MUTED, linestyle=":")
    for low, high, colour in ((axis.low, min(axis.high, 0), ORANGE), (max(axis.low, 0), axis.high, BLUE)):
        if low < high:
            sheet.line([layout.x(low), layout.x(high)], [y, y], colour, 3, solid_capstyle="butt")
    for tick in axis.ticks:
        sheet.line([layout.x(tick.log_factor)] * 2, [y - 2.5, y + 2.5], INK, solid_capstyle="butt")
    for tick, start, label, side in _labels(axis.ticks, layout):
        sheet.line([layout.x(tick.log_factor)] * 2, [y, y + 6 * side], INK, solid_capstyle="butt")
        sheet.text(start + width_of(label, SMALL) / 2, y + 13 * side, label, "center", size=SMALL)


def _labels(ticks: Sequence[Tick], layout: Layout) -> Iterator[tuple[Tick, float, str, int]]:
    """The ticks whose labels fit above (−1) or below (1) the line: the two ends, then the most telling."""
    names = dict(zip(ticks, cut_all([tick.label for tick in ticks], _LONGEST_LABEL, SMALL), strict=True))
    ordered = sorted(ticks, key=lambda tick: tick.log_factor)
    taken: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
    for tick in dict.fromkeys([*ordered[-1:], *ordered[:1], *ticks]):
        label = ("{}", "{} →", "← {}")[layout.beyond(tick.log_factor)].format(names[tick])
        width = width_of(label, SMALL)
        start = min(max(layout.x(tick.log_factor) - width / 2, 1), WIDE - 1 - width)
        for side, spans in taken.items():
            if all(start > end + 6 or start + width < begin - 6 for begin, end in spans):
                spans.append((start, start + width))
                yield tick, start, label, side
                break


def _caption(nomogram: Nomogram, layout: Layout) -> str:
    axes = nomogram.axes
    if not axes:
        return "No column moves the odds, so every row gets the same answer."
    effect = "adds its points" if nomogram.points else "multiplies or divides the odds"
    sentences = [
        f"Every row starts at {Units(nomogram).total(nomogram.start)}, and each of its values {effect}."
    ]
    if any(axis.rule for axis in axes):
        sentences.append("A rule counts only where all of it holds.")
    if any(axis.words for axis in axes):
        sentences.append("In a text each word counts, and is shown as in a text of the usual length.")
    if any(layout.beyond(axis.low) or layout.beyond(axis.high) for axis in axes):
        sentences.append("An arrow marks a value that lies off the scale.")
    if any(len(list(_labels(axis.ticks, layout))) < len(axis.ticks) for axis in axes):
        sentences.append("A tick has no label where there is no room.")
    if crowded := [axis.title for axis in axes if axis.hidden]:
        sentences.append(f"Only some values have ticks in {listed(crowded, 4)}.")
    if nomogram.hidden:
        sentences.append(
            f"Left out: {counted(nomogram.hidden, 'weaker table or rule', 'weaker tables or rules')}."
        )
    if nomogram.unused:
        sentences.append(f"The model makes no use of {listed(nomogram.unused)}.")
    return " ".join(sentences)
