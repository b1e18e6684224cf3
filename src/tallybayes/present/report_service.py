"""The sections that only the report on a saved model has."""

from collections.abc import Iterator

from tallybayes.analysis.drift.findings import DriftFindings
from tallybayes.core.errors import counted, listed
from tallybayes.core.fitted import Fitted, SavedDecision
from tallybayes.present.drift import drift_blocks
from tallybayes.present.model import decision_sentence
from tallybayes.present.report import Section
from tallybayes.present.report_sections import bounded


def identity(fitted: Fitted) -> Iterator[str]:
    """What tells this model from another of the same table."""
    prints = fitted.baseline.fingerprints
    marked = f", with the fingerprint{'s' * (len(prints) > 1)} {listed(prints, 4)}" if prints else ""
    yield f"The model learned from {counted(fitted.tally.rows, 'row')}{marked}."
    yield decision_sentence(fitted.decision or SavedDecision())


def drift_section(drift: DriftFindings) -> Section:
    lead = (
        "The population stability index (PSI) says how far a column's values have moved since training. "
        "A column has shifted where that is more than chance, and 0.1 or more."
    )
    return Section("Are the rows like training's?", lead, blocks=list(bounded(drift_blocks(drift))))


def drift_warnings(drift: DriftFindings) -> list[str]:
    return [f"These columns have shifted since training: {listed(drift.shifted)}."] * bool(drift.shifted)
