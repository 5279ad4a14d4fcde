"""Columns that must be drawn as a block where they are missing together.

Near-copies, and columns that share a rule, hold each other in place if each is drawn given the
other. So the first is drawn without the rest, and the rest given the first.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._imputation import tuning
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._imputation.plan.near_copies import (
    Recode,
    copies_given_others,
    near_copies,
    some_rows,
)
from df_impute._imputation.plan.never_meet import CommonAnswers, NeverMeet, among
from df_impute._imputation.plan.visit_order import components
from df_impute._schema.questionnaire import Questionnaire


class Links:
    """Both dicts have an entry for each incomplete column that the models know.

    Attributes
    ----------
    copies : the near-copies of a column
    partners : the columns that it is drawn with
    never_meet : the columns with answers that never meet with its own. Only the default heeds them.
    """

    def __init__(self, questionnaire: Questionnaire, layout: FeatureLayout) -> None:
        self.questionnaire = questionnaire
        self.layout = layout
        self.table = layout.table
        names = [name for name in layout.place if name not in questionnaire.formulas]
        names = [name for name in names if self.table[name].missing.any()]
        self.copies: dict[str, list[str]] = {name: [] for name in names}
        self.partners: dict[str, list[str]] = {name: [] for name in names}
        self._recodes: dict[tuple[str, str], Recode | None] = {}
        self._blocks: list[tuple[str, str]] = []
        if len(names) > 1:
            rows = some_rows(len(layout.observed.bins), layout.teaches)
            for a, b in near_copies(layout.observed, [layout.place[n] for n in names], rows):
                _join(self.copies, names[a], names[b])
                self._block(names[a], names[b])
            for first, second in self._copies_given_others(rows):
                self._block(first, second)
        self.never_meet: dict[str, list[NeverMeet]] = {name: [] for name in names}
        self._find_never_meeting()
        for tied in self._tied_by_rules():
            for first, second in combinations(tied, 2):
                _join(self.partners, first, second)

    def recode(self, source: str, result: str) -> Recode | None:
        if (source, result) not in self._recodes:
            found = Recode.find(self.table[source], self.table[result], self.layout.teaches)
            self._recodes[source, result] = found
        return self._recodes[source, result]

    def notes(self) -> dict[str, str]:
        drawn = self.layout.roles.drawn
        return {
            name: f"drawn as a block of near-copies: {', '.join(block)}"
            for block in components(self._blocks, list(self.copies))
            for name in block
            if name in drawn
        }

    def _block(self, first: str, second: str) -> None:
        """Draw two near-copies together, if that matters and no filter sees to it already."""
        followers = self.questionnaire.followers
        if first in followers(second) or second in followers(first):
            return
        first_holes = self.table[first].missing
        second_holes = self.table[second].missing
        fewest = min(np.count_nonzero(first_holes), np.count_nonzero(second_holes))
        if np.count_nonzero(first_holes & second_holes) > tuning.SHARED_HOLES * fewest:
            _join(self.partners, first, second)
            self._blocks.append((first, second))

    def _find_never_meeting(self) -> None:
        layout = self.layout
        by_default = set(layout.by_default)
        if not by_default:
            return
        answers = [
            CommonAnswers.of(
                self.table[name],
                layout.list[place].binning,
                layout.observed.bins[:, place],
                layout.teaches,
            )
            for name, place in layout.place.items()
            if name not in layout.schema.design_columns
        ]
        for pair in among(answers, by_default):
            first = pair.first.name
            second = pair.second.name
            self.never_meet[first].append(pair)
            if second in by_default:
                self.never_meet[second].append(pair.reversed())
                if pair.share > tuning.BINDING_SHARE:
                    self._block(first, second)

    def _copies_given_others(self, rows: Ints) -> list[tuple[str, str]]:
        """Pairs of incomplete amounts that fix each other once some other amounts are known."""
        layout = self.layout
        formulas = self.questionnaire.formulas
        names = [n for n in layout.place if not (self.table[n].kind.has_levels or n in formulas)]
        holey = [i for i, name in enumerate(names) if name in self.copies]
        if len(holey) < 2 or len(names) < 3:
            return []
        places = np.array([layout.place[name] for name in names])
        numbers = layout.observed.numbers[places[:, None], rows]
        pairs = copies_given_others(numbers, holey)
        return [(names[a], names[b]) for a, b in pairs if names[b] in self.copies]

    def _tied_by_rules(self) -> Iterator[list[str]]:
        """The drawn columns behind each rule, and behind each derived column that was observed."""
        questionnaire = self.questionnaire
        drawn = self.layout.roles.drawn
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
    for derived in found:  # which grows as it is read
        formula = questionnaire.formulas.get(derived)
        if formula:
            found += [source for source in formula.names if source not in found]
    return found[1:]


def _join(graph: dict[str, list[str]], first: str, second: str) -> None:
    if second not in graph[first]:
        graph[first].append(second)
        graph[second].append(first)
