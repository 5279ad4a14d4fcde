"""The features that all models of a run share: each column, and its group and panel context."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind
from df_impute._imputation.methods.task import Predictors, Target
from df_impute._imputation.plan.nesting import Units, at_rows
from df_impute._imputation.plan.outliers import fences
from df_impute._imputation.plan.roles import Roles
from df_impute._imputation.request import Request
from df_impute._numerics.binning import Binning, Features
from df_impute._numerics.linear.term_table import MAX_DUMMIES, TermTable
from df_impute._schema.questionnaire import Questionnaire

_SHARES_PER_COLUMN = 3
_TWINS = 0.98


@dataclass(frozen=True)
class Feature:
    """`compute` makes it from all values of its source column; None means those values as they are.

    `within` names the units in which it is constant. `tells_own` is true if it holds a row's own
    value, so that it cannot predict its source.
    """

    label: str
    source: str
    binning: Binning
    nullable: bool
    compute: Callable[[Floats], Floats] | None = None
    within: tuple[str, ...] = ()
    tells_own: bool = True


class FeatureLayout:
    def __init__(self, questionnaire: Questionnaire, request: Request, roles: Roles) -> None:
        self.schema = schema = questionnaire.schema
        self.table = table = questionnaire.resolved
        self.teaches, self.roles = request.teaches, roles
        nesting = [name for name in (schema.group, schema.panel and schema.panel[0]) if name]
        self.units = [Units.of(table[name]) for name in nesting]
        columns = [table[name] for name in dict.fromkeys((*roles.predicting, *roles.drawn))]
        self.list = [self._own(column) for column in columns]
        self.place = {feature.source: place for place, feature in enumerate(self.list)}
        for own in list(self.list) if self.units else ():
            if own.source in roles.predicting and own.source not in schema.design_columns:
                self.list += self._context(own)
        n_rows = len(next(iter(table.values())).values) if table else 0
        values = [table[feature.source].values for feature in self.list]
        values = [f.compute(x) if f.compute else x for f, x in zip(self.list, values, strict=True)]
        # One more feature, last, is room for the prediction of an outcome model.
        normal = Binning.of(Kind.CONTINUOUS, np.linspace(-(3**0.5), 3**0.5, 99))
        spare = [normal] if request.analysis or self.units else []
        self.observed = Features.of(
            [*(feature.binning for feature in self.list), *spare],
            [*values, *(np.zeros(n_rows) for _ in spare)],
            n_rows,
        )
        self.of_source: dict[str, list[int]] = {}
        for place, feature in enumerate(self.list):
            self.of_source.setdefault(feature.source, []).append(place)
        self.shrunken = self.observed.unordered & (self.observed.n_bins > MAX_DUMMIES + 1)
        self.shrunken[[self.place[n] for n in schema.nesting if n in self.place]] = True
        nullable = np.array([*(feature.nullable for feature in self.list), *(False for _ in spare)])
        self.design = TermTable.of(self.observed, nullable, self.shrunken)
        self._tells_own: Mask = np.array(
            [f.tells_own for f in self.list] + [True] * len(spare), bool
        )
        # For a single wave, a person's mean adds nothing to that wave and the mean of the others.
        person = schema.panel[:1] if schema.panel else None
        self.redundant: Mask = np.zeros_like(self._tells_own)
        self.redundant[len(self.place) : len(self.list)] = [
            feature.within == person for feature in self.list[len(self.place) :]
        ]

    @cached_property
    def zeros(self) -> dict[str, Ints]:
        """For each amount whose zero stands apart, the rows that hold it."""
        apart = (own.source for own in self.list[: len(self.place)] if own.binning.zero_apart)
        return {name: np.flatnonzero(self.table[name].values == 0) for name in apart}

    def has_twin(self, name: str) -> bool:
        """Whether another amount is all but the same as this one, except at its `zeros`."""
        numbers, place = self.observed.numbers[: len(self.place)], self.place[name]
        rows = np.flatnonzero(self.teaching(self.table[name].values > 0))
        x = np.nan_to_num(numbers[:, rows[:: 1 + len(rows) // 2000]]).astype(np.float64)
        x -= x.mean(axis=1, keepdims=True)
        sizes = np.linalg.norm(x, axis=1)
        twins = np.flatnonzero(x @ x[place] > _TWINS * sizes * sizes[place])
        there = (self.table[self.list[twin].source].values[self.zeros[name]] for twin in twins)
        return any(np.mean(values > 0) > 0.5 for values in there)

    def target(self, name: str) -> Target:
        column, place = self.table[name], self.place[name]
        learns = True if self.teaches is None else self.teaches
        return Target(
            column, self.list[place].binning, place, self.teaching(column.observed), learns
        )

    def unit_of(self, name: str) -> Units | None:
        """The widest units within which a column is constant."""
        within = self.list[self.place[name]].within
        return next((units for units in self.units if units.name in within), None)

    def mask(self, names: Collection[str]) -> Mask:
        """The features that come from these columns."""
        chosen = np.zeros(len(self.observed.binnings), dtype=bool)
        chosen[[place for name in names for place in self.of_source.get(name, ())]] = True
        return chosen

    def context_of(self, name: str) -> Mask:
        """The features that hold a column's values in other rows."""
        return self.mask([name]) & ~self._tells_own

    def constant_in(self, units: Units) -> Mask:
        chosen = np.zeros(len(self.observed.binnings), dtype=bool)
        chosen[: len(self.list)] = [units.name in feature.within for feature in self.list]
        return chosen

    def predictors(self, chosen: Mask) -> Predictors:
        return Predictors(
            np.flatnonzero(chosen & ~self.shrunken),
            np.flatnonzero(chosen & self.shrunken),
            self.design.keep(chosen[self.design.sources]),
        )

    def refresh(self, features: Features, name: str, rows: Ints, values: Floats) -> None:
        """Bring the features of a column up to date, after its `values` changed in `rows`."""
        for place in self.of_source.get(name, ()):
            if compute := self.list[place].compute:
                features.update(place, slice(None), compute(values))
            else:
                features.update(place, rows, values[rows])

    def teaching(self, rows: Mask) -> Mask:
        return rows if self.teaches is None else rows & self.teaches

    def _own(self, column: Column) -> Feature:
        schema, name = self.schema, column.name
        if name in (*schema.strata, *schema.nesting):
            return self._design_feature(column)
        values = column.values if self.teaches is None else column.values[self.teaches]
        if column.low is not None and column.high is not None and not column.kind.has_levels:
            ends = np.concatenate((column.low, column.high))
            values = np.concatenate((values, np.unique(ends[np.isfinite(ends)])))
        always_filled = name in self.roles.drawn and name not in schema.parents
        nullable = bool((column.skipped if always_filled else np.isnan(column.values)).any())
        within = tuple(
            units.name
            for units in self.units
            if units.is_constant(column, schema.constant.get(name) == units.name)
        )
        others = (self.table[other] for other in self.roles.predicting)
        limits = fences(column, others, self.teaches)
        binning = Binning.of(column.kind, values, len(column.levels), limits)
        return Feature(name, name, binning, nullable, within=within)

    def _design_feature(self, column: Column) -> Feature:
        """A stratum or cluster as a category. PSUs may be numbered anew within each stratum."""
        schema, name = self.schema, column.name
        outer = schema.strata if name in schema.psu else ()
        outer += schema.psu[: schema.psu.index(name)] if name in schema.psu else ()
        codes = Units.of(column).of_row
        for other in outer:
            combined = codes * len(codes) + Units.of(self.table[other]).of_row
            codes = Units.of(replace(column, values=combined.astype(np.float64))).of_row
        values = np.where(codes < 65_000, codes, np.nan)  # bins are 16 bits wide
        binning = Binning.of(Kind.NOMINAL, values, len(codes))
        within = tuple(
            u.name for u in self.units if u.name != name and u.is_constant(column, False)
        )
        return Feature(name, name, binning, False, partial(_fixed, values), within)

    def _context(self, own: Feature) -> Iterator[Feature]:
        name, schema = own.source, self.schema
        for units in self.units:
            if units.name in own.within:
                continue
            yield from self._means(own, units, f"mean in {units.name}", others=False)
            if schema.panel and units.name == schema.panel[0]:
                waves = self.table[schema.panel[1]]
                if len(waves.support) > 2 or own.binning.kind is Kind.NOMINAL:
                    for step, word in ((-1, "previous"), (1, "next")):
                        compute = partial(at_rows, units.neighbours(waves.values, step))
                        yield Feature(
                            f"{name} ({word} wave)", name, own.binning, True, compute, (), False
                        )
                yield from self._means(own, units, "other waves", others=True)

    def _means(self, own: Feature, units: Units, label: str, others: bool) -> Iterator[Feature]:
        column, binning = self.table[own.source], own.binning
        levels: list[float | None] = [None]
        if binning.lookup is not None and column.kind is not Kind.ORDINAL:
            common = np.argsort(-binning.counts[:-1], kind="stable")[1 : 1 + _SHARES_PER_COLUMN]
            levels = [float(np.argmax(binning.lookup == code)) for code in common]
        for level in levels:
            compute = partial(units.mean, level=level, others=others)
            if self.teaches is not None:
                compute = partial(_unseen_by, self.teaches, compute)
            means = Binning.of(
                Kind.CONTINUOUS, compute(column.values)[self.teaching(~column.skipped)]
            )
            within = () if others else (units.name,)
            nullable = own.nullable or others
            yield Feature(
                f"{own.source} ({label})", own.source, means, nullable, compute, within, not others
            )


def _fixed(values: Floats, _: Floats) -> Floats:
    return values


def _unseen_by(teaches: Mask, compute: Callable[[Floats], Floats], values: Floats) -> Floats:
    """A context in which the rows that teach see nothing of the others."""
    return np.where(teaches, compute(np.where(teaches, values, np.nan)), compute(values))
