"""Weights for the tables' evidence, fitted to the log loss of rows that were left out.

A row's score for a class is log share + Σ weight × evidence + Σ slope × number. A weight serves all classes
and is never negative: a negative one would read a row's class from the hole that leaving it out makes.
Slopes differ by class, and the first "number" is 1, which gives each class a bias.

The problem is convex. It is solved by limited-memory BFGS that starts each step from Newton's, with the
curvature taken from the few rows and classes that are in doubt. How hard each group of weights is pulled
toward its centre is learned on the way, by MacKay's evidence rule (Bayesian Interpolation, 1992).
"""

from dataclasses import dataclass, field

import numpy as np

from tallybayes.core.batch import Flags, Floats, Ints
from tallybayes.learn.practice import Practice

SINGLE, JOINED, SLOPE = range(3)
_USUAL_PULLS = np.array([8.0, 20.0, 6.0])
_TRUST_IN_USUAL = 1.0
_BIAS_PULL = 0.01
_MOST_STEPS = 30
_CURVATURE_STEPS = (0, 2, 5, 10, 18)
_TOLERANCE = 3e-4


@dataclass(frozen=True)
class Problem:
    rows: Practice
    evidence: Floats  # [feature, class, row]
    groups: Ints  # SINGLE or JOINED, for each feature.
    numbers: Floats  # [number, row]
    weight_centres: Floats
    slope_centres: Floats
    # In an update: these rows' share of all that the weights rest on. The rest vouch for the centres.
    share: float = 1.0


@dataclass(frozen=True)
class Weights:
    weights: Floats
    slopes: Floats  # [class, number]
    pulls: Floats = field(default_factory=_USUAL_PULLS.copy)


@dataclass(frozen=True)
class Solution:
    weights: Weights
    probabilities: Floats  # [class, row]
    loss: float
    doubts: Floats  # The variance of each weight; infinite for one at 0.
    curvature: "_Curvature"


@dataclass(frozen=True)
class _Curvature:
    weights: Floats  # [feature, feature], without the pull.
    slope_inverses: Floats  # [class, number, number], with it.


def fit(problem: Problem, start: Weights) -> Solution:
    return _Descent(problem, start).run()


class _Descent:
    def __init__(self, problem: Problem, start: Weights) -> None:
        self.problem, self.rows = problem, problem.rows
        self.features = len(start.weights)
        self.flat = problem.evidence.reshape(self.features, self.rows.classes * self.rows.size)
        self.row_weights = (self.rows.weights * self.rows.boosts).astype(np.float32)
        self.log_shares = np.log(self.rows.shares.clip(1e-30)).astype(np.float32)[:, None]
        self.centre = np.concatenate([problem.weight_centres, problem.slope_centres.ravel()])
        self.point = np.concatenate([start.weights, start.slopes.ravel()])
        self.set_pulls(start.pulls)
        # Earlier rows are taken to be like these, but with the classes that the centres predict. That only
        # tilts the loss, by their share of its slope at the centres.
        self.tilt = np.zeros_like(self.centre)
        if problem.share < 1:
            self.probabilities, _ = self.evaluate(self.centre)
            self.tilt = (1 - problem.share) * self.loss_gradient()
        self.probabilities, self.loss = self.evaluate(self.point)

    def set_pulls(self, pulls: Floats) -> None:
        self.pulls = pulls
        pulls = pulls * self.problem.share
        self.number_pulls = np.array([_BIAS_PULL, *[pulls[SLOPE]] * (len(self.problem.numbers) - 1)])
        self.pull = np.concatenate(
            [pulls[self.problem.groups], np.tile(self.number_pulls, self.rows.classes)]
        )

    def split(self, point: Floats) -> tuple[Floats, Floats]:
        return point[: self.features], point[self.features :].reshape(self.rows.classes, -1)

    def evaluate(self, point: Floats) -> tuple[Floats, float]:
        weights, slopes = self.split(point.astype(np.float32))
        scores = slopes @ self.problem.numbers
        scores += (weights @ self.flat).reshape(scores.shape)
        scores += self.log_shares
        scores -= scores.max(axis=0)
        true_scores = scores.take(self.rows.true_cells)
        # Smaller chances would be subnormal numbers in later products, which are slow.
        np.exp(np.maximum(scores, -30, out=scores), out=scores)
        sums = scores.sum(axis=0)
        scores /= sums
        return scores, float((self.row_weights * (np.log(sums) - true_scores)).sum(dtype=float))

    def penalty(self, point: Floats) -> float:
        moved = point - self.centre
        return float(self.pull @ moved**2 / 2 - self.tilt @ moved)

    def loss_gradient(self) -> Floats:
        errors = self.probabilities * self.row_weights
        errors.ravel()[self.rows.true_cells] -= self.row_weights
        return np.concatenate(
            [self.flat @ errors.ravel(), (errors @ self.problem.numbers.T).ravel()], dtype=float
        )

    def run(self) -> Solution:
        history: list[tuple[Floats, Floats]] = []
        gradient = self.loss_gradient()
        for step in range(_MOST_STEPS):
            if step in _CURVATURE_STEPS:
                curvature = self.curvature()
                if step and self.problem.share == 1:
                    self.learn_pulls(curvature)
                if step < 3:
                    history.clear()
            before, point = self.loss + self.penalty(self.point), self.point
            length = self.advance(self.direction(gradient, curvature, history))
            if not length and not history:
                break
            if not length:
                history.clear()
                continue
            if step > 2 and before - self.loss - self.penalty(self.point) < _TOLERANCE * length * before:
                break
            earlier, gradient = gradient, self.loss_gradient()
            history = [
                *history[-7:],
                (self.point - point, gradient - earlier + self.pull * (self.point - point)),
            ]
        weights = Weights(*self.split(self.point), self.pulls)
        return Solution(weights, self.probabilities, self.loss, self.doubts(curvature), curvature)

    def direction(
        self, gradient: Floats, curvature: _Curvature, history: list[tuple[Floats, Floats]]
    ) -> Floats:
        gradient = gradient - self.tilt + self.pull * (self.point - self.centre)
        free = (self.point[: self.features] > 1e-9) | (gradient[: self.features] < 0)
        held = np.flatnonzero(~free)
        gradient[held] = 0
        pairs = [(move, change, bend) for move, change in history if (bend := move @ change) > 1e-10]
        lengths = []
        for move, change, bend in reversed(pairs):
            lengths.append(move @ gradient / bend)
            gradient -= lengths[-1] * change
        by_weight, by_slope = self.split(gradient)
        direction: Floats = np.zeros_like(gradient)
        direction[: self.features][free] = np.linalg.solve(self.pulled(curvature, free), by_weight[free])
        direction[self.features :] = (curvature.slope_inverses @ by_slope[:, :, None]).ravel()
        for (move, change, bend), length in zip(pairs, reversed(lengths), strict=True):
            direction += move * (length - change @ direction / bend)
        direction[held] = 0
        return direction

    def advance(self, direction: Floats) -> float:
        """Moves against the direction as far as lowers the loss. Returns how far, or 0."""
        before = self.loss + self.penalty(self.point)
        for length in 0.4 ** np.arange(8):
            point = self.point - length * direction
            np.maximum(point[: self.features], 0, out=point[: self.features])
            probabilities, loss = self.evaluate(point)
            if loss + self.penalty(point) < before:
                self.point, self.probabilities, self.loss = point, probabilities, loss
                return float(length)
        return 0.0

    def curvature(self) -> _Curvature:
        """Each row counts through the contests between its likeliest class and each of the others."""
        chances, size, numbers = self.probabilities, self.rows.size, self.problem.numbers
        top = chances.max(axis=0)
        contests = chances * (top * self.row_weights) / (chances + top)
        leaders = (chances == top).argmax(axis=0) * size + np.arange(size)
        contests.ravel()[leaders] = 0
        cells, odds = self.rows.thinned(contests.ravel(), max(10 * self.features, 1000))
        gaps = self.flat.take(cells, axis=1) - self.flat.take(leaders[cells % size], axis=1)
        gaps *= np.sqrt(contests.take(cells) / odds)
        blocks = []
        for doubts in chances * (1 - chances) * self.row_weights:
            rows, odds = self.rows.thinned(doubts, max(6 * len(numbers), 500))
            scaled = (numbers.take(rows, axis=1) * np.sqrt(doubts[rows] / odds)).astype(float)
            blocks.append(scaled @ scaled.T)
        # The classes' slopes move at once, and each then overshoots: by twice, with two classes.
        inverses = np.linalg.inv(1.5 * np.array(blocks) + np.diag(self.number_pulls))
        wide = gaps.astype(float)
        return _Curvature(wide @ wide.T, inverses)

    def pulled(self, curvature: _Curvature, free: Flags) -> Floats:
        pulled: Floats = curvature.weights[free][:, free] + np.diag(self.pull[: self.features][free])
        return pulled

    def doubts(self, curvature: _Curvature) -> Floats:
        used = self.point[: self.features] > 0
        doubts = np.full(self.features, np.inf)
        doubts[used] = np.linalg.inv(self.pulled(curvature, used)).diagonal()
        return doubts

    def learn_pulls(self, curvature: _Curvature) -> None:
        """A group's pull is the number of its weights that the rows determine, over their sum of squares."""
        weights, slopes = self.split(self.point - self.centre)
        groups, classes = self.problem.groups, self.rows.classes
        determined = np.bincount(groups, (1 - self.pull[: self.features] * self.doubts(curvature)).clip(0), 3)
        squares = np.bincount(groups, weights**2, 3)
        slope_doubts = curvature.slope_inverses.diagonal(axis1=1, axis2=2)[:, 1:]
        by_slopes = (1 - self.pulls[SLOPE] * slope_doubts).clip(0).sum() * (classes - 1) / classes
        determined, squares = np.r_[determined[:2], by_slopes], np.r_[squares[:2], (slopes[:, 1:] ** 2).sum()]
        self.set_pulls((determined + _TRUST_IN_USUAL) / (squares + _TRUST_IN_USUAL / _USUAL_PULLS))


def forgetful_scores(problem: Problem, solution: Solution, rows: Ints) -> Floats:
    """Log scores of some rows, had the weights too been fitted without each: one Newton step back."""
    practice, weights = problem.rows, solution.weights
    chances = solution.probabilities[:, rows].astype(float)
    errors = chances.copy()
    errors[practice.y[rows], np.arange(len(rows))] -= 1
    errors *= practice.boosts[rows] * (1 if practice.own is None else practice.own[rows])
    numbers = problem.numbers[:, rows]
    reach = np.array(
        [(inverse @ numbers * numbers).sum(axis=0) for inverse in solution.curvature.slope_inverses]
    )
    scores = np.log(chances) + reach * errors / (1 - reach * chances * (1 - chances)).clip(0.2)
    used = np.flatnonzero(weights.weights > 0)
    evidence = problem.evidence.take(rows, axis=2)[used]
    curvature = solution.curvature.weights[np.ix_(used, used)] + np.diag(weights.pulls[problem.groups[used]])
    moves = np.linalg.inv(curvature) @ np.einsum("fcr,cr->fr", evidence, errors.astype(np.float32))
    return scores + np.einsum("fcr,fr->cr", evidence, moves.astype(np.float32))  # type: ignore[no-any-return]
