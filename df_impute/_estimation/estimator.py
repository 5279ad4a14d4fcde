"""What every estimator starts from: the completed frames, the design, `by`, `where` and `df`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from df_impute._display.codebook import Codebook
from df_impute._estimation.design.calibrated_frames import with_calibrated_weights
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.pooling.rubins_rules import Pooled
from df_impute._estimation.unfilled_holes import OnHoles
from df_impute._estimation.unimputed import Unimputed
from df_impute._estimation.universe import Universe
from df_impute._frames.libraries import Library
from df_impute._imputation.completed_frames import Completed, check_unseen_columns
from df_impute._schema.coercion import Columns, names_in
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import parse
from df_impute.errors import DataError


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
    on_holes: OnHoles = "warn"

    def __post_init__(self) -> None:
        if self.completed.best_guesses:
            raise DataError(
                "These frames hold single best guesses, which hide the uncertainty of the missing "
                "values and cannot be pooled. Impute with a method that draws, such as the default."
            )
        if self.imputed and len(self.completed) < 2:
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

    @property
    def imputed(self) -> bool:
        """The frames are imputations, and not a survey's own data."""
        return not isinstance(self.completed, Unimputed)

    @property
    def _sample_in_use(self) -> Sample:
        if self.on_holes == "drop" and self.sample.calibration is not None:
            return replace(self.sample, omits_holes=True)
        return self.sample

    def frame(self, i: int) -> Any:
        """Frame i as a user's function should see it, with any calibrated weights."""
        return with_calibrated_weights(self.completed, self._sample_in_use).frame(i)

    def universe(self, names: Iterable[str], *, together: bool = True) -> Universe:
        """The rows and domains in which an analysis of these columns runs.

        A model needs its columns `together`, whereas each of several means has rows of its own.
        """
        names = list(names)
        by = names_in(self.by) if self.by is not None else []
        if isinstance(self.completed, Unimputed):
            conditions = parse(self.where).names if self.where is not None else ()
            self.completed.check([*names, *by, *conditions])
        else:
            check_unseen_columns(self.completed, self.schema, names)
        sample = self._sample_in_use
        if sample.omits_holes:
            # A row with a hole in a margin is no complete case, and the others are calibrated.
            names += sample.margins_with_holes(self.completed.table(0, sample.columns))
        return Universe(
            self.completed.table,
            len(self.completed),
            self.schema,
            sample,
            names,
            by,
            self.where,
            on_holes=self.on_holes,
            together=together,
        )

    def wrap(
        self,
        pooled: Pooled,
        title: str,
        notes: Sequence[str],
        by: tuple[str, ...] = (),
        **about: Any,
    ) -> Estimates[Any]:
        """The result as users get it. `about` holds further fields of `Estimates`."""
        if self.df is not None:
            pooled = pooled.with_df(self.df)
            notes = [*notes, f"Complete-data df were set to {self.df:g}."]
        about["_codebook"] = Codebook.of(self.schema)
        return Estimates(pooled, self.library, title, by=by, notes=tuple(notes), **about)


def check_df(df: float | None) -> None:
    if df is not None and not df > 0:
        raise ValueError(f"df= must be a positive number or infinity, and not {df!r}.")
