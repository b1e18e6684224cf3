"""A model's lines as a page: what `show` prints, and the report and the app repeat."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from textwrap import wrap

from tallybayes.analysis.model.summary import Summary
from tallybayes.analysis.model.tables import JOINED, RULE, Line, TableView, strongest_tables, view_of
from tallybayes.core.errors import counted, listed
from tallybayes.core.fitted import Fitted
from tallybayes.core.scoring import softmax
from tallybayes.present.blocks import (
    Bar,
    Block,
    Grid,
    Heading,
    count,
    figure,
    fraction,
    odds,
    odds_factor,
    percent,
    wrapped,
)

MOST_SIDE_BY_SIDE = 8  # Classes.
_PAGE_LINES = 400  # A longer model is shown in part:
_MOST_TABLES, _MOST_LINES = 40, 14
_LABEL_WIDTH = 46
_REVERSED = (
    "* This factor goes against the line's raw rate, because other lines already explain more than that."
)


def page_blocks(
    fitted: Fitted, summary: Summary, positive: int | None, in_full: bool = False, apart: bool = False
) -> Iterator[Block]:
    """`apart` puts each table under a heading of its own, so that a browser can set them side by side.

    The page then has no title.
    """
    indexes, is_short = strongest_tables(fitted), not fitted.is_classic and summary.lines <= _PAGE_LINES

    def most_lines(index: int) -> int | None:
        return (
            None
            if in_full
            else _PAGE_LINES
            if is_short and fitted.terms[index].key.is_discrete
            else _MOST_LINES
        )

    views = [
        view_of(fitted, at, most_lines(at)) for at in indexes[: None if in_full or is_short else _MOST_TABLES]
    ]
    page = _Page(fitted, fitted.points.positive if fitted.points else positive, in_full, apart)
    rules = [view for view in views if view.kind == RULE]
    tables = [view for view in views if view.kind != RULE]
    # Plain tables share one grid, unless the model is too long for a page anyway.
    shared = is_short and not apart and not any(view.kind == JOINED for view in tables)
    plain = [view for view in tables if shared and not (view.parameters or view.keywords)]
    yield from page.opening()
    if plain:
        yield page.grid(plain, ["Column", "Value"])
    for view in (view for view in tables if view not in plain):
        remark = view.kind if view.information_value is None else _information(view)
        yield Heading(f"{view.title} ({remark})")
        yield from page.table(view)
    if rules:
        yield from [Heading("Rules")] * apart
        yield page.grid(rules, ["Rule"])
    with_blanks = {one.name for one in summary.columns if one.blanks}
    if any(with_blanks.intersection(view.columns) for view in rules):
        yield "A blank meets a rule's condition only where the condition names it."
    if any(line.reversed for view in views for line in view.lines):
        yield _REVERSED
    if hidden := len(indexes) - len(views):
        yield f"Not shown: {counted(hidden, 'weaker table')}. `to_dict()` shows everything."
    if summary.left_out:
        most = fitted.plan.settings.max_lines
        why = f"too little for a model of {counted(most, 'line')}" if most else "nothing"
        yield f"Left out, because they add {why}: {listed(summary.left_out, 10**9 if in_full else 40)}."


def page_title(fitted: Fitted) -> str:
    return "The scorecard" if fitted.points else "The model"


def _information(view: TableView) -> str:
    return f"IV {view.information_value:.2f}"


class _Page:
    def __init__(self, fitted: Fitted, positive: int | None, in_full: bool, apart: bool) -> None:
        self._fitted, self._positive, self._in_full = fitted, positive, in_full
        self._apart = apart
        self._classes = list(map(str, fitted.labels))
        # A class such as 1 or True means nothing without the target's name.
        self._names = [
            one if isinstance(one, str) else f"{fitted.plan.target} = {one}" for one in fitted.labels
        ]
        self._is_wide = len(self._classes) > MOST_SIDE_BY_SIDE

    def opening(self) -> Iterator[Block]:
        """How to get from the lines to a probability."""
        base, points, positive = self._fitted.base, self._fitted.points, self._positive
        if self._fitted.is_classic:
            yield "Each table gives a count and, in brackets, P(value | class)."
            return
        if not self._apart:
            yield Heading(page_title(self._fitted))
        if not self._fitted.terms:
            yield "The model uses no column, so every row gets the same probabilities."
        if positive is None:
            yield "Multiply each class's start by its factor in each line that fits. Divide by their sum."
            starts = (
                f"{name} {figure(one, 3)}" for name, one in zip(self._classes, softmax(base), strict=True)
            )
            yield f"Start: {', '.join(starts)}."
            if self._is_wide and not self._in_full:
                yield "Each line shows three of its factors. `to_dict()` shows them all."
        elif points:
            yield f"Start from {points.of_total(base):,} points, and add those of one line for each column."
            scale = (
                f"{figure(points.odds)} × 2^((points − {figure(points.score)}) / {figure(points.doubling)})"
            )
            yield f"P({self._names[positive]}) = 1 / (1 + {scale})."
            yield "WoE is a line's weight of evidence, and IV a column's information value."
        else:
            name, start = self._names[positive], odds(base[positive] - base[1 - positive])
            yield f"The odds of {name} start at {start}. Apply each line that fits the row."
            yield f"Then P({name}) = odds / (1 + odds)."

    def table(self, view: TableView) -> Iterator[Block]:
        if view.parameters:
            values = zip(self._classes, *view.parameters.values(), strict=True)
            yield Grid(
                ["Class", *view.parameters], [[name, *map(figure, rest)] for name, *rest in values], "<>"
            )
        if any(view.keywords):
            pairs = zip(self._classes, view.keywords, strict=True)
            yield Grid(["Class", "Keywords"], [[name, ", ".join(words)] for name, words in pairs], "<")
        if view.lines:
            yield self.grid([view], view.parts if len(view.parts) > 1 or not self._apart else [""])
        if view.hidden:
            yield f"  and {counted(view.hidden, 'more line')}"

    def grid(self, views: Sequence[TableView], names: Sequence[str]) -> Grid:
        """With one more name than a line has labels, each table's title stands beside its first line."""
        heads, align = self._heads()
        rows: list[Sequence[str | Bar]] = []
        width = _LABEL_WIDTH + 20 * (views[0].kind == RULE)
        for view in views:
            lines: list[Sequence[str | Bar]] = [[*line.labels, *self._figures(line)] for line in view.lines]
            if len(names) > len(view.parts):
                lines = [row for line in lines for row in wrapped(line, width)]
                blank = [""] * len(lines[0])
                lines = [
                    [title or "", *(row or blank)] for title, row in zip_longest(self._title(view), lines)
                ]
            rows += lines
        return Grid([*names, *heads], rows, "<" * len(names) + align, width)

    def _title(self, view: TableView) -> list[str]:
        value = [] if view.information_value is None else [f"({_information(view)})"]
        return wrap(view.title, _LABEL_WIDTH * 2 // 3, break_long_words=False) + value

    def _heads(self) -> tuple[list[str], str]:
        if self._fitted.is_classic:
            return (["Rows", "Commonest classes"], "><") if self._is_wide else (self._classes, ">")
        if self._positive is not None:
            name = self._names[self._positive]
            rate = f"% {name}" if len(name) <= 12 and name in self._classes else "Rate"
            return (
                (["Rows", rate, "WoE", "Points", ""], ">>>><")
                if self._fitted.points
                else (["Rows", rate, "Odds", ""], ">>><")
            )
        if self._is_wide:
            return [
                "Rows",
                "Factors (and raw rates)" + " of the commonest classes" * (not self._in_full),
                "",
            ], "><"
        return ["Rows", *self._classes, ""], "><"

    def _figures(self, line: Line) -> list[str]:
        rows, mark = sum(line.counts), "*" * line.reversed
        if self._fitted.is_classic:
            return self._counts(line)
        rates = [percent(one / rows if rows else None) for one in line.counts]
        if line.points is not None and self._positive is not None:
            evidence = "" if line.weight_of_evidence is None else f"{line.weight_of_evidence:.2f}"
            return [
                count(rows),
                rates[self._positive],
                evidence,
                f"{line.points:+}" if line.points else "0",
                mark,
            ]
        if self._positive is not None:
            factor = odds_factor(line.scores[self._positive] - line.scores[1 - self._positive])
            return [count(rows), rates[self._positive], factor, mark]
        shares = [f"{one / (rows or 1):.0%}" for one in line.counts]
        cells = [f"{odds_factor(score)} ({share})" for score, share in zip(line.scores, shares, strict=True)]
        if not self._is_wide:
            return [count(rows), *cells, mark]
        commonest = sorted(range(len(cells)), key=lambda at: (-line.counts[at], -line.scores[at]))[
            : None if self._in_full else 3
        ]
        return [count(rows), ", ".join(f"{self._classes[at]} {cells[at]}" for at in commonest), mark]

    def _counts(self, line: Line) -> list[str]:
        cells = [count(rows) for rows in line.counts]
        if line.fractions:
            cells = [f"{cell} ({fraction(pair)})" for cell, pair in zip(cells, line.fractions, strict=True)]
        if not self._is_wide:
            return cells
        commonest = sorted(
            (at for at, rows in enumerate(line.counts) if rows), key=lambda at: -line.counts[at]
        )
        return [
            count(sum(line.counts)),
            ", ".join(f"{self._classes[at]} {cells[at]}" for at in commonest[:3]),
        ]
