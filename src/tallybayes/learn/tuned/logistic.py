"""The penalised logistic fit of the leave-one-out features.

A row's score for a class is log share + Σ coefficient × feature + Σ slope × number. A feature's coefficient
serves all classes and is never negative: a negative one would read a row's class from the hole that leaving
it out makes. Slopes differ by class, and the first "number" is 1, which gives each class a bias.

The problem is convex. It is solved by projected L-BFGS, preconditioned by a Hessian that is taken from the
few rows and classes in doubt. Each group's L2 penalty is learned on the way, by MacKay's evidence rule
(Bayesian Interpolation, 1992).
"""

from dataclasses import dataclass, field

import numpy as np

from tallybayes.core.batch import Flags, Floats, Ints
from tallybayes.learn.tuned.hyperparameters import HYPER
from tallybayes.learn.tuned.sample import TuningSample

SINGLE, JOINED, SLOPE = range(3)
_USUAL_PENALTIES = np.array(HYPER.l2_penalties, float)


@dataclass(frozen=True)
class Coefficients:
    features: Floats
    slopes: Floats  # [class, number]
    l2_penalties: Floats = field(default_factory=_USUAL_PENALTIES.copy)

    @property
    def flat(self) -> Floats:
        return np.concatenate([self.features, self.slopes.ravel()])


@dataclass(frozen=True)
class Problem:
    sample: TuningSample
    features: Floats  # [feature, class, row]
    groups: Ints  # SINGLE or JOINED, for each feature.
    numbers: Floats  # [number, row]
    centre: Coefficients  # What the penalty shrinks toward.
    # In an update: these rows' share of all that the coefficients rest on. The rest speak for the centre.
    share: float = 1.0
    # And the further L2 penalty by which they speak: for each feature, and then one for all the slopes.
    stiffness: Floats | None = None


@dataclass(frozen=True)
class Hessian:
    features: Floats  # [feature, feature], without the penalty.
    slope_inverses: Floats  # [class, number, number], with it.


@dataclass(frozen=True)
class Solution:
    coefficients: Coefficients
    probabilities: Floats  # [class, row]
    loss: float
    variances: Floats  # Of each feature's coefficient; infinite for one at 0.
    hessian: Hessian


class LogLoss:
    """As a function of the flat coefficients."""

    def __init__(self, problem: Problem) -> None:
        self.sample, self.numbers, self.size = problem.sample, problem.numbers, len(problem.features)
        self._design = problem.features.reshape(self.size, self.sample.classes * self.sample.size)
        self._weights = self.sample.loss_weights.astype(np.float32)
        self._log_shares = np.log(self.sample.shares.clip(1e-30)).astype(np.float32)[:, None]

    def split(self, point: Floats) -> tuple[Floats, Floats]:
        return point[: self.size], point[self.size :].reshape(self.sample.classes, -1)

    def __call__(self, point: Floats) -> tuple[Floats, float]:
        """The probabilities, and the loss."""
        coefficients, slopes = self.split(point.astype(np.float32))
        scores = slopes @ self.numbers
        scores += (coefficients @ self._design).reshape(scores.shape)
        scores += self._log_shares
        scores -= scores.max(axis=0)
        true_scores = scores.take(self.sample.true_cells)
        # Smaller probabilities would be subnormal numbers in later products, which are slow.
        np.exp(np.maximum(scores, -30, out=scores), out=scores)
        sums = scores.sum(axis=0)
        scores /= sums
        return scores, float((self._weights * (np.log(sums) - true_scores)).sum(dtype=float))

    def gradient(self, probabilities: Floats) -> Floats:
        residuals = probabilities * self._weights
        residuals.ravel()[self.sample.true_cells] -= self._weights
        parts = [self._design @ residuals.ravel(), (residuals @ self.numbers.T).ravel()]
        return np.concatenate(parts, dtype=float)

    def hessian(self, probabilities: Floats, slope_penalties: Floats) -> Hessian:
        """Each row counts through the contests between its likeliest class and each of the others."""
        size, draw = self.sample.size, self.sample.poisson_sample
        top = probabilities.max(axis=0)
        contests = probabilities * (top * self._weights) / (probabilities + top)
        leaders = (probabilities == top).argmax(axis=0) * size + np.arange(size)
        contests.ravel()[leaders] = 0
        cells, inclusion = draw(contests.ravel(), max(10 * self.size, 1000))
        gaps = self._design.take(cells, axis=1) - self._design.take(leaders[cells % size], axis=1)
        gaps *= np.sqrt(contests.take(cells) / inclusion)
        blocks = []
        for variances in probabilities * (1 - probabilities) * self._weights:
            rows, inclusion = draw(variances, max(6 * len(self.numbers), 500))
            scaled = (self.numbers.take(rows, axis=1) * np.sqrt(variances[rows] / inclusion)).astype(float)
            blocks.append(scaled @ scaled.T)
        # The classes' slopes move at once, and each then overshoots: by twice, with two classes.
        inverses = np.linalg.inv(1.5 * np.array(blocks) + np.diag(slope_penalties))
        wide = gaps.astype(float)
        return Hessian(wide @ wide.T, inverses)


def fit_logistic(problem: Problem, start: Coefficients) -> Solution:
    return _Optimiser(problem, start).run()


class _Optimiser:
    def __init__(self, problem: Problem, start: Coefficients) -> None:
        self.problem, self.log_loss = problem, LogLoss(problem)
        self.size, self.split = self.log_loss.size, self.log_loss.split
        self.centre, self.point = problem.centre.flat, start.flat
        self.set_penalties(start.l2_penalties)
        # Earlier rows are taken to be like these, but with the classes that the centre predicts. That only
        # tilts the loss, by their share of its gradient at the centre.
        self.tilt = np.zeros_like(self.centre)
        if problem.share < 1:
            self.tilt = (1 - problem.share) * self.log_loss.gradient(self.log_loss(self.centre)[0])
        self.probabilities, self.loss = self.log_loss(self.point)

    def set_penalties(self, by_group: Floats) -> None:
        self.by_group, problem = by_group, self.problem
        stiffness = np.zeros(self.size + 1) if problem.stiffness is None else problem.stiffness
        by_number = np.array([HYPER.bias_penalty, *[by_group[SLOPE]] * (len(problem.numbers) - 1)])
        self.by_number = (by_number + stiffness[-1]) * problem.share
        by_feature = (by_group[problem.groups] + stiffness[:-1]) * problem.share
        self.l2 = np.concatenate([by_feature, np.tile(self.by_number, problem.sample.classes)])

    def penalty(self, point: Floats) -> float:
        moved = point - self.centre
        return float(self.l2 @ moved**2 / 2 - self.tilt @ moved)

    def run(self) -> Solution:
        history: list[tuple[Floats, Floats]] = []
        gradient = self.log_loss.gradient(self.probabilities)
        for step in range(HYPER.most_steps):
            if step in HYPER.hessian_steps:
                hessian = self.log_loss.hessian(self.probabilities, self.by_number)
                if step and self.problem.stiffness is None:
                    self.learn_penalties(hessian)
                if step < 3:
                    history.clear()
            before, point = self.loss + self.penalty(self.point), self.point
            length = self.line_search(self.direction(gradient, hessian, history))
            if not length and not history:
                break
            if not length:
                history.clear()
                continue
            if step > 2 and before - self.loss - self.penalty(self.point) < HYPER.tolerance * length * before:
                break
            earlier, gradient = gradient, self.log_loss.gradient(self.probabilities)
            move = self.point - point
            history = [*history[-7:], (move, gradient - earlier + self.l2 * move)]
        coefficients = Coefficients(*self.split(self.point), self.by_group)
        return Solution(coefficients, self.probabilities, self.loss, self.variances(hessian), hessian)

    def direction(self, gradient: Floats, hessian: Hessian, history: list[tuple[Floats, Floats]]) -> Floats:
        """L-BFGS's two loops, over the coefficients that are not held at their bound."""
        gradient = gradient - self.tilt + self.l2 * (self.point - self.centre)
        free = (self.point[: self.size] > 1e-9) | (gradient[: self.size] < 0)
        held = np.flatnonzero(~free)
        gradient[held] = 0
        pairs = [(move, change, bend) for move, change in history if (bend := move @ change) > 1e-10]
        lengths = []
        for move, change, bend in reversed(pairs):
            lengths.append(move @ gradient / bend)
            gradient -= lengths[-1] * change
        by_feature, by_slope = self.split(gradient)
        direction: Floats = np.zeros_like(gradient)
        direction[: self.size][free] = np.linalg.solve(self.penalised(hessian, free), by_feature[free])
        direction[self.size :] = (hessian.slope_inverses @ by_slope[:, :, None]).ravel()
        for (move, change, bend), length in zip(pairs, reversed(lengths), strict=True):
            direction += move * (length - change @ direction / bend)
        direction[held] = 0
        return direction

    def line_search(self, direction: Floats) -> float:
        """Moves against the direction as far as lowers the loss. Returns how far, or 0."""
        before = self.loss + self.penalty(self.point)
        for length in 0.4 ** np.arange(8):
            point = self.point - length * direction
            np.maximum(point[: self.size], 0, out=point[: self.size])
            probabilities, loss = self.log_loss(point)
            if loss + self.penalty(point) < before:
                self.point, self.probabilities, self.loss = point, probabilities, loss
                return float(length)
        return 0.0

    def penalised(self, hessian: Hessian, free: Flags) -> Floats:
        penalised: Floats = hessian.features[free][:, free] + np.diag(self.l2[: self.size][free])
        return penalised

    def variances(self, hessian: Hessian) -> Floats:
        used = self.point[: self.size] > 0
        variances = np.full(self.size, np.inf)
        variances[used] = np.linalg.inv(self.penalised(hessian, used)).diagonal()
        return variances

    def learn_penalties(self, hessian: Hessian) -> None:
        """A group's penalty is its effective number of parameters over their sum of squares."""
        coefficients, slopes = self.split(self.point - self.centre)
        groups, classes = self.problem.groups, self.problem.sample.classes
        effective = np.bincount(groups, (1 - self.l2[: self.size] * self.variances(hessian)).clip(0), 3)
        squares = np.bincount(groups, coefficients**2, 3)
        slope_variances = hessian.slope_inverses.diagonal(axis1=1, axis2=2)[:, 1:]
        effective = np.r_[
            effective[:2],
            (1 - self.by_group[SLOPE] * slope_variances).clip(0).sum() * (classes - 1) / classes,
        ]
        squares = np.r_[squares[:2], (slopes[:, 1:] ** 2).sum()]
        # The usual penalty counts as one more parameter.
        self.set_penalties((effective + 1) / (squares + 1 / _USUAL_PENALTIES))
