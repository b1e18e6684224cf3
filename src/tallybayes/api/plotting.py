"""Charts as users hold them. Each is drawn when it is first asked for."""

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tallybayes.analysis.model.crosstabs import crosstab_of
from tallybayes.analysis.model.distributions import distribution_of, own_tables
from tallybayes.analysis.model.nomogram import nomogram_of
from tallybayes.analysis.model.summary import summary_of
from tallybayes.analysis.model.tables import strongest_tables
from tallybayes.analysis.performance.metrics import Metrics
from tallybayes.analysis.predictions.decisions import Decision
from tallybayes.analysis.predictions.explaining import Reasons
from tallybayes.core.counting import Labelled
from tallybayes.core.errors import OptionError, listed, suggestion
from tallybayes.core.files import replacing
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Join
from tallybayes.core.plan import IGNORE, Label
from tallybayes.present.charts import curves
from tallybayes.present.charts.canvas import Chart
from tallybayes.present.charts.columns import distribution_chart, importance_chart
from tallybayes.present.charts.heat import confusion_chart, crosstab_chart
from tallybayes.present.charts.nomogram import Units, layout_of, nomogram_chart
from tallybayes.present.html import gallery_html
from tallybayes.present.report import Page, Section, page_html

MOST_COLUMNS = 16
MOST_JOINS = 4

Drawers = dict[str, Callable[[], Chart]]


class Charts(Mapping[str, str]):
    """Each chart's SVG by name. Together they draw themselves in a notebook."""

    def __init__(self, drawers: Drawers) -> None:
        self._drawers = drawers
        self._drawn: dict[str, Chart] = {}

    def chart(self, name: str) -> Chart:
        """The SVG with its title and the sentence on how to read it."""
        if name not in self._drawn:
            self._drawn[name] = self._drawers[name]()
        return self._drawn[name]

    def drawn(self) -> list[Chart]:
        return [self.chart(name) for name in self]

    def __getitem__(self, name: str) -> str:
        return self.chart(name).svg

    def __contains__(self, name: object) -> bool:
        return name in self._drawers

    def __iter__(self) -> Iterator[str]:
        return iter(self._drawers)

    def __len__(self) -> int:
        return len(self._drawers)

    def __repr__(self) -> str:
        return f"Charts: {listed(self)}. Write them to a file with .save('charts.html')."

    def _repr_html_(self) -> str:
        return gallery_html(self.drawn())

    def save(self, path: str | os.PathLike[str]) -> None:
        """All the charts as one .html page, or a single chart as .svg."""
        suffix = Path(path).suffix.lower()
        if suffix not in (".svg", ".html", ".htm"):
            raise OptionError(f"Charts are saved as .html or .svg, not as {os.fspath(path)!r}.")
        if suffix == ".svg" and len(self) != 1:
            raise OptionError(
                f"An SVG file holds one chart. Save as .html, or name one of {listed(self)} in plot()."
            )
        page = Page("Charts", [Section("", charts=self.drawn())])
        text = self.drawn()[0].svg if suffix == ".svg" else page_html(page)
        with replacing(path) as file:
            file.write(text.encode(errors="replace"))


class Dot(NamedTuple):
    """One factor of a row, on its axis. Places are fractions of the chart's width and height."""

    title: str
    log_factor: float
    beyond: int  # −1 or 1 if it lies past that end of the scale.
    x: float
    y: float
    title_y: float


class Marks(NamedTuple):
    """A row on a nomogram. The start and all the factors multiply to the result."""

    start: float  # As log odds.
    dots: list[Dot]
    others: list[tuple[str, float]]  # The factors that have no axis.
    result: float


class LiveNomogram:
    """A nomogram that is drawn once, on which any number of rows can then be marked."""

    def __init__(self, fitted: Fitted, favoured: Label, rival: Label) -> None:
        self._nomogram = nomogram_of(fitted, fitted.labels.index(favoured), fitted.labels.index(rival))
        self._layout, self.chart = layout_of(self._nomogram), nomogram_chart(self._nomogram)
        self.units = Units(self._nomogram)

    def marks(self, reasons: Reasons) -> Marks:
        """From the row's explanation, so that the two cannot differ."""
        nomogram, layout = self._nomogram, self._layout
        placed = nomogram.placed(reasons.contributions)
        start = reasons.base[nomogram.favoured] - reasons.base[nomogram.rival]
        dots = [
            Dot(part.title, log, layout.beyond(log), *layout.place(axis, log))
            for axis, part, log in placed
            if axis is not None
        ]
        others = [
            (part.value if part.is_rule else part.title, log) for axis, part, log in placed if axis is None
        ]
        return Marks(start, dots, others, start + sum(log for _, _, log in placed))


def favoured_class(fitted: Fitted, decision: Decision) -> int:
    """The class that charts speak of unless told otherwise: the positive one, or else the commonest."""
    return int(fitted.totals.argmax()) if decision.positive is None else decision.positive


def model_charts(
    fitted: Fitted, decision: Decision, chart: str | None = None, sample: Labelled | None = None
) -> Charts:
    """Any class, column or join can be named. With a sample of the rows, numbers get histograms."""
    summary, tables = summary_of(fitted), own_tables(fitted)

    def nomogram(favoured: int) -> Chart:
        return nomogram_chart(nomogram_of(fitted, favoured))

    def column(name: str) -> Chart:
        return distribution_chart(
            name, distribution_of(fitted, tables[name], sample), summary, decision.positive
        )

    def join(index: int) -> Chart:
        return crosstab_chart(crosstab_of(fitted, index, decision.positive), fitted.labels)

    ranked = sorted(summary.columns, key=lambda one: -one.importance)
    keys = {index: fitted.terms[index].key for index in strongest_tables(fitted)}
    main: Drawers = {
        "importance": partial(importance_chart, summary),
        "nomogram": partial(nomogram, favoured_class(fitted, decision)),
    }
    columns: Drawers = {
        f"column:{one.name}": partial(column, one.name) for one in ranked if one.kind != IGNORE
    }
    joins: Drawers = {
        f"join:{key.title}": partial(join, at) for at, key in keys.items() if isinstance(key, Join)
    }
    if chart is None:
        return Charts(main | _first(columns, MOST_COLUMNS) | _first(joins, MOST_JOINS))
    others: Drawers = {f"nomogram:{label}": partial(nomogram, at) for at, label in enumerate(fitted.labels)}
    return _named(main | columns | joins | others, chart)


def result_charts(result: Metrics, chart: str | None = None) -> Charts:
    drawers: Drawers = {
        "confusion": partial(confusion_chart, result),
        "roc": partial(curves.roc_chart, result),
        "precision-recall": partial(curves.precision_recall_chart, result),
        "gains": partial(curves.gains_chart, result),
        "calibration": partial(curves.calibration_chart, result),
    }
    return Charts(drawers) if chart is None else _named(drawers, chart)


def _first(drawers: Drawers, most: int) -> Drawers:
    return dict(list(drawers.items())[:most])


def _named(drawers: Drawers, chart: str) -> Charts:
    for name in (str(chart), f"column:{chart}"):
        if name in drawers:
            return Charts({name: drawers[name]})
    raise OptionError(f"This has no chart {chart!r}. {suggestion(str(chart), drawers)}")
