"""The columns of a model: how much each one matters, and how its values are spread in each class."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from tallybayes.analysis.model.distributions import Densities, Shares
from tallybayes.analysis.model.summary import Summary
from tallybayes.core.batch import Floats, Ints
from tallybayes.core.errors import counted
from tallybayes.core.keys import number
from tallybayes.core.ranking import largest
from tallybayes.present.blocks import percent
from tallybayes.present.charts.canvas import (
    BLUE,
    MUTED,
    NARROW,
    PALETTE,
    SMALL,
    Chart,
    Sheet,
    drawing,
    legend_height,
)
from tallybayes.present.charts.heat import MOST_CLASSES, classes_left_out, heat_map, whole_percent
from tallybayes.present.charts.lettering import cut_all, width_of

_MOST_COLUMNS = 20
_MOST_RIDGES = 10


def importance_chart(summary: Summary) -> Chart:
    used = sorted((one for one in summary.columns if one.importance), key=lambda one: -one.importance)
    shown, hidden = used[:_MOST_COLUMNS], len(used[_MOST_COLUMNS:])
    caption = (
        "Each column's share of how far all the columns move the odds. It shows what the model leans on, "
        "not what causes what." + f" Left out: {counted(hidden, 'weaker column')}." * bool(hidden)
    )
    shares = np.array([one.importance for one in shown]).reshape(-1, 1)
    with drawing(NARROW, 22 * len(shown) + 4) as sheet:
        _bars(sheet, 2, 14, [one.name for one in shown], shares, [BLUE])
        return sheet.chart(
            "importance", "Which columns matter", caption if used else "No column moves the odds."
        )


def distribution_chart(
    name: str, spread: Shares | Densities, summary: Summary, positive: int | None
) -> Chart:
    totals = np.array(summary.class_rows, float)
    shown = largest(totals, MOST_CLASSES if isinstance(spread, Shares) else _MOST_RIDGES)
    names = [str(summary.classes[at]) for at in shown]
    # As in the nomogram, blue is for the positive class.
    colours = [PALETTE[(at - (positive or 0)) % min(len(shown), len(PALETTE))] for at in range(len(shown))]
    more = classes_left_out(len(shown), len(totals))
    if isinstance(spread, Densities):
        with drawing(NARROW, len(shown) * _ridge_height(len(shown)) + 26) as sheet:
            _ridges(sheet, spread, shown, names, colours)
            return sheet.chart(f"column:{name}", spread.title, _density_caption(spread) + more)
    shares, caption = spread.shares[:, shown], _shares_caption(spread) + more
    if len(shown) > len(PALETTE):
        texts = [[whole_percent(share) if share else "" for share in line] for line in shares.T]
        shades = np.where(shares > 0, shares / shares.max(initial=1e-300), np.nan).T
        with heat_map((summary.target, spread.title), (names, spread.labels), shades, texts) as sheet:
            return sheet.chart(f"column:{name}", spread.title, caption)
    top = legend_height(names, NARROW)
    with drawing(NARROW, top + len(shares) * (12 * len(shown) + 8) + 2) as sheet:
        sheet.legend(names, colours)
        _bars(sheet, top, 12, spread.labels, shares, colours)
        return sheet.chart(f"column:{name}", spread.title, caption)


def _bars(
    sheet: Sheet, top: float, thickness: float, labels: Sequence[str], shares: Floats, colours: Sequence[str]
) -> None:
    """A group of bars for each label, from `shares[label, colour]`."""
    labels = cut_all(labels, sheet.width * 0.42)
    left = max(map(width_of, labels), default=0) + 10
    scale = (sheet.width - left - 46) / shares.max(initial=1e-300)
    height = thickness * len(colours)
    for at, (label, group) in enumerate(zip(labels, shares, strict=True)):
        start = top + at * (height + 8) + 2
        sheet.text(left - 8, start + height / 2, label, "right")
        for place, (share, colour) in enumerate(zip(group, colours, strict=True)):
            y = start + place * thickness
            sheet.box(left, y + 0.5, max(share * scale, 0.5), thickness - 1, colour)
            sheet.text(
                left + share * scale + 4, y + thickness / 2, whole_percent(share), size=SMALL, color=MUTED
            )


def _ridge_height(classes: int) -> int:
    return 100 if classes <= 2 else 70 if classes <= 4 else 44


def _ridges(
    sheet: Sheet, spread: Densities, shown: Ints, names: Sequence[str], colours: Sequence[str]
) -> None:
    """A strip for each class, one under another, each as high as its own peak."""
    height = _ridge_height(len(shown))
    span = spread.x if spread.edges is None else spread.edges
    axes, names = sheet.axes(4, 0, 4, 26), cut_all(names, NARROW - 10)
    for at, (one, name, colour) in enumerate(zip(shown, names, colours, strict=True)):
        floor, curve = (at + 1) * height, spread.curves[:, one]
        bars = curve if spread.bars is None else spread.bars[:, one]
        scale = (height - 23) / max(bars.max(initial=0), curve.max(initial=0), 1e-300)
        sheet.text(4, floor - height + 12, name)
        if spread.edges is None:
            axes.fill_between(spread.x, floor, floor - curve * scale, color=colour, alpha=0.2, lw=0)
        else:
            axes.stairs(
                floor - bars * scale, spread.edges, baseline=floor, fill=True, color=colour, alpha=0.35, lw=0
            )
        axes.plot(spread.x, floor - curve * scale, color=colour, lw=1.8)
        axes.axhline(floor, color=MUTED, alpha=0.3, lw=0.8)
    axes.set(ylim=(len(shown) * height, 0), yticks=[])
    axes.spines[:].set_visible(False)
    if span[-1] > span[0]:
        _number_axis(axes, span[0], span[-1])


def _number_axis(axes: Axes, low: float, high: float) -> None:
    """Round numbers written in full, as many as fit and none over the edge."""
    for most in (8, 5, 3, 2, 1):
        values = MaxNLocator(most, steps=[1, 2, 5, 10], min_n_ticks=1).tick_values(low, high)
        marks = {x: _written(x, max(-low, high)) for x in map(float, values) if low <= x <= high}
        room = max((width_of(text, SMALL) for text in marks.values()), default=0)
        if (values[1] - values[0]) / (high - low) * (NARROW - room) >= room + 12:
            break
    margin = max(room / 2 - 4, 0) / (NARROW - room) * (high - low)
    axes.set_xlim(low - margin, high + margin)
    axes.set_xticks(list(marks), list(marks.values()))
    axes.grid(axis="x")


def _written(value: float, largest: float) -> str:
    return f"{value + 0.0:,.0f}" if 1e4 <= largest < 1e15 and value % 1 == 0 else number(value + 0.0)


def _density_caption(spread: Densities) -> str:
    curve = f"The line is the fitted {spread.kind} curve"
    if spread.edges is None:
        return f"{curve} for each class. The less the classes overlap, the more the column tells."
    beyond = f" Beyond the edges: {percent(spread.outside)} of the values." * (spread.outside > 0)
    curve = curve if spread.has_formula else "The line is what the model's ranges expect"
    return f"Bars show where each class's values lie. {curve}.{beyond}"


def _shares_caption(spread: Shares) -> str:
    if spread.words:
        return "The most telling words, and how common each is in each class."
    hidden = f" Left out: {counted(spread.hidden, 'rarer value')}." * bool(spread.hidden)
    return f"The share of each class's rows that have each value.{hidden}"
