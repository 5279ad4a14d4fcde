"""Columns that must be drawn as a block where they are missing together.

Near-copies, and columns that share a rule, hold each other in place if each is drawn given the
other. So the first is drawn without the rest, and the rest given the first.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from df_impute.imputation.copies import Recode, near_copies
from df_impute.imputation.layout import Layout
from df_impute.schema.questionnaire import Questionnaire

# Below this share of the holes, a frozen row here and there cannot move an estimate.
_SHARED_HOLES = 0.02


class Links:
    """Both dicts have an entry for each incomplete column that the models know.

    Attributes
    ----------
    copies : the near-copies of a column
    partners : the columns that it is drawn with
    """

    def __init__(self, questionnaire: Questionnaire, layout: Layout) -> None:
        self.questionnaire, self.layout, self.table = questionnaire, layout, layout.table
        names = [name for name in layout.place if name not in questionnaire.formulas]
        names = [name for name in names if self.table[name].missing.any()]
        self.copies: dict[str, list[str]] = {name: [] for name in names}
        self.partners: dict[str, list[str]] = {name: [] for name in names}
        places = [layout.place[name] for name in names]
        for a, b in near_copies(layout.observed, places, layout.teaches) if len(names) > 1 else ():
            _join(self.copies, names[a], names[b])
            if self._often_missing_together(names[a], names[b]):
                _join(self.partners, names[a], names[b])
        for tied in self._tied_by_rules():
            for first, second in combinations(tied, 2):
                _join(self.partners, first, second)

    def recode(self, source: str, result: str) -> Recode | None:
        return Recode.find(self.table[source], self.table[result], self.layout.teaches)

    def notes(self) -> dict[str, str]:
        return {
            name: f"drawn as a block with its near-copy {', '.join(together)}"
            for name in self.layout.roles.drawn
            if (together := [other for other in self.copies[name] if other in self.partners[name]])
        }

    def _often_missing_together(self, first: str, second: str) -> bool:
        a, b = self.table[first].missing, self.table[second].missing
        fewest = min(np.count_nonzero(a), np.count_nonzero(b))
        return bool(np.count_nonzero(a & b) > _SHARED_HOLES * fewest)

    def _tied_by_rules(self) -> Iterator[list[str]]:
        """The drawn columns behind each rule, and behind each derived column that was observed."""
        questionnaire, drawn = self.questionnaire, self.layout.roles.drawn
        observed = [
            (name,)
            for name in questionnaire.formulas
            for source in inputs_of(name, questionnaire)
            if (questionnaire.table[name].observed & self.table[source].missing).any()
        ]
        for names in (*(rule.names for rule in questionnaire.rules), *observed):
            inputs = [n for name in names for n in (name, *inputs_of(name, questionnaire))]
            yield [name for name in dict.fromkeys(inputs) if name in drawn]


def inputs_of(name: str, questionnaire: Questionnaire) -> list[str]:
    """What a derived column is computed from, at any depth."""
    found = [name]
    for derived in found:
        if formula := questionnaire.formulas.get(derived):
            found += [source for source in formula.names if source not in found]
    return found[1:]


def _join(graph: dict[str, list[str]], first: str, second: str) -> None:
    if second not in graph[first]:
        graph[first].append(second)
        graph[second].append(first)
