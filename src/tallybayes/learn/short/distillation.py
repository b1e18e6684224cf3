"""One short model being fitted to its teacher, and what can be asked of the result."""

from dataclasses import replace

import numpy as np

from tallybayes.core.batch import Floats, Ints
from tallybayes.core.fitted import Fitted
from tallybayes.core.keys import Bins, Rule
from tallybayes.core.scoring import softmax
from tallybayes.core.terms import Term
from tallybayes.learn.sampling import HeldOutPredictions
from tallybayes.learn.short.hyperparameters import HYPER
from tallybayes.learn.short.indicators import CodedRows, Indicator, sets_by_variable
from tallybayes.learn.short.logistic import outputs_of, scores_of
from tallybayes.learn.short.space import search_space
from tallybayes.learn.short.stepwise import Stepwise
from tallybayes.learn.short.tables import terms_of
from tallybayes.learn.short.targets import Examples, Targets, entropy, swapped
from tallybayes.learn.short.teacher import Teacher


class Distillation:
    def __init__(
        self, teacher: Teacher, targets: Targets, with_rules: bool, before: Fitted | None = None
    ) -> None:
        """In an update, the lines of the model `before` are tried first."""
        self._teacher, self._targets, self._before = teacher, targets, before
        self._tables, self._constraints = search_space(teacher, with_rules)
        self._variables = self._constraints.variables
        self._tolerance = max(
            HYPER.tolerated_share * targets.loss, HYPER.tolerated_loss * targets.weights.sum()
        )
        self._earlier = {
            indicator: term
            for term in (before.terms if before else ())
            for indicator in self._indicators_of(term)
        }
        if before:
            self._constraints = replace(self._constraints, familiar=self._earlier)
        _, taught = targets.log_loss.of_scores(outputs_of(np.log(targets.taught.clip(1e-30))))
        search = Stepwise(self._coded(targets.slots), targets, self._constraints)
        limits = self._constraints
        steps = [
            ((at, self._variables[at].step(code)),)
            for at in limits.fixed
            for code in range(2, self._variables[at].size)
        ]
        hopeless = np.inf if limits.most_lines or limits.monotone or steps else taught + self._tolerance
        self._student = search.run([*steps, *self._earlier], hopeless)
        self._targets = search.targets

    def _coded(self, slots: Ints) -> CodedRows:
        codes = [one.codes.take(slots[at]) for one, at in zip(self._variables, self._tables, strict=True)]
        return CodedRows(self._variables, np.array(codes, np.intp).reshape(-1, slots.shape[1]))

    def _indicators_of(self, term: Term) -> list[Indicator]:
        """An earlier model's rule or steps, as far as the present variables can express them."""
        key, teacher = term.key, self._teacher
        if not isinstance(key, Rule | Bins):
            return []
        tables = [teacher.index_of.get(part.subject) for part in key.singles]
        if not set(tables) <= set(self._tables):
            return []
        indexes = [self._tables.index(table or 0) for table in tables]
        if isinstance(key, Bins):
            variable = self._variables[indexes[0]]
            firsts = np.searchsorted(teacher.pooling(key)[1], np.arange(2, key.size))
            return [((indexes[0], variable.step(code)),) for code in variable.codes[firsts].tolist()]
        conditions = []
        for index, condition in zip(indexes, key.conditions, strict=True):
            variable, holds = self._variables[index], condition.holds[teacher.pooling(condition.key)[1]]
            codes = sum(1 << code for code in set(variable.codes[holds].tolist()))
            if not codes or (variable.mask(codes)[variable.codes] != holds).any():
                return []
            conditions.append((index, codes))
        return [tuple(sorted(conditions))]

    def falls_short(self, leniency: float = 1) -> bool:
        """Whether it should do worse than the teacher on new rows, by more than is tolerated."""
        targets, real, student = self._targets, self._targets.real, self._student
        size, total = len(real.y), float(targets.weights.sum())
        learned = softmax(scores_of(student.fit.coefficients @ student.design))
        divergences = _divergences(softmax(targets.scores), learned)
        if self._before:
            return bool(divergences @ targets.weights > self._tolerance * leniency)
        rise = divergences[:size] @ real.weights * total / real.weights.sum()
        if len(learned) > 2:
            # Rows that so many coefficients were fitted on flatter them, so fresh ones nearby are tried too.
            same, near = (
                swapped(real, HYPER.trial_rows, share, np.random.default_rng(1))
                for share in (0, HYPER.trial_swapped_share)
            )
            flattery = self._relative_divergence(near) - self._relative_divergence(same)
            rise = max(rise, HYPER.trial_weight * (rise + flattery * targets.loss))
        elif targets.label_share and not self._teacher.fitted.plan.group:
            # It may differ because it is better, which the labels tell by Akaike's criterion.
            used = [self._variables[index] for index in sets_by_variable(student.indicators)]
            levels = sum(len(one.codes) - one.size for one in used)
            freedom = HYPER.search_optimism * len(student.indicators) + levels / 4
            loss = -np.log(learned[real.y, np.arange(size)].clip(1e-12)) @ real.weights
            rise = min(rise, loss + freedom * targets.dispersion - targets.loss)
        return bool(rise > self._tolerance * leniency)

    def _relative_divergence(self, slots: Ints) -> float:
        """From the teacher on these rows, as a share of its entropy there."""
        taught = softmax(self._teacher.scores(slots))
        outputs = self._student.fit.coefficients @ self._coded(slots).design(self._student.indicators)
        return float(_divergences(taught, softmax(scores_of(outputs))).sum()) / max(
            float(entropy(taught).sum()), 1
        )

    def terms(self) -> tuple[Floats, list[Term]]:
        """The bias, the tables and then the rules, which are yet to be counted."""
        scores = scores_of(self._student.fit.coefficients.astype(float)).T
        return terms_of(self._student.indicators, scores, self._constraints)

    def earlier_counts(self, number: int) -> Floats:
        """What a rule had counted before an update. For a new one, the rows drawn from the counts tell."""
        assert self._before
        indicators, classes = self._student.indicators, self._teacher.fitted.classes
        place = [at for at, one in enumerate(indicators) if len(one) > 1][number]
        places = classes.indexes_of(self._before.classes.names)
        counts = np.zeros((2, len(classes.names)))
        if term := self._earlier.get(indicators[place]):
            counts[:, places] = term.counts
            return counts
        drawn = slice(len(self._targets.real.y), None)
        taught = self._targets.taught[places, drawn]
        shares = taught @ self._student.design[place, drawn] / taught.sum(axis=1)
        met = np.minimum((shares * self._before.totals).round(), self._before.totals)
        counts[:, places] = self._before.totals - met, met
        return counts

    def held_out(self, held: HeldOutPredictions, rows: Examples) -> HeldOutPredictions:
        """Predictions for training rows as if each had been left out, given the teacher's.

        A short model is not expected to beat its teacher, since nothing shows how lucky its search was.
        """
        student, left_out, taught = self._student, held.scores, self._teacher.scores(rows.slots)
        design = self._coded(rows.slots).design(student.indicators)
        scores = scores_of(student.fit.coefficients @ design).astype(float)

        def loss(scores: Floats) -> float:
            return float(held.weights @ -np.log(softmax(scores)[rows.y, np.arange(len(rows.y))].clip(1e-15)))

        if self._teacher.is_partial:
            scores += left_out - taught
        else:
            # One Newton step away from each row's label, but no further in all than the teacher goes.
            residuals = (np.arange(len(scores))[:, None] == rows.y) - softmax(scores)
            reach = ((student.inverses.astype(np.float32) @ design) * design).sum(axis=1)
            moves = scores_of(reach * residuals[len(reach) == 1 :] * rows.own * HYPER.search_optimism)
            rise = max(loss(scores - moves) - loss(scores), 1e-9)
            scores = scores - moves * np.clip((loss(left_out) - loss(taught)) / rise, 0, 1)
        return replace(held, scores=max(left_out, scores, key=loss))


def _divergences(taught: Floats, learned: Floats) -> Floats:
    """Kullback and Leibler's, by row."""
    divergences: Floats = (taught * np.log(taught.clip(1e-12) / learned.clip(1e-12))).sum(axis=0)
    return divergences
