"""The curves that judge a model's probabilities: ROC, precision-recall, gains and calibration."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from tallybayes.analysis.performance import thresholds
from tallybayes.analysis.performance.metrics import Metrics
from tallybayes.analysis.performance.thresholds import Curve, Cut
from tallybayes.core.ranking import largest
from tallybayes.present.blocks import percent, score, shortened
from tallybayes.present.charts.canvas import BLUE, MUTED, NARROW, ORANGE, Chart, Sheet, drawing, legend_height
from tallybayes.present.charts.heat import MOST_CLASSES, classes_left_out
from tallybayes.present.charts.lettering import cut

_HEIGHT = 290
_MARKS = (0, 0.25, 0.5, 0.75, 1)
_DIAGONAL = Curve([0, 1], [0, 1])


@dataclass(frozen=True)
class _Line:
    curve: Curve
    colour: Any
    name: str = ""  # For the legend.
    style: str = "-"
    width: float = 2.2


def roc_chart(metrics: Metrics) -> Chart:
    lines = [_guide(_DIAGONAL, "Guessing"), *_lines(metrics, thresholds.roc_curve)]
    lines += _in_use(
        metrics, lambda one: (one.false_positives / (one.false_positives + one.true_negatives), one.recall)
    )
    with _square(
        lines, "False alarms, as a share of the other rows", f"Share of {_subject(metrics)} caught"
    ) as (sheet, _):
        caption = (
            "Catching more means more false alarms. The nearer the top left corner, the better. "
            f"The area below (AUC) is {score(metrics.auc)}: 0.5 is guessing and 1 is perfect."
        )
        return sheet.chart("roc", "Catches against false alarms (ROC)", caption + _remarks(metrics))


def precision_recall_chart(metrics: Metrics) -> Chart:
    lines = _lines(metrics, thresholds.precision_recall_curve)
    if metrics.positive is not None and lines:
        lines.insert(0, _guide(Curve([0, 1], lines[0].curve.y[-1:] * 2), "Guessing"))
    lines += _in_use(metrics, lambda one: (one.recall, one.precision))
    with _square(
        lines, f"Share of {_subject(metrics)} caught (recall)", "Flags that are right (precision)"
    ) as (sheet, _):
        caption = (
            "How many of the flagged rows are right, as more and more are flagged. Higher is better. "
            f"The area below (average precision) is {score(metrics.average_precision)}."
        )
        return sheet.chart(
            "precision-recall", "How often a flag is right (precision-recall)", caption + _remarks(metrics)
        )


def gains_chart(metrics: Metrics) -> Chart:
    lines = [_guide(_DIAGONAL, "Guessing"), *_lines(metrics, thresholds.gains_curve)]
    lines += _in_use(metrics, lambda one: (one.share, one.recall))
    caption = (
        "Work down the rows, the likeliest first: the curve shows how much of the class you have reached."
    )
    if metrics.has_thresholds:
        caption += f" The top fifth holds {percent(thresholds.at_top(metrics, 0.2).recall)} of it."
    with _square(
        lines, "Share of all rows taken, the likeliest first", f"Share of {_subject(metrics)} reached"
    ) as (sheet, _):
        return sheet.chart("gains", "What the top of the list holds (gains)", caption + _remarks(metrics))


def calibration_chart(metrics: Metrics) -> Chart:
    curve = thresholds.calibration_curve(metrics)
    said = "its likeliest class" if metrics.positive is None else _subject(metrics)
    lines = [_guide(_DIAGONAL, "Perfect"), _Line(curve, BLUE, "This model", width=1.2)]
    with _square(lines, f"Probability given to {said}", "How often that came true") as (sheet, axes):
        sizes = 14 + 150 * np.sqrt(np.array(curve.rows) / max(curve.rows))
        axes.scatter(curve.x, curve.y, sizes, BLUE, linewidths=0, zorder=3)
        caption = (
            "On the dashed line, what the model calls 70% likely happens 70% of the time. "
            "A larger dot holds more rows; small ones stray by chance."
        )
        return sheet.chart("calibration", "Can the probabilities be trusted? (calibration)", caption)


@contextmanager
def _square(lines: Sequence[_Line], across: str, up: str) -> Iterator[tuple[Sheet, Axes]]:
    """Axes on which both shares run from 0 to 100%."""
    named = [line for line in lines if line.name]
    names = [line.name for line in named]
    top = legend_height(names, NARROW) + 6
    with drawing(NARROW, top + _HEIGHT) as sheet:
        sheet.legend(names, [line.colour for line in named])
        axes = sheet.axes(60, top, 18, 42)
        for line in lines:
            axes.plot(line.curve.x, line.curve.y, line.style, color=line.colour, lw=line.width, ms=9, mew=0)
        marks = [f"{mark:.0%}" for mark in _MARKS]
        axes.set(xlim=(0, 1), ylim=(0, 1), xticks=_MARKS, yticks=_MARKS, xticklabels=marks, yticklabels=marks)
        axes.grid()
        sheet.text(60 + (NARROW - 78) / 2, sheet.height - 9, cut(across, NARROW - 50), "center")
        sheet.text(8, top + (_HEIGHT - 42) / 2, cut(up, _HEIGHT - 20), "center", rotation=90)
        yield sheet, axes


def _guide(curve: Curve, name: str) -> _Line:
    return _Line(curve, to_rgba(MUTED, 0.45), name, "--", 1.2)


def _lines(metrics: Metrics, curve_of: Callable[[Metrics, int | None], Curve]) -> list[_Line]:
    """The positive class or, with more than two, each against the rest and the hardest one marked."""
    if metrics.positive is not None:
        return [_Line(curve_of(metrics, None), BLUE, "This model")] if metrics.has_thresholds else []
    shown = _judged(metrics)
    if not shown:
        return []
    hardest = min(shown, key=lambda index: metrics.rankings[index].auc or 0)
    name = cut(metrics.outcomes.classes.names[hardest], 130)
    others = [index for index in shown if index != hardest]
    lines = [
        _Line(curve_of(metrics, index), to_rgba(BLUE, 0.55), "Each class" * (not at), width=1.3)
        for at, index in enumerate(others)
    ]
    return [*lines, _Line(curve_of(metrics, hardest), ORANGE, f"Hardest: {name}")]


def _judged(metrics: Metrics) -> list[int]:
    totals = np.array([ranking.hits.sum() for ranking in metrics.rankings])
    shown = largest(totals, MOST_CLASSES).tolist()
    return [index for index in shown if metrics.rankings[index].auc is not None]


def _in_use(metrics: Metrics, place: Callable[[Cut], tuple[float | None, float | None]]) -> list[_Line]:
    """A dot where the model stands with the threshold or the costs that it was tested with."""
    threshold = metrics.outcomes.decision.break_even
    if threshold is None or not metrics.has_thresholds:
        return []
    x, y = place(thresholds.at_threshold(metrics, threshold))
    name = f"Flagging from {threshold:.1%}".replace(".0%", "%")
    return [] if x is None or y is None else [_Line(Curve([x], [y]), ORANGE, name, "o")]


def _subject(metrics: Metrics) -> str:
    return "the class" if metrics.positive is None else f"“{shortened(str(metrics.positive), 20)}”"


def _remarks(metrics: Metrics) -> str:
    if metrics.auc is None:
        return " There is no curve, because that needs rows of two classes."
    if metrics.positive is not None:
        return ""
    more = classes_left_out(MOST_CLASSES, len(metrics.rankings))
    return f" Each line is one class against the rest.{more}"
