"""The methods of `MultiplyImputed` that look at how the cells were filled."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Generic

from df_impute.estimation.design import Sample
from df_impute.frames.completed import Completed
from df_impute.frames.libraries import Frame, Library
from df_impute.frames.records import record_of
from df_impute.imputation.run import Run
from df_impute.interface.diagnostics import Diagnostics
from df_impute.interface.estimates import Estimates
from df_impute.interface.plots import Plots
from df_impute.interface.report import Report, build_report
from df_impute.interface.schema import Schema


class Checking(ABC, Generic[Frame]):
    completed: Completed
    schema: Schema
    sample: Sample

    @property
    @abstractmethod
    def _library(self) -> Library: ...

    @cached_property
    def _record(self) -> Run:
        return record_of(self.completed, self.schema)

    def diagnostics(self) -> Diagnostics[Frame]:
        """By column: the method, predictors, fallbacks, R-hat, and imputed against observed values.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(500).impute(m=3, seed=1).diagnostics()
        Diagnostics of 3 imputations, after ...
        """
        return Diagnostics(self._record, self._library)

    @property
    def plot(self) -> Plots:
        """Figures: `missingness`, `traces`, `distributions`, `qq`, `filters` and `tree`.

        Examples
        --------
        >>> import df_impute as dfi
        >>> imputed = dfi.datasets.household_survey(500).impute(m=3, seed=1)
        >>> imputed.plot.distributions(["pay", "health"])
        <Figure size ... with 2 Axes>
        """
        return Plots(lambda: self._record, self.schema)

    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        estimates: Estimates[Any] | Sequence[Estimates[Any]] | Mapping[str, Estimates[Any]] = (),
        title: str = "Imputation report",
    ) -> Report:
        """One self-contained HTML page: a methods paragraph, results, diagnostics and figures.

        Parameters
        ----------
        path : str or Path, optional
            Where to write it.
        estimates : Estimates, or a list of them, or a dict by heading
        title : str

        Returns
        -------
        Report
            Its `html` is the page, and its `methods` the paragraph as plain text.

        Examples
        --------
        >>> import df_impute as dfi
        >>> imputed = dfi.datasets.household_survey(500).impute(m=3, seed=1, columns="health")
        >>> print(imputed.report(estimates=imputed.proportion("health")).methods)
        Of 500 rows, ...
        """
        blanked = getattr(getattr(self.completed, "validated", None), "blanked", {})
        report = build_report(
            title, self._record, self.schema, self.sample, blanked, self.diagnostics(), estimates
        )
        if path is not None:
            report.save(path)
        return report
