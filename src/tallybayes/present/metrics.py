"""A test's figures: what `test` prints."""

from collections.abc import Iterator

from tallybayes.analysis.metrics import Metrics
from tallybayes.present.blocks import Block, Grid, Heading, count, percent, score, shortened

_MOST_IN_MATRIX = 30
_MOST_NAMED = 6


def metrics_blocks(metrics: Metrics) -> Iterator[Block]:
    rows = [
        ["Correctly classified instances", count(metrics.correct), f"{metrics.accuracy:.2%}", "accuracy"],
        [
            "Incorrectly classified instances",
            count(metrics.incorrect),
            f"{metrics.error_rate:.2%}",
            "error rate",
        ],
        ["Total", count(metrics.rows), "", ""],
        [
            f"Always guessing {shortened(str(metrics.commonest), 30)}",
            "",
            f"{metrics.baseline_accuracy:.2%}",
            "accuracy",
        ],
    ]
    yield Grid(None, rows, "<>><")
    yield from confusion_blocks(metrics)
    by_class = [
        [
            shortened(str(one.label)),
            count(one.rows),
            percent(one.precision),
            percent(one.recall),
            score(one.f1),
            score(one.auc),
        ]
        for one in metrics.by_class
    ]
    yield Grid(["Class", "Rows", "Precision", "Recall", "F1", "AUC"], by_class, "<>")
    figures = [
        ["AUC", score(metrics.auc), "0.5 is chance and 1 is perfect"],
        ["Log loss", score(metrics.log_loss), "0 is perfect"],
    ]
    if metrics.cost is not None:
        figures.append(["Cost", count(metrics.cost), f"{metrics.cost / metrics.rows:.4g} for each row"])
    yield Grid(None, figures, "<><")


def confusion_blocks(metrics: Metrics) -> Iterator[Block]:
    names = [shortened(str(label), 30) for label in metrics.classes]
    cells = [[count(cell) for cell in line] for line in metrics.confusion]
    if len(names) > _MOST_IN_MATRIX:
        yield Heading("Commonest mistakes (--json has the whole confusion matrix)")
        mistakes = [
            (n, a, p) for a, line in enumerate(metrics.confusion) for p, n in enumerate(line) if n and a != p
        ]
        worst = sorted(mistakes, key=lambda mistake: -mistake[0])[:15]
        yield Grid(
            ["Actual", "Predicted", "Rows"], [[names[a], names[p], count(n)] for n, a, p in worst], "<<>"
        )
        return
    marked = metrics.positive is not None and len(names) == 2
    yield Heading("Confusion matrix" + (f" (positive class: {metrics.positive})" if marked else ""))
    if marked:
        for actual, line in enumerate(cells):
            for predicted, cell in enumerate(line):
                sign = "P" if metrics.classes[predicted] == metrics.positive else "N"
                line[predicted] = f"{cell} {'T' if actual == predicted else 'F'}{sign}"
    heads = names
    if len(names) > _MOST_NAMED and max(map(len, names)) > 4:
        heads = [f"({number})" for number in range(1, len(names) + 1)]
        names = [f"{head} {name}" for head, name in zip(heads, names, strict=True)]
    yield Grid(
        ["Actual \\ predicted", *heads],
        [[name, *line] for name, line in zip(names, cells, strict=True)],
        "<>",
    )
