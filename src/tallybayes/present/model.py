"""A model in words and tables: what `train` and `show` print."""

from collections.abc import Iterator, Sequence

from tallybayes.analysis.model.summary import Summary
from tallybayes.analysis.model.tables import Line, TableView
from tallybayes.core.errors import counted
from tallybayes.core.fitted import SavedDecision
from tallybayes.core.plan import IGNORE, Label
from tallybayes.present.blocks import (
    FEWEST_TO_JUDGE,
    Bar,
    Block,
    Grid,
    Heading,
    count,
    figure,
    fraction,
    odds_factor,
    score,
    shortened,
)

MOST_SIDE_BY_SIDE = 8  # Classes.
_MOST_LISTED = 40


def summary_blocks(summary: Summary, everything: bool = False) -> Iterator[Block]:
    most = None if everything else _MOST_LISTED
    if summary.source:
        yield f"Read {summary.source}."
    smoothing = "" if summary.smoothing is None else f", with smoothing {summary.smoothing:g}"
    yield f"A {summary.method} model of {summary.target}, from {counted(summary.rows, 'row')}{smoothing}."
    priors = [
        [str(label), count(rows), f"{prior:.4f}"]
        for label, rows, prior in zip(summary.classes, summary.class_rows, summary.priors, strict=True)
    ]
    yield from _listing(["Class", "Rows", "Prior"], priors, "<>", most, "class", "classes")
    columns = sorted(summary.columns, key=lambda column: (column.kind == IGNORE, -column.importance))
    top = columns[0].importance or 1
    rows: list[Sequence[str | Bar]] = [
        [
            shortened(column.name),
            column.kind,
            "" if column.kind == IGNORE else f"{column.importance:.0%}",
            Bar(column.importance / top),
            column.reason + (f", {count(column.blanks)} blank" if column.blanks else ""),
        ]
        for column in columns
    ]
    yield from _listing(["Column", "Kind", "Importance", "", "Why this kind"], rows, "<<><", most, "column")
    if summary.joins:
        more = f", and {len(summary.joins) - 3} more" if len(summary.joins) > 3 else ""
        yield f"Columns that say more together: {', '.join(summary.joins[:3])}{more}."
    if summary.decision:
        yield decision_sentence(summary.decision)
    if summary.rows < FEWEST_TO_JUDGE:
        yield "There are too few rows to tell how well it will do on new ones."
    elif outlook := summary.outlook:
        commonest = max(summary.class_rows) / sum(summary.class_rows)
        yield (
            f"On new rows, expect about {outlook.accuracy:.0%} correct (always guessing the commonest class: "
            f"{commonest:.0%}), AUC {outlook.auc or 0.5:.2f}, log loss {score(outlook.log_loss)}."
        )


def decision_sentence(decision: SavedDecision) -> str:
    prices = ", ".join(
        f"{predicted} for an actual {actual} costs {cost:,.12g}" for actual, predicted, cost in decision.costs
    )
    if decision.threshold is not None:
        rule = f"{decision.positive} from a probability of {decision.threshold:.12g} up"
    else:
        rule = "the class of least expected cost" if prices else "the likeliest class"
    return f"It predicts {rule}." + (f" Predicting {prices}." if prices else "")


def _listing(
    header: list[str], rows: Sequence[Sequence[str | Bar]], align: str, most: int | None, *noun: str
) -> Iterator[Block]:
    yield Grid(header, rows[:most], align)
    if most and len(rows) > most:
        yield f"Not listed: {counted(len(rows) - most, *noun)}. `to_dict()` lists everything."


def table_blocks(
    summary: Summary, views: Sequence[TableView], hidden: int, positive: int | None
) -> Iterator[Block]:
    if summary.method == "classic":
        yield "Each table gives a count and, in brackets, P(value | class)."
    elif positive is not None:
        favoured = summary.classes[positive]
        yield f"Each table gives the rows by class, and what the value does to the odds of {favoured}."
    else:
        yield "Each table gives the rows by class, and the class whose odds the value raises most."
    for view in views:
        yield Heading(f"{view.title} ({view.kind})")
        yield from view_blocks(
            view, summary.classes, positive if summary.method == "tuned" else None, summary.method == "tuned"
        )
    if hidden:
        yield f"Not shown: {counted(hidden, 'weaker table')}. `to_dict()` shows everything."


def view_blocks(
    view: TableView, classes: Sequence[Label], positive: int | None, effects: bool
) -> Iterator[Block]:
    if view.parameters:
        rows = [
            [str(label), *(figure(values[at]) for values in view.parameters.values())]
            for at, label in enumerate(classes)
        ]
        yield Grid(["Class", *view.parameters], rows, "<>")
    if any(view.keywords):
        rows = [[str(label), ", ".join(words)] for label, words in zip(classes, view.keywords, strict=True)]
        yield Grid(["Class", "Keywords"], rows, "<")
    if not view.lines:
        return
    wide = len(classes) > MOST_SIDE_BY_SIDE
    header = [
        *view.parts,
        *(["Rows", "Commonest classes"] if wide else map(str, classes)),
        *["Odds"] * effects,
    ]
    lines = [
        [
            *map(shortened, line.labels),
            *_counts(line, classes, wide),
            *[_effect(line, classes, positive)] * effects,
        ]
        for line in view.lines
    ]
    yield Grid(header, lines, "<" * len(view.parts) + ("><" if wide else ">" * len(classes) + "<"))
    if view.hidden:
        yield f"  and {counted(view.hidden, 'more line')}"


def _counts(line: Line, classes: Sequence[Label], wide: bool) -> list[str]:
    cells = [count(rows) for rows in line.counts]
    if line.fractions:
        cells = [f"{cell} ({fraction(pair)})" for cell, pair in zip(cells, line.fractions, strict=True)]
    if not wide:
        return cells
    commonest = sorted((at for at, rows in enumerate(line.counts) if rows), key=lambda at: -line.counts[at])[
        :3
    ]
    return [count(sum(line.counts)), ", ".join(f"{classes[at]} {cells[at]}" for at in commonest)]


def _effect(line: Line, classes: Sequence[Label], positive: int | None) -> str:
    if positive is not None:
        return odds_factor(line.scores[positive] - line.scores[1 - positive])
    first, second = sorted(range(len(classes)), key=lambda at: -line.scores[at])[:2]
    return f"{classes[first]} {odds_factor(line.scores[first] - line.scores[second])} over {classes[second]}"
