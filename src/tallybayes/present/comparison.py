"""Methods or models side by side: what `evaluate --compare` and `test --against` add."""

from collections.abc import Iterator

from tallybayes.analysis.performance.comparing import Comparison
from tallybayes.present.blocks import Block, Grid, Heading, count, score


def comparison_blocks(comparison: Comparison, noun: str = "Method") -> Iterator[Block]:
    has_costs, is_timed = comparison.methods[0].cost is not None, comparison.methods[0].seconds is not None
    rows = [
        [
            one.method,
            *([] if one.cost is None else [count(one.cost)]),
            f"{one.accuracy:.2%}",
            score(one.auc),
            score(one.log_loss),
            *([] if one.seconds is None else [f"{one.seconds:.2f}"]),
        ]
        for one in comparison.methods
    ]
    yield Heading(f"{noun}s on the same rows, the best first")
    yield Grid(
        [noun, *["Cost"] * has_costs, "Accuracy", "AUC", "Log loss", *["Seconds"] * is_timed], rows, "<>"
    )
    yield comparison.verdict
    yield comparison.probability_verdict
