"""The rows that a short model is fitted on, and the probabilities that it should give them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tallybayes.core.batch import Floats, Ints
from tallybayes.core.fitted import Fitted
from tallybayes.core.scoring import softmax
from tallybayes.learn.short.hyperparameters import HYPER
from tallybayes.learn.short.logistic import LogLoss
from tallybayes.learn.short.teacher import Teacher


@dataclass(frozen=True)
class Examples:
    """Training rows."""

    slots: Ints  # [the teacher's table, row]
    y: Ints
    weights: Floats  # In observations.
    own: Floats  # The weight that stands or falls with each row's label: 1, unless copied, weighted or drawn.
    chances: Floats  # What the teacher gives each row's class when the row is left out.

    def take(self, rows: Ints, inclusion: Floats | float = 1) -> "Examples":
        weights, own = self.weights[rows] / inclusion, self.own[rows] / np.sqrt(inclusion)
        return Examples(self.slots.take(rows, axis=1), self.y[rows], weights, own, self.chances[rows])


@dataclass(frozen=True)
class Targets:
    slots: Ints
    weights: Floats
    scores: Floats  # The teacher's, as [class, row],
    taught: Floats  # and its probabilities.
    real: Examples  # The first rows.
    loss: float  # The teacher's, on new rows of the same total weight.
    penalty: float  # What a line must take off the loss.
    label_share: float = 0.0
    dispersion: float = 0.0  # The labels' variance over what the teacher expects. 0 where they are not used.

    @property
    def noise(self) -> float:
        return self.label_share * self.dispersion

    @property
    def outputs(self) -> slice:
        """The classes that a logistic regression has an output for."""
        return slice(len(self.taught) == 2, None)

    @cached_property
    def log_loss(self) -> LogLoss:
        """On the teacher's probabilities, mixed with the labels of the real rows."""
        size, mixed = len(self.real.y), self.taught.copy()
        shares = self.label_share * self.real.weights / self.weights[:size]
        mixed[:, :size] *= 1 - shares
        mixed[self.real.y, np.arange(size)] += shares
        return LogLoss(mixed[self.outputs], self.weights.astype(np.float32))

    def corrected(self, moves: Floats) -> "Targets":
        return replace(
            self, scores=self.scores + moves, taught=softmax(np.log(self.taught.clip(1e-30)) + moves)
        )


def first_targets(teacher: Teacher, examples: Examples) -> Targets:
    generator = np.random.default_rng(0)
    total, classes = float(examples.weights.sum()), len(teacher.shares)
    loss = float(examples.weights @ -np.log(examples.chances.clip(1e-15)))
    real = _thinned(examples, HYPER.most_cells // classes, generator)
    size = len(real.y)
    extra = max(HYPER.synthetic_rows - size // 2, 0)
    slots = np.hstack([real.slots, swapped(real, extra, HYPER.swapped_share, generator)])
    scores = teacher.scores(slots)
    taught = softmax(scores)
    synthetic = HYPER.synthetic_share * extra / (extra + size)
    weights = np.concatenate(
        [real.weights * (1 - synthetic), np.full(extra, synthetic * total / max(extra, 1))]
    )
    signal = total * float(entropy(teacher.shares)) - loss
    if teacher.is_partial:
        loss = max(loss, float(entropy(taught) @ weights))
    penalty = _penalty(teacher, loss, signal, total)
    pseudo_count = np.float32(HYPER.pseudo_count * min(4 * loss / total, 1) / total)
    taught = (taught + pseudo_count) / (1 + classes * pseudo_count)

    residuals = -taught[:, :size]
    residuals[real.y, np.arange(size)] += 1
    variance = float((taught * (1 - taught))[:, :size].sum(axis=0) @ real.weights)
    dispersion = float((residuals**2).sum(axis=0) @ (real.weights * real.own) / max(variance, 1e-9))
    noise_gain = HYPER.noise_gain * chance_gain(classes, dispersion) * _discount(teacher)
    share = min((penalty / max(noise_gain, 1e-9)) ** 0.5, HYPER.most_label_share)
    # Without the terms that are kept as they are, the labels would ask the tables to stand in for those.
    share *= not teacher.is_partial
    # Levels are put in order by the teacher, so the labels would confirm what it has learned by heart.
    optimism = loss + float(real.weights @ np.log(taught[real.y, np.arange(size)].clip(1e-15)))
    share *= min(max(1 - optimism / max(signal, 1e-9), 0), 1)
    weights *= 1 - share
    weights[:size] += share * real.weights
    return Targets(slots, weights, scores, taught, real, loss, penalty, share, dispersion)


def later_targets(
    teacher: Teacher, new: Examples, before: Fitted, taught_before: Callable[[], Fitted]
) -> Targets:
    """For an update. `before` was made from the teacher `taught_before`, whose counts stand for its rows."""
    generator = np.random.default_rng(0)
    most = HYPER.most_cells // len(teacher.shares) // 2
    total = float((teacher.fitted.totals / teacher.units).sum())
    earlier = total * float(before.totals.sum() / teacher.fitted.totals.sum())
    # Only real rows show how the columns go together, so enough of them count for more than their share.
    share = max(1 - earlier / total, HYPER.real_share * len(new.y) / (len(new.y) + HYPER.synthetic_rows))
    real = _thinned(replace(new, weights=new.weights * (share * total / new.weights.sum())), most, generator)
    extra = int(min(max(earlier, HYPER.synthetic_rows), HYPER.most_drawn_rows, most))
    slots = np.hstack([real.slots, _drawn(teacher, extra, generator)])
    weights = np.concatenate([real.weights, np.full(extra, max(1 - share, 1e-9) * total / extra)])
    scores = teacher.scores(slots)
    is_comparable = before.classes.names == teacher.fitted.classes.names and not teacher.is_partial
    if before.state and is_comparable and len(teacher.tables) + len(teacher.kept) == len(before.tally.tables):
        short, tuned = (
            teacher.sum_of(one.terms, slots) + np.nan_to_num(one.base, neginf=0)[:, None]
            for one in (before, taught_before())
        )
        # Only the first fit saw labels. Once its rows are few, all that is left to keep is rounding.
        first = 1 - before.state.tuning.updated_rows / before.state.tuning.rows
        scores += (short - tuned) * (HYPER.kept_correction * earlier / total * min(2 * first, 1))
    taught = softmax(scores).astype(np.float32)
    loss = float(entropy(taught) @ weights)
    penalty = _penalty(teacher, loss, total * float(entropy(teacher.shares)) - loss, total)
    return Targets(slots, weights, scores, taught, real, loss, penalty)


def chance_gain(classes: int, dispersion: float) -> float:
    """What the luckiest of many lines gains on the labels, next to what it does with two classes."""
    return dispersion * (classes + 2) / 4


def _penalty(teacher: Teacher, loss: float, signal: float, rows: float) -> float:
    scale = min(loss + HYPER.loss_floor * rows, HYPER.signal_multiple * signal)
    penalty = max(HYPER.penalty_share * scale * _discount(teacher), HYPER.least_penalty)
    return penalty * (HYPER.classes_discount if len(teacher.shares) > 2 else 1)


def _discount(teacher: Teacher) -> float:
    return HYPER.limited_discount if teacher.fitted.plan.settings.max_lines else 1


def entropy(probabilities: Floats) -> Floats:
    entropies: Floats = -(probabilities * np.log(probabilities.clip(1e-30))).sum(axis=0)
    return entropies


def _thinned(examples: Examples, about: int, generator: np.random.Generator) -> Examples:
    """A Poisson sample that favours the rows that surprise the teacher (Fithian and Hastie, 2014)."""
    if len(examples.y) <= about:
        return examples
    surprises = 1 - examples.chances
    sizes = (surprises + surprises.mean() / 2 + 1e-9) * examples.weights
    inclusion = np.minimum(sizes * about / sizes.sum(), 1)
    rows = np.flatnonzero(generator.random(len(sizes)) < inclusion)
    return examples.take(rows, inclusion[rows])


def swapped(real: Examples, count: int, share: float, generator: np.random.Generator) -> Ints:
    """Copies of real rows, with this share of their cells taken from other rows."""
    shares = real.weights / real.weights.sum()
    sources, others = generator.choice(len(shares), (2, count), p=shares)
    slots: Ints = real.slots.take(sources, axis=1)
    for line, cells in zip(slots, real.slots, strict=True):
        rows = np.flatnonzero(generator.random(count, np.float32) < share)
        line[rows] = cells.take(others.take(generator.integers(0, count, len(rows))))
    return slots


def _drawn(teacher: Teacher, count: int, generator: np.random.Generator) -> Ints:
    """Rows as Naive Bayes sees them: a class by its share, then each cell by that class's counts."""
    y = np.searchsorted(np.cumsum(teacher.shares)[:-1], (np.arange(count) + 0.5) / count)
    slots = []
    for table in teacher.tables:
        counts = table.counts.T + 1e-9 * table.sizes + 1e-300
        below = np.cumsum(counts / counts.sum(axis=1, keepdims=True))
        cells = np.searchsorted(below, y + generator.random(count))
        slots.append((cells - y * table.key.size).clip(0, table.key.size - 1))
    return teacher.stacked(slots)
