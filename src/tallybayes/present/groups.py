"""A test's figures side by side: what `test --by` adds."""

from collections.abc import Iterator, Mapping

from tallybayes.analysis.performance.metrics import Metrics
from tallybayes.present.blocks import (
    FEWEST_TO_JUDGE,
    Block,
    Grid,
    Heading,
    count,
    percent,
    score,
    shortened,
    told_apart,
)


def group_blocks(by: str, groups: Mapping[str, Metrics], rivals: Mapping[str, Metrics]) -> Iterator[Block]:
    """`rivals` has another model's figures for the same groups, or is empty."""
    names, positive = (
        told_apart(list(groups), lambda name: shortened(name, 30)),
        next(iter(groups.values())).positive,
    )
    cells = [_cells(one) for one in groups.values()]
    yield Heading(f"By {by}" + ("" if positive is None else f" (positive class: {positive})"))
    yield _grid(names, cells)
    if positive is not None:
        yield "Missed is a share of the positive rows, and false alarms a share of the others."
    if any(one.rows < FEWEST_TO_JUDGE for one in groups.values()):
        yield f"The figures of a group of under {FEWEST_TO_JUDGE} rows are mostly chance."
    if rivals:
        yield Heading(f"The other model by {by}")
        yield _grid(names, [_cells(one) for one in rivals.values()])


def _grid(names: list[str], cells: list[dict[str, str]]) -> Grid:
    return Grid(
        ["", *cells[0]], [[name, *row.values()] for name, row in zip(names, cells, strict=True)], "<>"
    )


def _cells(one: Metrics) -> dict[str, str]:
    cells = {"Rows": count(one.rows), "Accuracy": percent(one.accuracy), "AUC": score(one.auc)}
    if one.positive is None:
        cells |= {"Balanced accuracy": score(one.balanced_accuracy), "Log loss": score(one.log_loss)}
    else:
        cells |= {
            "Predicted": percent(one.mean_predicted),
            "Actual": percent(one.actual_rate),
            "Flagged": percent(one.flagged_share),
            "Missed": percent(one.miss_rate),
            "False alarms": percent(one.false_alarm_rate),
        }
    return cells if one.cost is None else cells | {"Cost": count(one.cost)}
