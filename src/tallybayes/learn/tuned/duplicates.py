"""Columns that are copies of one another learn as one, and then share its coefficient equally."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from tallybayes.core.state import FeatureFit, Tuning
from tallybayes.learn.tuned.features import Feature
from tallybayes.learn.tuned.sample import TuningSample


class DuplicateColumns:
    def __init__(self, sample: TuningSample, features: Sequence[Feature], look: bool) -> None:
        """Without `look`, each feature stands for itself."""
        by_key = {feature.key: feature for feature in features}
        self.distinct: list[Feature] = []
        self._places: list[int] = []  # For each feature, the place in `distinct` of its original.
        place_of: dict[int, int] = {}
        for feature in features:
            first = by_key.get(sample.original.get(feature.key, feature.key), feature) if look else feature
            if type(first.estimate) is not type(feature.estimate) or not np.array_equal(
                first.table.counts, feature.table.counts
            ):
                first = feature
            if id(first) not in place_of:
                place_of[id(first)] = len(self.distinct)
                self.distinct.append(first)
            self._places.append(place_of[id(first)])

    def shared_out(self, tuning: Tuning) -> Tuning:
        """The tuning of the distinct features and any joins after them, as one of all the features."""
        sizes = Counter(self._places)
        features = [_part(tuning.features[place], sizes[place]) for place in self._places]
        return replace(tuning, features=(*features, *tuning.features[len(self.distinct) :]))


def _part(fit: FeatureFit, copies: int) -> FeatureFit:
    slopes = None if fit.slopes is None else fit.slopes / copies
    return replace(
        fit, coefficients=tuple(coefficient / copies for coefficient in fit.coefficients), slopes=slopes
    )
