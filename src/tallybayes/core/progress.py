"""How a long job says where it is."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float], None]  # Told of the share that is done.
Stages: TypeAlias = Callable[[str], Progress | None]  # Told of each stage as it starts.


def quietly(stage: str) -> None:
    return None
