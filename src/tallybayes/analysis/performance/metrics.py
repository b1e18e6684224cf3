"""The figures that judge a model, from the sums over its predictions."""

import heapq
from dataclasses import dataclass, field

import numpy as np

from tallybayes.analysis.performance.outcomes import Outcomes
from tallybayes.analysis.performance.rankings import Ranking
from tallybayes.core.batch import Floats
from tallybayes.core.fitted import classes_of, typed_labels
from tallybayes.core.plan import Label, Plan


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
    calibration_error: float
    cost: float | None  # In all, where costs were given.
    threshold: float | None
    notes: list[str]
    outcomes: Outcomes = field(repr=False, compare=False)
    rankings: list[Ranking] = field(repr=False, compare=False)  # For each of the model's classes.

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
    judged = rankings if decision.positive is None else [rankings[decision.positive]]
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
        confusion=[[plain(cell) for cell in line] for line in confusion.tolist()],
        positive=None if decision.positive is None else labels[names.index(known[decision.positive])],
        by_class=[
            ClassMetrics(
                label,
                plain(n),
                ratio(hit, said),
                ratio(hit, n),
                ratio(2 * hit, n + said) or 0.0,
                auc_of.get(name),
            )
            for name, label, n, said, hit in zip(names, labels, actual, predicted, hits, strict=True)
        ],
        commonest=labels[int(actual.argmax())],
        baseline_accuracy=float(actual.max() / rows),
        kappa=ratio(rows * correct - chance, rows**2 - chance) or 0.0,
        mcc=ratio(rows * correct - chance, spread) or 0.0,
        balanced_accuracy=float(np.mean(hits[actual > 0] / actual[actual > 0])),
        average_precision=_mean([ranking.average_precision for ranking in judged]),
        # With two classes the custom is to count one of the two equal halves.
        brier=float(outcomes.brier / rows / (2 if len(known) == 2 else 1)),
        calibration_error=float(np.abs(outcomes.calibration[1] - outcomes.calibration[2]).sum() / rows),
        cost=_cost(outcomes),
        threshold=decision.threshold,
        notes=notes,
        outcomes=outcomes,
        rankings=rankings,
    )


def neglected_class(metrics: Metrics) -> ClassMetrics | None:
    """The rarest class that is mostly missed because it is rare, unless the user has set the decision."""
    if metrics.cost is not None or metrics.threshold is not None:
        return None
    predicted = np.sum(metrics.confusion, axis=0)
    commonest = max(one.rows for one in metrics.by_class)
    neglected = [
        one
        for one, said in zip(metrics.by_class, predicted, strict=True)
        if 5 <= one.rows <= commonest / 2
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
    """An int where the count is whole."""
    return int(count) if count == int(count) else float(count)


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
