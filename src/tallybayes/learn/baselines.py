"""Recording what later rows will be compared with."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from tallybayes.core.baseline import SCORE, Baseline, Histogram, row_scores, slot_sizes, some_rows
from tallybayes.core.batch import Batch
from tallybayes.core.counting import Labelled
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import LARGEST
from tallybayes.core.tally import Tally
from tallybayes.families.binned import histogram_of
from tallybayes.learn.fingerprints import Summarised
from tallybayes.learn.passes import planning_sample
from tallybayes.learn.sampling import HeldOutPredictions, by_classes

_SAMPLE_ROWS = 4_000
_SAMPLE_SCORES = 500_000  # Rows times classes.


def baseline_of(fitted: Fitted, rows: Summarised, held_out: HeldOutPredictions | None) -> Baseline:
    sample = _sample(fitted, rows)
    binned = {table.key.columns[0] for table in fitted.tally.tables if table.key.is_discrete}
    histograms = tuple(
        histogram_of(name, sample, "length" if reading.type == "text" else "value")
        for name, reading in fitted.plan.inputs().items()
        if name not in binned and sample.totals.any()
    )
    fingerprints = (rows.fingerprint(fitted.tally),)
    return Baseline(fingerprints, _ranges(fitted, rows), histograms, _scores(fitted, sample, held_out))


def updated_baseline(before: Fitted, after: Fitted, rows: Summarised, added: Tally) -> Baseline:
    """The scores are dropped, since the new model would score the earlier rows otherwise."""
    sample = _sample(after, rows, added.totals.sum())
    histograms = tuple(
        replace(one, sizes=one.sizes + slot_sizes(one.key, sample.batch, sample.weights))
        for one in before.baseline.histograms
    )
    new = Baseline(
        (rows.fingerprint(added),) if added.rows else (), before.baseline.ranges | _ranges(after, rows)
    )
    return replace(merged_baseline([before.baseline, new]), histograms=histograms)


def merged_baseline(parts: Sequence[Baseline]) -> Baseline:
    """Histograms with different edges cannot be added, so they are dropped."""
    ranges = {
        name: (min(part.ranges[name][0] for part in parts), max(part.ranges[name][1] for part in parts))
        for name in parts[0].ranges
        if all(name in part.ranges for part in parts)
    }
    return Baseline(tuple(sorted(one for part in parts for one in part.fingerprints)), ranges)


def _sample(fitted: Fitted, rows: Summarised, total: float | None = None) -> Labelled:
    """Weighted to stand for all the rows."""
    sample = by_classes(planning_sample(rows, fitted.plan), fitted.classes)
    most = min(_SAMPLE_ROWS, _SAMPLE_SCORES // len(fitted.base))
    sample = sample.take(some_rows(sample.batch.size, most))
    scale = (fitted.totals.sum() if total is None else total) / (sample.totals.sum() or 1)
    weights = sample.each_weight * fitted.class_weights[sample.y] * scale
    return Labelled(sample.batch, sample.classes, sample.y, weights)


def _scores(fitted: Fitted, sample: Labelled, held_out: HeldOutPredictions | None) -> Histogram | None:
    if not sample.totals.any():
        return None
    # A model is far surer of its own texts than of new ones. For other columns the difference is slight.
    if held_out and any(reading.type == "text" for reading in fitted.needed.values()):
        scores, y, weights = held_out.scores, held_out.y, held_out.weights * fitted.class_weights[held_out.y]
    else:
        scores, y, weights = fitted.scorer.score(sample.batch).scores, sample.y, sample.each_weight
    return histogram_of(
        SCORE, Labelled(Batch(len(y), {SCORE: row_scores(scores)}), sample.classes, y, weights)
    )


def _ranges(fitted: Fitted, rows: Summarised) -> dict[str, tuple[float, float]]:
    assert rows.numbers is not None
    inputs = fitted.plan.inputs()
    return {
        name: _rounded_outward(float(low), float(high))
        for name, (low, high, _) in rows.numbers.columns.items()
        if name in inputs and -LARGEST <= low <= high <= LARGEST
    }


def _rounded_outward(low: float, high: float) -> tuple[float, float]:
    """To about a hundredth of the span, since the very ends are the values of single rows."""
    digits = 2 - math.floor(math.log10(max(high - low, 1e-100)))
    below, above = round(low, digits), round(high, digits)
    return (
        round(below - 10.0**-digits, digits) if below > low else below,
        round(above + 10.0**-digits, digits) if above < high else above,
    )
