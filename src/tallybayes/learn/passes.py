"""One pass over a source: its tally, a sample of its rows, and what could not be used."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Protocol, TypeVar

from msgspec import structs

from tallybayes.core.adding import TallySum
from tallybayes.core.batch import Batch, UnusableCells, add_unusable
from tallybayes.core.counting import Labelled, count, labelled
from tallybayes.core.errors import CellError
from tallybayes.core.keys import Key, Levels
from tallybayes.core.plan import Plan
from tallybayes.core.progress import Stages
from tallybayes.core.tally import Table, Tally
from tallybayes.learn.sampling import StratifiedReservoir, StratifiedSample
from tallybayes.sources import Progress

T = TypeVar("T")


class Batches(Protocol):
    """Typed rows that can be read again: a source, or one fold of it."""

    def sample(self) -> Batch: ...

    def reduce(
        self, fn: Callable[[Batch], T], combine: Callable[[Iterable[T]], T], progress: Progress | None = None
    ) -> T: ...


@dataclass(frozen=True)
class Counted:
    tally: Tally
    reservoir: StratifiedReservoir
    skipped: int = 0  # Rows with no label or no weight.
    unusable: dict[str, UnusableCells] = field(default_factory=dict)


@dataclass(frozen=True)
class Recount:
    """Counts further keys over the rows of a pass. That takes another pass, unless it drew them all."""

    batches: Batches
    plan: Plan
    classes: Levels
    counted: Counted
    stages: Stages

    @cached_property
    def drawn(self) -> StratifiedSample:
        return self.counted.reservoir.sample(self.classes)

    def __call__(self, keys: Sequence[Key]) -> Sequence[Table]:
        if self.drawn.whole:
            return count(self.drawn.rows, keys).tables
        progress = self.stages("Counting joined columns")
        return (
            count_all(self.batches, self.plan, keys, progress=progress).tally.onto(keys, self.classes).tables
        )


def planning_sample(batches: Batches, plan: Plan) -> Labelled:
    """The source's own quick sample, on which kinds and bins are chosen."""
    try:
        return labelled(batches.sample(), plan.target, plan.weight)
    except CellError:
        # Only a pass over the source can tell which of its rows that is.
        count_all(batches, plan, [])
        raise


def count_all(
    batches: Batches, plan: Plan, keys: Sequence[Key], sample_size: int = 0, progress: Progress | None = None
) -> Counted:
    step = partial(_count_batch, plan=plan, keys=keys, sample_size=sample_size)
    counted: Counted = batches.reduce(step, partial(_combine, sample_size=sample_size), progress)
    return counted


def recounted(
    counted: Counted, batches: Batches, plan: Plan, keys: Mapping[int, Key], progress: Progress | None
) -> Counted:
    """The same pass, with the tables of these indexes counted by other keys."""
    tables = count_all(batches, plan, list(keys.values()), progress=progress).tally.tables
    every = dict(enumerate(counted.tally.tables)) | dict(zip(keys, tables, strict=True))
    return replace(counted, tally=structs.replace(counted.tally, tables=tuple(every.values())))


def _count_batch(batch: Batch, plan: Plan, keys: Sequence[Key], sample_size: int) -> Counted:
    rows = labelled(batch, plan.target, plan.weight)
    reservoir = StratifiedReservoir(sample_size, rows if sample_size else None)
    return Counted(count(rows, keys), reservoir, batch.size - rows.batch.size, dict(batch.unusable))


def _combine(parts: Iterable[Counted], sample_size: int) -> Counted:
    reservoir, skipped, unusable = StratifiedReservoir(sample_size), 0, dict[str, UnusableCells]()
    tallies = TallySum()
    for part in parts:
        reservoir.absorb(part.reservoir)
        skipped += part.skipped
        unusable = add_unusable(unusable, part.unusable)
        tallies.add(part.tally)
    return Counted(tallies.total(), reservoir, skipped, unusable)
