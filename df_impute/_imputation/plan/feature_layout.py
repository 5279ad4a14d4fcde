"""The features that all models of a run share: each column, and its group and panel context."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind
from df_impute._imputation import tuning
from df_impute._imputation.methods.persistence import Persistence
from df_impute._imputation.methods.task import Predictors, Target
from df_impute._imputation.plan.nesting import Units, at_rows
from df_impute._imputation.plan.outliers import fences
from df_impute._imputation.plan.reach import reach_of
from df_impute._imputation.plan.roles import Roles
from df_impute._imputation.plan.waves import Waves
from df_impute._imputation.request import Request
from df_impute._numerics.binning import Binning, Features
from df_impute._numerics.linear.term_table import MAX_DUMMIES, TermTable
from df_impute._schema.questionnaire import Questionnaire


@dataclass(frozen=True)
class Feature:
    """`compute` makes it from all values of its source column; None means those values as they are.

    `within` names the units in which it is constant. `tells_own` is true if it holds a row's own
    value, so that it cannot predict its source. `waves` says which of a person's waves it reads.
    """

    label: str
    source: str
    binning: Binning
    nullable: bool
    compute: Callable[[Floats], Floats] | None = None
    within: tuple[str, ...] = ()
    tells_own: bool = True
    waves: Literal["own", "previous", "next", "other", "earlier"] = "own"


class FeatureLayout:
    """Numbers the features: the columns first, then their contexts, and perhaps a spare one.

    A context is what the other rows of a group or person say about a column. Sets of features are
    passed around as (features,) masks.

    Attributes
    ----------
    list : the features in that order, without the spare one.
    place : the number of each column's own feature.
    of_source : the numbers of all features that are made from each column.
    observed : the features' values before any imputation.
    design : the terms that linear models make of them.
    shrunken : (features,) clusters and labels with many levels, which get random effects.
    redundant : (features,) contexts that most models leave out, since others say the same.
    teaches : (rows,) the rows that models may learn from, or None for all.
    by_default : the columns that the default method draws.
    units : the groups and then the persons, as far as they are declared.
    """

    def __init__(self, questionnaire: Questionnaire, request: Request, roles: Roles) -> None:
        self.schema = schema = questionnaire.schema
        self.table = table = questionnaire.resolved
        self.teaches = request.teaches
        self.roles = roles
        self.by_default = [name for name in roles.drawn if request.method_for(name) == "auto"]
        self._request = request
        self._followers = questionnaire.followers

        nesting = [name for name in (schema.group, schema.panel and schema.panel[0]) if name]
        self.units = [Units.of(table[name]) for name in nesting]
        self.waves = Waves(self.units[-1], table[schema.panel[1]].values) if schema.panel else None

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
            feature.within == person or feature.waves == "earlier"
            for feature in self.list[len(self.place) :]
        ]

    def target(self, name: str) -> Target:
        """What methods need to know of a column. Only the default uses reach and persistence."""
        column = self.table[name]
        place = self.place[name]
        teaches = self.teaching(column.observed)
        learns = True if self.teaches is None else self.teaches
        target = Target(column, self.list[place].binning, place, teaches, learns)
        if name not in self.by_default:
            return target
        others = self.allowed_predictors(name) - {name, *self._followers(name)}
        own_context = self.context_of(name) & ~self.redundant
        predictors = self.predictors(self.mask(others) | own_context)
        reach = reach_of(target, self.observed, predictors, np.flatnonzero(column.missing))
        persistence = None
        if self.waves is not None and self.unit_of(name) is None:
            adjacent = self.waves.adjacent(column.answered)
            persistence = Persistence.find(column, adjacent, self.waves.trend(column), teaches)
        return replace(target, reach=reach, persistence=persistence)

    def allowed_predictors(self, name: str) -> set[str]:
        """The columns that the user lets predict this one."""
        predicting = self.roles.predicting
        return set(predicting).intersection(self._request.predictors.get(name, predicting))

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

    def past_of(self, name: str) -> Mask:
        """The features that hold a column's values in a person's earlier waves."""
        chosen = np.zeros(len(self.observed.binnings), dtype=bool)
        for place in self.of_source[name]:
            chosen[place] = self.list[place].waves in ("previous", "earlier")
        return chosen

    def constant_in(self, units: Units) -> Mask:
        """The features that have one value in each of these units."""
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
        """Those of these rows that models may learn from."""
        return rows if self.teaches is None else rows & self.teaches

    def _own(self, column: Column) -> Feature:
        """The feature that holds a column's own values."""
        schema = self.schema
        name = column.name
        if name in (*schema.strata, *schema.nesting):
            return self._design_feature(column)
        values = column.values if self.teaches is None else column.values[self.teaches]
        if column.low is not None and column.high is not None and not column.kind.has_levels:
            # The bins must also cover brackets in which nobody gave an exact amount.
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
        if name in self.roles.changing and len(known := values[~np.isnan(values)]):
            # A draw beyond the observed range must not push other columns beyond theirs.
            low, high = np.clip([known.min(), known.max()], *limits).tolist()
            binning = replace(binning, ends=(low, high))
        return Feature(name, name, binning, nullable, within=within)

    def _design_feature(self, column: Column) -> Feature:
        """A stratum or cluster as a category. PSUs may be numbered anew within each stratum."""
        schema = self.schema
        name = column.name
        outer: tuple[str, ...] = ()
        if name in schema.psu:
            outer = schema.strata + schema.psu[: schema.psu.index(name)]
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
        """What the other rows of a group or person say about a column."""
        for units in self.units:
            if units.name in own.within:
                continue
            for mean in self._means(own, units.mean, f"mean in {units.name}", own.nullable):
                yield replace(mean, within=(units.name,))
            if self.waves is not None and units is self.waves.persons:
                yield from self._other_waves(own, self.waves)

    def _other_waves(self, own: Feature, waves: Waves) -> Iterator[Feature]:
        name = own.source
        # Of two waves, the mean of the others is the adjacent one already, except for labels.
        if waves.count > 2 or own.binning.kind is Kind.NOMINAL:
            previous = partial(at_rows, waves.previous)
            following = partial(at_rows, waves.next)
            adjacent = Feature(name, name, own.binning, nullable=True, tells_own=False)
            yield replace(
                adjacent, label=f"{name} (previous wave)", compute=previous, waves="previous"
            )
            yield replace(adjacent, label=f"{name} (next wave)", compute=following, waves="next")
        others = partial(waves.persons.mean, others=True)
        for mean in self._means(own, others, "other waves", nullable=True):
            yield replace(mean, tells_own=False, waves="other")
        if waves.count > 2 and name in self.roles.drawn:
            for mean in self._means(own, waves.earlier_mean, "earlier waves", nullable=True):
                yield replace(mean, tells_own=False, waves="earlier")

    def _means(
        self, own: Feature, mean: Callable[..., Floats], label: str, nullable: bool
    ) -> Iterator[Feature]:
        """The mean of a number, or the shares of a label's commoner levels."""
        column = self.table[own.source]
        binning = own.binning
        levels: list[float | None] = [None]
        if binning.lookup is not None and column.kind is not Kind.ORDINAL:
            # The commonest level is the reference, and the last bin is that of nulls.
            by_size = np.argsort(-binning.counts[:-1], kind="stable")
            common = by_size[1 : 1 + tuning.SHARES_PER_COLUMN]
            levels = [float(np.argmax(binning.lookup == code)) for code in common]
        for level in levels:
            compute = partial(mean, level=level)
            if self.teaches is not None:
                compute = partial(_unseen_by, self.teaches, compute)
            values = compute(column.values)[self.teaching(~column.skipped)]
            means = Binning.of(Kind.CONTINUOUS, values)
            yield Feature(f"{own.source} ({label})", own.source, means, nullable, compute)


def _fixed(values: Floats, _: Floats) -> Floats:
    return values


def _unseen_by(teaches: Mask, compute: Callable[[Floats], Floats], values: Floats) -> Floats:
    """A context in which the rows that teach see nothing of the others."""
    return np.where(teaches, compute(np.where(teaches, values, np.nan)), compute(values))
