"""What a model knows of the table that it is given, which settles what the layout leaves open."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tallybayes.sources.names import loose


@dataclass(frozen=True)
class Expected:
    """In training, nothing is expected."""

    names: Sequence[str] = ()
    # For each column that the model reads: whether it can read a word there.
    inputs: Mapping[str, Callable[[str], bool]] = field(default_factory=dict)

    def reads(self, heading: str, word: str) -> bool:
        reads = self.inputs.get(heading) or self._by_loose_name.get(loose(heading))
        return reads is not None and reads(word)

    def found_in(self, row: Sequence[str]) -> int:
        """How many of the names the row holds."""
        exact = len(set(self.names).intersection(row))
        if exact or not 0 < len(self.names) <= 1000:
            return exact
        return len(
            set(map(loose, self.names)).intersection(loose(cell) for cell in row if 0 < len(cell) < 200)
        )

    @cached_property
    def _by_loose_name(self) -> dict[str, Callable[[str], bool]]:
        return {loose(name): reads for name, reads in self.inputs.items()}
