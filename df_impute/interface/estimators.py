"""The work behind the estimators of `MultiplyImputed`: check arguments, call down, wrap."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from df_impute.errors import DataError, SchemaError, few, warn
from df_impute.estimation import joint
from df_impute.estimation.descriptive import Statistic
from df_impute.estimation.design import Sample
from df_impute.estimation.pooling import Pooled
from df_impute.estimation.scales import Scale
from df_impute.estimation.summaries import Target, summarise
from df_impute.estimation.universe import Universe
from df_impute.frames import foreign_tests
from df_impute.frames.completed import Completed, check_unseen_columns
from df_impute.frames.libraries import Library
from df_impute.interface import cautions
from df_impute.interface.estimates import Estimates
from df_impute.linear.fitting import ORDERED, check_family
from df_impute.schema import Declarations, coercion

Columns: TypeAlias = str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Estimator:
    """The completed frames, and the options that every estimator takes."""

    completed: Completed
    schema: Declarations
    sample: Sample
    library: Library
    by: Columns | None = None
    where: str | None = None
    df: float | None = None

    def __post_init__(self) -> None:
        if self.completed.best_guesses:
            raise DataError(
                "These frames hold single best guesses, which hide the uncertainty of the missing "
                "values and cannot be pooled. Impute with a method that draws, such as the default."
            )
        if len(self.completed) < 2:
            raise DataError(
                "One imputation cannot show the uncertainty of the missing values. "
                "Pooling needs at least m=2, and m=15 is a good start."
            )
        check_df(self.df)
        if self.df is None and self.sample.df < 1:
            raise DataError(
                "The design has no degrees of freedom: no stratum has two PSUs. Check strata= and "
                "psu=, merge strata, or pass df=."
            )

    def universe(self, names: Iterable[str]) -> Universe:
        read, by = self.completed.table, names_in(self.by) if self.by is not None else []
        names = list(names)
        check_unseen_columns(self.completed, self.schema, names)
        return Universe(read, len(self.completed), self.schema, self.sample, names, by, self.where)

    def describe(
        self,
        title: str,
        universe: Universe,
        targets: Sequence[Target],
        statistic: Statistic,
        scale: Scale | None = None,
    ) -> Estimates[Any]:
        pooled = summarise(universe, targets, statistic)
        shared = set.intersection(*(set(target.names) for target in targets))
        notes = universe.notes(apart={name for t in targets for name in t.names} - shared)
        related = [(target.names, [*target.names, *universe.selecting]) for target in targets]
        notes += cautions.omitted(self.completed.omissions, related)
        notes += cautions.few_units(self.schema, self.sample, self.df)
        result = self._wrap(pooled, title, notes, tuple(universe.by), scale=scale or Scale())
        if not np.isnan(pooled.std_error).any():
            return result
        labels = np.array(result.labels)
        if len(absent := labels[np.isnan(pooled.estimate)]):
            warn(f"No estimate of {few(absent)}: some imputations leave too few rows or values.")
        if len(bare := labels[np.isnan(pooled.std_error) & ~np.isnan(pooled.estimate)]):
            warn(
                f"No standard error for {few(bare)}: the rows lie in one sampled unit, or a "
                "quantile is their maximum. Merge small domains."
            )
        return result

    def regress(
        self, text: str, family: str, offset: str | None, effects: Any, robust: bool | None
    ) -> Estimates[Any]:
        # formulaic is slow to import.
        from df_impute.frames.formulas import Formula
        from df_impute.interface.models import OwnModel
        from df_impute.interface.regression import Regression

        check_family(family)
        if effects not in (None, "fixed", "random"):
            raise ValueError(f'effects= is "fixed" or "random", and not {effects!r}.')
        if effects and not self.schema.panel:
            raise SchemaError("effects= needs a panel: declare panel=(person, wave).")
        if effects and family != "gaussian":
            raise SchemaError("effects= is for the gaussian family. Others cluster by person.")
        if robust not in (None, True, False):
            raise ValueError(f"robust= is True or False, and not {robust!r}.")
        if robust is not None and not robust and self.sample.declared:
            raise SchemaError(
                "The model's own standard errors are wrong under the declared sample design. "
                "Drop robust=False, or declare no weights=, strata=, psu= or fpc=."
            )
        formula = Formula(text, offset, absorbed_constant=family in ORDERED or effects == "fixed")
        person = self.schema.panel[:1] if effects and self.schema.panel else ()
        universe = self.universe([*formula.names, *person])
        regression = Regression(formula, family, universe, effects, robust)
        title = f"{text}, {f'{effects} effects' if effects else family}"
        about = {"groups": regression.groups, "model": OwnModel(regression)}
        pooled = regression.pooled()
        related = [(formula.names, [*formula.names, *universe.selecting])]
        notes = [*regression.notes, *cautions.omitted(self.completed.omissions, related)]
        if not regression.model_based:
            notes += cautions.few_units(self.schema, self.sample, self.df)
        if self.df is None:
            notes += cautions.rare_terms(regression.rare_terms)
            notes += cautions.dominated_terms(regression.dominated_terms, self.sample.df)
        return self._wrap(pooled, title, notes, tuple(universe.by), **about)

    def pool(self, analysis: Callable[[Any], Any]) -> Estimates[Any]:
        from df_impute.interface.pooled_fits import pool_fits  # which imports formulaic

        pooled, about = pool_fits(analysis, self.completed, self.sample, self.df is not None)
        about["notes"] += cautions.few_units(self.schema, self.sample, self.df)
        return self._wrap(pooled, **about)

    def pool_test(self, test: Callable[[Any], Any]) -> joint.JointTest:
        tests = []
        for i in range(len(self.completed)):
            result = test(self.completed.frame(i))
            tests.append(foreign_tests.read_test(result))
        if not self.sample.independent and foreign_tests.ignores_design(result):
            warn(
                "scipy's tests take rows to be independent and unweighted, so this p-value ignores "
                "the declared design. For a table, use proportion(a, by=b).test(equal=True)."
            )
        if len(dfs := sorted({each.df1 for each in tests})) > 1:
            raise DataError(f"The tests have different df, {few(dfs)}. Merge rare levels.")
        statistics = np.array([each.df1 * each.statistic for each in tests])
        complete_df = min(each.df2 for each in tests)
        if 0 < self.sample.df < complete_df:
            complete_df = self.sample.df
            cautions.few_units(self.schema, self.sample, None)
        return joint.chi_squares(statistics, dfs[0], complete_df)

    def _wrap(
        self,
        pooled: Pooled,
        title: str,
        notes: Sequence[str],
        by: tuple[str, ...] = (),
        **about: Any,
    ) -> Estimates[Any]:
        if self.df is not None:
            pooled = pooled.with_df(self.df)
            notes = [*notes, f"Complete-data df were set to {self.df:g}."]
        return Estimates(pooled, self.library, title, by=by, notes=tuple(notes), **about)


def check_df(df: float | None) -> None:
    if df is not None and not df > 0:
        raise ValueError(f"df= must be a positive number or infinity, and not {df!r}.")


def names_in(columns: Columns) -> list[str]:
    return list(dict.fromkeys(coercion.names(columns)))
