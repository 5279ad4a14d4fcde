"""The estimator of `MultiplyImputed` that doubts the imputations."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Generic, Literal

import numpy as np

from df_impute.estimation.design import Sample
from df_impute.frames.completed import Completed
from df_impute.frames.libraries import Frame, Library
from df_impute.interface.estimators import Columns
from df_impute.interface.schema import Schema
from df_impute.linear.fitting import FamilyName

if TYPE_CHECKING:
    from df_impute.interface.averaged import Averaged


class Doubting(ABC, Generic[Frame]):
    completed: Completed
    schema: Schema
    sample: Sample

    @property
    @abstractmethod
    def _library(self) -> Library: ...

    def missing_indicator(
        self,
        formula: str,
        family: FamilyName = "gaussian",
        *,
        criterion: Literal["bic", "aic", "ric", "wals", "complete", "fill_in", "grand"] = "bic",
        select: bool = False,
        offset: str | None = None,
        flags: Mapping[str, str] | None = None,
        variance: Literal["common", "pattern"] = "common",
        min_rows: int | None = None,
        max_models: int = 2048,
        ignore_design: bool = False,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
        seed: int | np.random.Generator | None = None,
        n_jobs: int | None = None,
    ) -> "Averaged[Frame]":
        """Average over the regressions between complete cases and filled-in data (Dardanoni).

        Each pattern of imputed covariates either shares the coefficients of the complete cases or
        gets its own. The method trusts the complete cases. If missingness depends on the outcome,
        given the covariates, they are the biased side, and the average favours them all the same.

        Parameters
        ----------
        formula, family, offset, by, where, df
            As for `regress`. Rows whose outcome was imputed are left out.
        criterion : str
            "bic", "aic" or "ric" weights; "wals" for a linear model; or one of the fixed models
            "complete", "fill_in" and "grand". The result's `table` has all of them.
        select : bool
            Take the model that is best by the criterion, and not the average.
        flags : dict of str to str, optional
            For each imputed column, a column that is 1 or True where it was imputed, or a
            condition. This stands in for the frame with the holes, where that is not known.
        variance : {"common", "pattern"}
            Whether a pattern with its own coefficients in a linear model has its own variance too.
        min_rows : int, optional
            Smaller patterns are merged. By default, one more than the model has parameters.
        max_models : int
            With more models than this, they are sampled, in at least this many steps.
        ignore_design : bool
            Treat the rows as independent and unweighted, as the averages must.
        seed : int, optional
            For sampling the models.
        n_jobs : int, optional
            Imputations to work on at once.

        Examples
        --------
        >>> import numpy as np, pandas as pd, df_impute as dfi
        >>> x, noise = np.random.default_rng(1).normal(size=(2, 1000))
        >>> full = pd.DataFrame({"y": 2 * x + noise, "x": x})
        >>> original = full.assign(x=full.x.where(full.index < 500))
        >>> poor = original.fillna({"x": pd.Series(x[::-1])})
        >>> imputed = dfi.MultiplyImputed.from_frames(poor, original=original)
        >>> table = imputed.missing_indicator("y ~ x").table()
        >>> table[["term", "complete", "fill_in", "bic"]][1:].round()
          term  complete  fill_in  bic
        1    x       2.0      1.0  2.0
        """
        from df_impute.interface import indicator  # formulaic is slow to import

        options = indicator.Options(
            family, criterion, select, variance, min_rows, max_models, df, seed, n_jobs
        )
        sample = indicator.INDEPENDENT if ignore_design else self.sample
        regression = indicator.read_model(
            self.completed, self.schema, sample, formula, family, offset, flags, by, where
        )
        return indicator.estimate(regression, options, self._library)
