"""Short strings such as job titles or merchants: each counts as itself and, if tuned, by its words too."""

from tallybayes.core.counting import Labelled
from tallybayes.core.keys import Key, Levels, Text
from tallybayes.core.plan import Settings
from tallybayes.families.categorical import Categorical


class ShortText(Categorical):
    keyed_by = (Levels, Text)
    has_words = True

    def keys(self, column: str, sample: Labelled, settings: Settings) -> list[Key]:
        words = [Text(column, of_levels=True)] if settings.method == "tuned" else []
        return [Levels(column), *words]
