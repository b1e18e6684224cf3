"""The figures that judge a model, from the sums over its predictions."""

import heapq
import math
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from tallybayes.analysis.performance.outcomes import Outcomes, calibration_sums
from tallybayes.analysis.performance.rankings import Ranking
from tallybayes.core.batch import Flags, Floats, Ints
from tallybayes.core.fitted import classes_of, typed_labels
from tallybayes.core.plan import Label, Plan

FEWEST_TO_TEST = 5  # Rows of a class.
_OF_POSITIVE = (
    "ks",
    "gini",
    "mean_predicted",
    "actual_rate",
    "flagged_share",
    "miss_rate",
    "false_alarm_rate",
)


@dataclass(frozen=True)
class ClassMetrics:
    label: Label
    rows: float
    precision: float | None  # None for a class that was never predicted.
    recall: float | None  # None for one that has no rows.
    f1: float
    auc: float | None


@dataclass(frozen=True)
class Metrics:
    """With row weights, every count is a sum of weights."""

    target: str
    rows: float
    correct: float
    incorrect: float
    accuracy: float
    error_rate: float
    log_loss: float
    auc: float | None  # With more than two classes, the mean of each against the rest.
    classes: list[Label]  # The model's, and any others that the rows had.
    confusion: list[list[float]]  # [actual][predicted]
    positive: Label | None
    by_class: list[ClassMetrics]
    commonest: Label
    baseline_accuracy: float  # Of always guessing the commonest class.
    kappa: float
    mcc: float
    balanced_accuracy: float
    average_precision: float | None
    brier: float
    calibration_error: float  # Of the positive class or, with more classes, of each row's likeliest.
    too_small: list[Label]  # The classes that are left out of the means over classes.
    # With two classes, of the positive one.
    ks: float | None
    gini: float | None
    mean_predicted: float | None
    actual_rate: float | None
    flagged_share: float | None
    miss_rate: float | None
    false_alarm_rate: float | None
    cost: float | None  # In all, where costs were given.
    threshold: float | None
    notes: list[str]
    outcomes: Outcomes = field(repr=False, compare=False)
    rankings: list[Ranking] = field(repr=False, compare=False)  # For each of the model's classes.
    judged: list[Ranking] = field(repr=False, compare=False)  # Those that `auc` is the mean of.
    calibration: Floats = field(repr=False, compare=False)  # See `calibration_sums`.

    @property
    def has_thresholds(self) -> bool:
        """Whether the model has two classes and the rows had both, so that a threshold can be judged."""
        return self.positive is not None and self.auc is not None


def metrics_of(outcomes: Outcomes, plan: Plan, notes: list[str]) -> Metrics:
    known, decision = outcomes.classes.names, outcomes.decision
    names, confusion = _confusion(outcomes, plan)
    labels = typed_labels(names, plan.label_type)
    actual, predicted, hits = confusion.sum(axis=1), confusion.sum(axis=0), confusion.diagonal()
    rows, correct = actual.sum(), hits.sum()
    rankings = outcomes.rankings.by_class()
    auc_of = {name: ranking.auc for name, ranking in zip(known, rankings, strict=True)}
    small = _too_small(actual, np.array([outcomes.row_counts[name] for name in names]))
    if len(known) == 2:
        judged = [ranking := rankings[1 if decision.positive is None else decision.positive]]
        calibration = calibration_sums(ranking.probabilities, ranking.sizes, ranking.hits)
    else:
        left_out = set(compress(names, small))
        judged = [ranking for name, ranking in zip(known, rankings, strict=True) if name not in left_out]
        calibration = outcomes.calibration
    hit = None if decision.positive is None else names.index(known[decision.positive])
    tested = (actual > 0) & ~small
    chance = actual @ predicted
    spread = np.sqrt(max((rows**2 - actual @ actual) * (rows**2 - predicted @ predicted), 0))
    return Metrics(
        target=plan.target,
        rows=plain(rows),
        correct=plain(correct),
        incorrect=plain(rows - correct),
        accuracy=float(correct / rows),
        error_rate=float((rows - correct) / rows),
        log_loss=float(outcomes.losses[0] / rows),
        auc=_mean([ranking.auc for ranking in judged]),
        classes=labels,
        confusion=[[plain(cell) if cell else 0 for cell in line] for line in confusion.tolist()],
        positive=None if hit is None else labels[hit],
        by_class=[
            ClassMetrics(
                label,
                plain(n),
                ratio(right, said),
                ratio(right, n),
                ratio(2 * right, n + said) or 0.0,
                auc_of.get(name),
            )
            for name, label, n, said, right in zip(names, labels, actual, predicted, hits, strict=True)
        ],
        commonest=labels[int(actual.argmax())],
        baseline_accuracy=float(actual.max() / rows),
        kappa=ratio(rows * correct - chance, rows**2 - chance) or 0.0,
        mcc=ratio(rows * correct - chance, spread) or 0.0,
        balanced_accuracy=float(np.mean(hits[tested] / actual[tested])),
        average_precision=_mean([ranking.average_precision for ranking in judged]),
        # With two classes the custom is to count one of the two equal halves.
        brier=float(outcomes.brier / rows / (2 if len(known) == 2 else 1)),
        calibration_error=float(np.abs(calibration[1] - calibration[2]).sum() / rows),
        too_small=list(compress(labels, small)),
        **(dict.fromkeys(_OF_POSITIVE) if hit is None else _of_positive(judged[0], confusion, hit)),
        cost=_cost(outcomes),
        threshold=decision.threshold,
        notes=notes,
        outcomes=outcomes,
        rankings=rankings,
        judged=judged,
        calibration=calibration,
    )


def _of_positive(ranking: Ranking, confusion: Floats, hit: int) -> dict[str, float | None]:
    rows, positives, flagged = confusion.sum(), confusion[hit].sum(), confusion[:, hit].sum()
    figures = (
        ranking.ks,
        None if ranking.auc is None else 2 * ranking.auc - 1,
        float(ranking.sizes @ ranking.probabilities / rows),
        ratio(positives, rows),
        ratio(flagged, rows),
        ratio(positives - confusion[hit, hit], positives),
        ratio(flagged - confusion[hit, hit], np.delete(confusion, hit, axis=0).sum()),
    )
    return dict(zip(_OF_POSITIVE, figures, strict=True))


def _too_small(weights: Floats, rows: Ints) -> Flags:
    """A handful of rows, often a mistyped label, would count in a mean as much as a class of thousands."""
    small: Flags = (
        (weights > 0) & (np.maximum(weights, rows) < FEWEST_TO_TEST) & (weights < weights.max() / 10)
    )
    return small if np.count_nonzero(weights[~small]) > 1 else np.zeros(len(small), bool)


def neglected_class(metrics: Metrics) -> ClassMetrics | None:
    """The rarest class that is mostly missed because it is rare, unless the user has set the decision."""
    if metrics.cost is not None or metrics.threshold is not None:
        return None
    predicted = np.sum(metrics.confusion, axis=0)
    commonest = max(one.rows for one in metrics.by_class)
    neglected = [
        one
        for one, said in zip(metrics.by_class, predicted, strict=True)
        if FEWEST_TO_TEST <= one.rows <= commonest / 2
        and said < 0.8 * one.rows
        and (one.recall or 0) < 0.5
        # A class that the model never saw has no AUC, and no cost would help it.
        and one.auc is not None
    ]
    return min(neglected, key=lambda one: one.rows, default=None)


def cheapest_single_answer(metrics: Metrics) -> tuple[Label, float]:
    """Where costs were given: the class that costs least as the answer for every row, and that cost."""
    costs, classes = metrics.outcomes.decision.costs, metrics.outcomes.classes
    assert costs is not None
    places = classes.indexes_of([str(label) for label in metrics.classes])
    totals = np.array([one.rows for one in metrics.by_class]) @ np.where(
        places[:, None] < 0, 1, costs[places]
    )
    return metrics.classes[places.tolist().index(totals.argmin())], float(totals.min())


def commonest_mistakes(metrics: Metrics, most: int) -> list[tuple[float, int, int]]:
    """Each one's rows, and the indexes of its actual and its predicted class."""
    mistakes = (
        (rows, actual, predicted)
        for actual, line in enumerate(metrics.confusion)
        for predicted, rows in enumerate(line)
        if rows and predicted != actual
    )
    return heapq.nlargest(most, mistakes, key=lambda mistake: mistake[0])


def plain(count: float) -> float:
    """An int where the count is whole, but for the rounding of sums."""
    return round(count) if math.isclose(count, round(count), rel_tol=1e-12) else float(count)


def _confusion(outcomes: Outcomes, plan: Plan) -> tuple[tuple[str, ...], Floats]:
    known = outcomes.classes.names
    unlisted = classes_of({name: 1 for name, _ in outcomes.confusion if name not in known}, plan)
    names = known + unlisted.names
    names = tuple(name for _, name in sorted(zip(typed_labels(names, plan.label_type), names, strict=True)))
    index_of = {name: index for index, name in enumerate(names)}
    index_of |= {spelling: index_of[name] for spelling, name in unlisted.aliases}
    confusion = np.zeros((len(names), len(names)))
    for (actual, predicted), weight in outcomes.confusion.items():
        confusion[index_of[actual], index_of[known[predicted]]] += weight
    return names, confusion


def _cost(outcomes: Outcomes) -> float | None:
    costs, classes = outcomes.decision.costs, outcomes.classes
    if costs is None:
        return None
    return plain(
        sum(
            weight * (costs[classes.names.index(actual), predicted] if actual in classes.names else 1)
            for (actual, predicted), weight in outcomes.confusion.items()
        )
    )


def ratio(above: float, below: float) -> float | None:
    return float(above / below) if below else None


def _mean(values: list[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return float(np.mean(present)) if present else None
