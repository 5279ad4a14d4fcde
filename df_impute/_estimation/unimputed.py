"""A survey's own frame, in the place of the completed frames that estimators read."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from df_impute._arrays.columns import ArrayTable, Column
from df_impute._data_checks import advice
from df_impute._frames.decoding import Writer
from df_impute._frames.encoding import check_names, encode
from df_impute._frames.libraries import names_of
from df_impute._imputation.long_data import warn_of_repeated_ids, warn_of_stacked_imputations
from df_impute._imputation.omitted_predictors import Omissions
from df_impute._validation.validation import Validated


class Unimputed:
    """One frame, with its codes, filters and derived columns applied. It may still have holes."""

    best_guesses = False
    omissions = Omissions()

    def __init__(self, source: Any, validated: Validated) -> None:
        self.source = source
        self.schema = validated.schema
        self._validated = validated
        self._checked: set[str] = set()
        self._resolved = validated.questionnaire.resolved

    def __len__(self) -> int:
        return 1

    def check(self, names: Iterable[str]) -> None:
        """Refuse or warn of what `impute` would have: undeclared codes, and undeclared clusters."""
        names = list(names)
        if not self._checked:
            warn_of_stacked_imputations(self.source, names)
            advice.warn_of_clusters(self.source, self.schema)
            warn_of_repeated_ids(self.source, self.schema)
        # A code in a column is in whatever is derived from it too.
        unchecked = set(self.schema.with_ancestors(names)) - self._checked
        self._checked |= unchecked
        advice.check_analysis(self._validated, unchecked)

    def frame(self, i: int) -> Any:
        """The frame with nulls in the place of codes, and with its derived columns."""
        return self._writer.write(self._resolved.values())

    def table(self, i: int, names: Iterable[str]) -> ArrayTable:
        names = list(names)
        check_names(names, [*names_of(self.source), *self._resolved])
        # Validation does not read the ids.
        unread = [name for name in names if name not in self._resolved]
        columns = self._resolved | (encode(self.source, self.schema, unread) if unread else {})
        return {name: _without_brackets(columns[name]) for name in names}

    @cached_property
    def _writer(self) -> Writer:
        return Writer(self.source, self._validated.reading.table)


def _without_brackets(column: Column) -> Column:
    """To an estimator, an answer in brackets is a hole like any other."""
    return column if column.low is None else replace(column, low=None, high=None)
