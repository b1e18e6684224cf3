"""One row's prediction and its arithmetic: what `predict` and `explain` print."""

from collections.abc import Iterator, Mapping, Sequence

from tallybayes.analysis.predictions.explaining import Contribution, Reasons
from tallybayes.analysis.predictions.words import ANY_TEXT, Word
from tallybayes.core.errors import listed
from tallybayes.core.plan import Label
from tallybayes.present.blocks import (
    Bar,
    Block,
    Grid,
    Heading,
    count,
    exponential,
    figure,
    fraction,
    odds,
    odds_factor,
    percent,
    shortened,
)

_MOST_CLASSES = 8
_MOST_REASONS = 25
_MOST_WORDS = 8

Probabilities = Mapping[Label, float]


def prediction_blocks(
    target: str, label: Label, probabilities: Probabilities, unknown: Sequence[str], points: int | None
) -> Iterator[Block]:
    yield Heading(f"{target}: {label}" + ("" if points is None else f", with {points:,} points"))
    rows: list[list[str | Bar]] = [
        [str(one), percent(probabilities[one]), Bar(probabilities[one])]
        for one in likeliest(probabilities, 20)
    ]
    yield Grid(None, rows, "<><")
    if unknown:
        yield f"Not given, so unknown and left out: {listed(unknown)}."


def reason_blocks(
    reasons: Reasons, label: Label, probabilities: Probabilities, positive: Label | None
) -> Iterator[Block]:
    if reasons.method == "classic":
        yield from _worked(reasons, probabilities)
    elif reasons.base_points is not None:
        yield from _points(reasons.base_points, reasons.contributions)
    elif len(probabilities) > 1:
        yield from _odds(reasons, probabilities, *contenders(label, probabilities, positive))


def contenders(label: Label, probabilities: Probabilities, positive: Label | None) -> tuple[Label, Label]:
    """The classes whose odds explain an answer: the positive or predicted one, and its likeliest rival."""
    favoured = label if positive is None else positive
    return favoured, max((one for one in probabilities if one != favoured), key=probabilities.__getitem__)


def likeliest(probabilities: Probabilities, most: int) -> list[Label]:
    kept = set(sorted(probabilities, key=lambda one: -probabilities[one])[:most])
    return [one for one in probabilities if one in kept]


def _worked(reasons: Reasons, probabilities: Probabilities) -> Iterator[Block]:
    assert reasons.products is not None
    assert reasons.evidence is not None
    classes = likeliest(probabilities, _MOST_CLASSES)
    priors = [
        fraction(reasons.prior_fractions[one]) if reasons.prior_fractions else exponential(reasons.base[one])
        for one in classes
    ]
    factors = [("Prior", priors)]
    for one in reasons.contributions:
        if one.words and _are_factors(one.words):
            factors += [
                (f"{one.title}: {word.word}", [_share(word, c) for c in classes]) for word in one.words
            ]
        else:
            factors.append((f"{one.title} = {shortened(one.value, 40)}", [_factor(one, c) for c in classes]))
    if len(classes) < len(probabilities):
        yield f"Worked out for the {len(classes)} likeliest of {len(probabilities):,} classes."
    yield Heading("The prior, and P(value | class) for each value")
    yield Grid(["", *map(str, classes)], [[name, *cells] for name, cells in factors], "<>")
    yield from _densities([one for one in reasons.contributions if one.parameters], classes)
    for one in reasons.contributions:
        if one.words and not _are_factors(one.words):
            yield f"Words that matter most in {one.title}: {listed(w.word for w in one.words[:_MOST_WORDS])}."
    products = {one: exponential(reasons.products[one]) for one in classes}
    yield Heading("Multiply")
    sums = [
        [f"{one}:", f"{' × '.join(cells[at] for _, cells in factors)} = {products[one]}"]
        for at, one in enumerate(classes)
    ]
    yield Grid(None, sums, "<")
    yield Heading("Divide by the sum, so that the probabilities add up to 1")
    total = f"({' + '.join(products.values())})" if len(probabilities) <= 3 else exponential(reasons.evidence)
    yield Grid(
        None,
        [[f"P({one})", f"= {products[one]} / {total} = {figure(probabilities[one])}"] for one in classes],
        "<",
    )


def _are_factors(words: Sequence[Word]) -> bool:
    """The complement model's words have scores, but no fractions."""
    return words[0].fractions is not None or words[0].counts is None


def _share(word: Word, label: Label) -> str:
    return fraction(word.fractions[label]) if word.fractions else exponential(word.scores[label], 5)


def _factor(one: Contribution, label: Label) -> str:
    return (
        fraction(one.fractions[label])
        if one.fractions
        else exponential((one.likelihoods or one.scores)[label], 5)
    )


def _densities(fitted: Sequence[Contribution], classes: Sequence[Label]) -> Iterator[Block]:
    for formula in dict.fromkeys(one.formula for one in fitted):
        alike = [one for one in fitted if one.formula == formula]
        names = list(alike[0].parameters or {})
        rows = [
            [
                one.title,
                one.value,
                str(c),
                *(figure((one.parameters or {})[name][c]) for name in names),
                _factor(one, c),
            ]
            for one in alike
            for c in classes
        ]
        yield Heading(f"Density = {formula}")
        yield Grid(["Column", "x", "Class", *names, "density"], rows, "<><>")


def _points(start: int, contributions: Sequence[Contribution]) -> Iterator[Block]:
    lines = [("Start", "", start), *((one.title, one.value, one.points or 0) for one in contributions)]
    lines.append(("Total", "", sum(points for _, _, points in lines)))
    rows = [[title, value, f"{points:,}"] for title, value, points in lines]
    yield Grid(["", "Value", "Points"], rows, "<<>", wrap_at=44)


def _odds(reasons: Reasons, probabilities: Probabilities, favoured: Label, rival: Label) -> Iterator[Block]:
    def log_factor(part: Contribution | Word) -> float:
        return part.scores[favoured] - part.scores[rival]

    def beside(figure: str, label: Label) -> str:
        """Two numbers side by side would read as one."""
        return f"{figure} of class {label}" if str(label).lstrip("-")[:1].isdigit() else f"{figure} {label}"

    def training_rows(part: Contribution | Word) -> str:
        return ", ".join(beside(count(part.counts[one]), one) for one in (favoured, rival) if part.counts)

    ranked = sorted(reasons.contributions, key=lambda one: -abs(log_factor(one)))
    shown, rest = ranked[:_MOST_REASONS], ranked[_MOST_REASONS:]
    lines = []
    for one in shown:
        value = shortened(one.value, 44) if one.words else one.value
        lines.append(("Rule" if one.is_rule else one.title, value, log_factor(one), training_rows(one)))
        words = sorted(one.words or [], key=lambda word: (word.word != ANY_TEXT, -abs(log_factor(word))))
        listed_words, others = (
            (words, []) if len(words) <= _MOST_WORDS + 1 else (words[:_MOST_WORDS], words[_MOST_WORDS:])
        )
        lines += [
            ("  of which", shortened(word.word, 44), log_factor(word), training_rows(word))
            for word in listed_words
        ]
        if others:
            lines.append(("  of which", f"({len(others)} weaker parts)", sum(map(log_factor, others)), ""))
    if rest:
        lines.append((f"{len(rest)} weaker tables", "", sum(map(log_factor, rest)), ""))
    longest = max([abs(log) for _, _, log, _ in lines] + [1e-9])
    start = reasons.base[favoured] - reasons.base[rival]
    end = start + sum(map(log_factor, ranked))
    rows: list[Sequence[str | Bar]] = [["Start", "", odds(start), "", ""]]
    for title, value, log, counts in lines:
        rows.append([title, value, odds_factor(log), Bar(log / longest, signed=True), counts])
    rows.append(
        [
            "Result",
            "",
            odds(end),
            "",
            ", ".join(beside(percent(probabilities[one]), one) for one in (favoured, rival)),
        ]
    )
    yield Heading(f"How each column moved the odds of {favoured} against {rival}")
    yield Grid(["", "Value", "Odds", "", "Training rows with that value"], rows, "<<><", wrap_at=44)
