"""Methods side by side: what `evaluate --compare` adds."""

from collections.abc import Iterator

from tallybayes.analysis.validation.comparing import Comparison
from tallybayes.present.blocks import Block, Grid, Heading, count, score


def comparison_blocks(comparison: Comparison) -> Iterator[Block]:
    has_costs = comparison.methods[0].cost is not None
    rows = [
        [
            one.method,
            *([] if one.cost is None else [count(one.cost)]),
            f"{one.accuracy:.2%}",
            score(one.auc),
            score(one.log_loss),
            f"{one.seconds:.2f}",
        ]
        for one in comparison.methods
    ]
    yield Heading("Methods on the same rows, the best first")
    yield Grid(["Method", *(["Cost"] * has_costs), "Accuracy", "AUC", "Log loss", "Seconds"], rows, "<>")
    yield comparison.verdict
    yield comparison.probability_verdict
