"""The data of a response model: who was asked, and their flags and covariates."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._arrays.grouping import labels_at, renumber
from df_impute._estimation.regression.single_fit import ParameterLayout, Solution
from df_impute._formulas.factors import Categories
from df_impute._formulas.formula import Formula
from df_impute._formulas.model_matrix import ModelMatrix
from df_impute._formulas.outcome_coding import OutcomeCoding
from df_impute._frames.encoding import Reading, check_names
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.state import State
from df_impute._imputation.impute import read_request
from df_impute._numerics.linear.families import Rows
from df_impute._response_model.gibbs_sampler import CovariatePlan, current
from df_impute._response_model.marginal_effects import Variable
from df_impute._schema.coercion import Columns, names_in
from df_impute._schema.three_valued_logic import UNKNOWN
from df_impute._validation.validation import Validated
from df_impute.errors import DataError, SchemaError, few, warn

_MOST_STEPS = 20  # a number that enters through a step function is compared at so many values


class Participation:
    """A formula read against a survey.

    Attributes
    ----------
    rows : the rows that were asked to take part. The other arrays have one line for each.
    y : 1, 0 or NaN.
    x : the model matrix, with random values in its holes.
    complete : the rows that have no holes.
    group : each row's group, numbered from 0, or None.
    """

    def __init__(
        self, frame: Any, validated: Validated, text: str, auxiliary: Columns, method: Any
    ) -> None:
        self.frame = frame
        self.questionnaire = validated.questionnaire
        self.schema = self.questionnaire.schema
        table = self.questionnaire.resolved
        self.formula = formula = Formula(text)
        self.names = list(dict.fromkeys(n for f in formula.factors.values() for n in f.names))
        helpers = names_in(auxiliary)
        self._check_columns([*self.names, *helpers])
        asked = ~np.any([table[name].skipped for name in formula.outcome.names], axis=0)
        self.rows = rows = np.flatnonzero(asked)
        flag = self._read_flags(table)

        # Plan how to draw the covariates, from the columns of the model alone.
        used = self.schema.with_ancestors([*formula.names, *helpers])
        unused = [name for name in table if name not in (*used, self.schema.group)]
        if isinstance(method, Mapping):
            method = dict.fromkeys(used, "cart") | dict(method)
        request = read_request(validated, method, exclude=unused)
        self.plan = CovariatePlan(self.questionnaire, replace(request, teaches=asked), flag)
        if lost := [name for name in (*self.names, *helpers) if name in request.left_out]:
            raise DataError(f"{few(lost)} looks like an id or free text. Declare it in nominal=.")
        if flag is not None:
            self._settle_flags(flag)

        # One random filling of the holes settles the terms of the model.
        self.filled = current(self.plan.begin(np.random.SeedSequence(0)), self.names, rows)
        self.matrix = ModelMatrix(formula, lambda: [(self.filled, rows)])
        self.terms = self.matrix.columns
        self.x = self.matrix.build(self.filled, rows)
        self.complete = ~np.isnan(self.y)
        for name in self.names:
            self.complete &= ~table[name].missing[rows]
        self.group = self._groups()
        self._check_terms()

    def column(self, name: str) -> Column:
        """Any column of the frame, even an id."""
        found = self.questionnaire.resolved.get(name)
        return found or Reading(self.frame, self.schema, [name]).table[name]

    def variables(self) -> tuple[dict[str, Variable], list[str]]:
        """The columns that have a marginal effect, and the names of those effects."""
        factors = self.formula.factors
        columns_by_term = []
        for term in self.formula.terms:
            parts = [factors[part.expr] for part in term.factors if part.expr in factors]
            columns_by_term.append({name for factor in parts for name in factor.names})

        found = {}
        labels = []
        for name, column in self.filled.items():
            seen = np.unique(column.values[self.rows])
            own_factors = [factor for factor in factors.values() if name in factor.names]
            values = [factor.evaluate(self.filled, self.rows) for factor in own_factors]
            as_levels = column.kind.has_levels or f"C({name})" in factors
            # A number that enters through a step function, as in I(age > 65), has no derivative.
            in_steps = any(
                isinstance(value, Categories) or len(np.unique(value.values)) <= 2
                for value in values
            )
            additive = all(len(names) == 1 for names in columns_by_term if name in names)
            if as_levels or len(seen) == 2 or (in_steps and len(seen) <= _MOST_STEPS):
                found[name] = Variable(name, seen, additive)
                first, *others = labels_at(column, seen)
                is_dummy = first == 0 and others == [1] and name in self.terms
                labels += [name] if is_dummy else [f"{name}[T.{label}]" for label in others]
            elif not in_steps:
                linear = additive and len(values) == 1 and name in self.terms
                place = self.terms.index(name) if linear else None
                found[name] = Variable(name, None, additive, place)
                labels.append(name)
        return found, labels

    def _check_columns(self, covariates: list[str]) -> None:
        schema = self.schema
        outcome = self.formula.outcome
        if carried := [name for name in (*outcome.names, *covariates) if name in schema.ids]:
            raise SchemaError(f"{few(carried)} is declared in ids=, so it cannot be modelled.")
        check_names([*outcome.names, *covariates], list(self.questionnaire.table))
        for name in covariates:
            if set(outcome.names) & set(schema.with_ancestors([name])):
                raise SchemaError(
                    f"{name!r} follows from {outcome.text!r}, so it cannot explain it. Use columns "
                    "that exist for those who did not take part too."
                )

    def _read_flags(self, table: ArrayTable) -> str | None:
        """Set `y`, `codes` and `note`. Returns the flag's column if it has holes to fill."""
        factor = self.formula.outcome
        rows = self.rows
        known = ~np.any([np.isnan(table[name].values[rows]) for name in factor.names], axis=0)
        if not known.any():
            raise DataError(f"{factor.text!r} has no value. It must say who took part.")
        if factor.lookup and len(table[factor.text].support) > 2:
            raise DataError(
                f"{factor.text!r} has more than two values, and must say who took part. Name that "
                f'event, as in "I({factor.text} == ...) ~ ...".'
            )
        outcome = OutcomeCoding(factor, "probit", lambda: [(table, rows[known])])
        self.note = outcome.note
        self.y = np.full(len(rows), np.nan)
        self.y[known] = outcome.read(table, rows[known])
        if np.ptp(self.y[known]) == 0:
            raise DataError(
                f"{factor.text!r} is the same in every row. The frame needs a row for everyone who "
                "was sampled, whether or not they took part."
            )
        examples = rows[[np.argmax(self.y == value) for value in (0, 1)]]
        self.codes = table[factor.names[0]].values[examples]
        if known.all():
            return None
        if not factor.lookup or factor.text in self.schema.derived:
            raise DataError(
                f"{factor.text!r} is computed, and is unknown in rows {few(rows[~known])}. Make it "
                "a column of its own with pipe, so that its holes can be drawn."
            )
        undetermined = np.flatnonzero(self.questionnaire.known[factor.text].asked == UNKNOWN)
        if len(undetermined):
            raise DataError(
                f"The filter of {factor.text!r} is undetermined in rows {few(undetermined)}. "
                "Settle whether they were asked to take part, or drop them."
            )
        return factor.text

    def _settle_flags(self, flag: str) -> None:
        """An answer that only a participant can have given settles a missing flag."""
        unknown = np.flatnonzero(np.isnan(self.y))
        rows = self.rows[unknown]
        state = State(self.questionnaire, self.plan.layout)
        guard = Guard(self.questionnaire, flag, rows)
        no, yes = (guard.allows(state, rows, np.full(len(rows), code)) for code in self.codes)
        settled = no != yes  # the rules allow only one of the two
        self.y[unknown[settled]] = yes[settled]

    def _groups(self) -> Ints | None:
        name = self.schema.group
        if name is None:
            return None
        group, examples = renumber(self.column(name).values[self.rows])
        if not 1 < len(examples) < len(self.rows):
            raise DataError(
                f"A random intercept needs several groups, and some with several rows. {name!r} "
                f"has {len(examples):,} for {len(self.rows):,} rows. Declare the survey without it."
            )
        return group

    def _check_terms(self) -> None:
        """Refuse the terms that the data cannot estimate."""
        known = ~np.isnan(self.y)
        terms = np.array(self.terms)
        if not len(terms):
            raise SchemaError(f"{self.formula.text!r} has no terms. Write at least '~ 1'.")
        solution = self.maximum_likelihood(np.flatnonzero(known))
        if solution.aliased.any():
            raise DataError(
                f"{few(terms[solution.aliased])} is constant, or a combination of earlier terms, "
                "among the rows with a known flag. Drop it, or merge rare levels."
            )
        if solution.unbounded.any():
            warn(
                f"{few(terms[solution.unbounded])} predicts {self.formula.outcome.text!r} "
                "perfectly in some rows, so only the prior bounds it. Merge rare levels, or set "
                "prior_precision=."
            )
        for name in self.names:
            seen = ~self.questionnaire.resolved[name].missing[self.rows]
            if not all(seen[self.y == value].any() for value in (0, 1)):
                raise DataError(
                    f"{name!r} is not observed both for some who took part and for some who did "
                    "not, so the data cannot compare them on it. Drop it."
                )

    def maximum_likelihood(self, which: Ints) -> Solution:
        data = Rows(self.x[which], self.y[which], np.ones(len(which)))
        return Solution.of(ParameterLayout("probit", len(self.terms)), data)
