"""What a search may choose from: the teacher's tables as variables, under the settings' constraints."""

import numpy as np

from tallybayes.core.batch import Floats
from tallybayes.core.errors import OptionError
from tallybayes.core.keys import Levels, Numeric
from tallybayes.learn.shaping import shaping_class
from tallybayes.learn.short.constraints import Constraints
from tallybayes.learn.short.hyperparameters import HYPER
from tallybayes.learn.short.teacher import Teacher, mean_scores
from tallybayes.learn.short.variables import Variable, is_amount, level_variable, number_variable


def search_space(teacher: Teacher, with_rules: bool) -> tuple[list[int], Constraints]:
    """The index of each variable's table, and the constraints, which hold the variables."""
    fitted, settings = teacher.fitted, teacher.fitted.plan.settings
    # A level's place among the others must reflect the grids too.
    grids = [pair for pair in teacher.joins if any(isinstance(part, Levels) for part in pair[0].key.singles)]
    scores, _ = teacher.purified(grids, sweeps=1)
    tables = _strongest(teacher, scores)
    columns = {
        index: teacher.keys[at].column for index, at in enumerate(tables) if is_amount(teacher.keys[at])
    }
    rising = (
        "up" if not settings.monotone or shaping_class(settings, fitted.classes, fitted.totals) else "down"
    )
    formulas = sum(isinstance(term.key, Numeric) and not term.is_silent for term in teacher.kept)
    total, unit = float(fitted.totals.sum()), float(teacher.units @ teacher.shares)
    least = min(HYPER.least_rows * unit, HYPER.tiny_share * total)
    # The teacher knows a rare level's own rows by heart, which looks like much to have for one of few lines.
    rare = least if settings.max_lines else 0
    if settings.points:
        least = max(HYPER.card_share * total, HYPER.card_rows * least)
    rule_cost = HYPER.rule_cost if teacher.joins else HYPER.unexpected_rule_cost
    constraints = Constraints(
        [_variable(teacher, at, scores[at], rare) for at in tables],
        most_rules=settings.max_joins if with_rules and not settings.points else 0,
        most_lines=settings.max_lines and settings.max_lines - formulas,
        monotone={
            index: 1 if settings.monotone[name] == rising else -1
            for index, name in columns.items()
            if name in settings.monotone
        },
        fixed=[index for index, name in columns.items() if name in settings.cuts],
        rule_cost=rule_cost + (len(teacher.shares) > 2) * HYPER.classes_rule_cost,
        roundness_cost=HYPER.classes_roundness_cost if len(teacher.shares) > 2 else HYPER.roundness_cost,
        is_scorecard=bool(settings.points),
        least_share=least / total * (1 - 1e-9),
    )
    needed = formulas + sum(map(constraints.table_lines, constraints.fixed))
    if settings.max_lines and needed > settings.max_lines:
        raise OptionError(
            f"The columns that were set by hand need {needed} lines. Raise `max_lines=` to that."
        )
    return tables, constraints


def _variable(teacher: Teacher, index: int, scores: Floats, rare: float) -> Variable:
    key, sizes = teacher.keys[index], teacher.tables[index].sizes
    if isinstance(key, Levels):
        return level_variable(key, scores, sizes, HYPER.most_codes, rare)
    cuts = teacher.fitted.plan.settings.cuts.get(key.column, ()) if is_amount(key) else ()
    return number_variable(key, scores, sizes, cuts)


def _strongest(teacher: Teacher, scores: list[Floats]) -> list[int]:
    """The tables that are worth a search, the strongest first."""
    settings = teacher.fitted.plan.settings
    needed = {part.subject for term, _ in teacher.joins for part in term.key.singles}
    spreads = {}
    for index, (key, one, table) in enumerate(zip(teacher.keys, scores, teacher.tables, strict=True)):
        if is_cut := is_amount(key) and key.column in settings.cuts:
            needed.add(key.subject)
        # A date that must rise or fall cannot also go by months or weekdays.
        is_allowed = is_amount(key) or key.column not in settings.monotone
        if is_cut or (is_allowed and np.count_nonzero(table.sizes) > 1 and key.size > Levels.FIRST):
            spreads[index] = np.float32(table.sizes @ (one - mean_scores(one, table.sizes)).var(axis=1))
    ranked = sorted(spreads, key=lambda index: -spreads[index])
    return [
        at
        for rank, at in enumerate(ranked)
        if rank < HYPER.most_variables or teacher.keys[at].subject in needed
    ]
