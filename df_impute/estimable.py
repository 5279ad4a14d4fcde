"""The estimators that surveys and imputations share. Each is documented here and done elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, Literal

import numpy as np
from numpy.typing import NDArray

from df_impute._estimation.descriptive import descriptives, own_statistics
from df_impute._estimation.descriptive.cross_table import CrossTable, Normalize, crosstab
from df_impute._estimation.descriptive.standard_population import Standard
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.pooling.scales import Interval
from df_impute._frames.libraries import Frame
from df_impute._numerics.linear.maximum_likelihood import FamilyName
from df_impute._runtime.seeds import Seed
from df_impute._schema.coercion import Columns
from df_impute._tables.table import Table
from df_impute._tables.table_one import summary

if TYPE_CHECKING:
    from df_impute._estimation.regression.regression_estimates import RegressionEstimates


class Estimable(ABC, Generic[Frame]):
    """Data from which one can estimate: a `Survey`, its complete cases, or its imputations.

    Every estimator follows the declared design. Over imputations it pools by Rubin's rules. On a
    `Survey` it refuses columns that have holes in the rows that it needs.
    """

    @abstractmethod
    def _estimator(
        self, by: Columns | None = None, where: str | None = None, df: float | None = None
    ) -> Estimator:
        """The frames and their design, with the options that every estimator takes."""

    def mean(
        self,
        columns: Columns,
        *,
        standardize: Standard | None = None,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The mean of each column, among those who were asked.

        That of a column with two labels, or of 0 and 1, is a share, and has Wilson's interval.

        Parameters
        ----------
        columns : str or list of str
        standardize : dict, optional
            A standard population, such as ``{"age_group": {"young": 0.6, "old": 0.4}}``. The means
            within these levels are averaged by these shares or counts. Those of several columns
            are multiplied.
        by : str or list of str, optional
            Estimate in each domain of these columns, which may have been imputed.
        where : str, optional
            A condition such as ``"age >= 18"``. It is evaluated in each completed frame, and the
            rows that pass are a domain of the full sample.
        df : float, optional
            The complete-data degrees of freedom, in place of the design's.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames)
        >>> imputed.mean("y", by="g").to_frame()[["g", "estimate"]]
           g  estimate
        0  a       2.0
        1  b       6.0
        """
        return descriptives.mean(self._estimator(by, where, df), columns, standardize)

    def total(
        self,
        columns: Columns,
        *,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The weighted sum of each column, or the weighted count of each of its labels.

        The parameters are those of `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames)
        >>> imputed.total("y").to_frame().estimate.item()
        24.0
        """
        return descriptives.total(self._estimator(by, where, df), columns)

    def proportion(
        self,
        columns: Columns,
        *,
        interval: Interval = "wilson",
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The share of each level, with intervals that stay between 0 and 1.

        Parameters
        ----------
        interval : {"wilson", "agresti_coull", "korn_graubard", "logit"}
        columns, by, where, df
            As for `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames)
        >>> imputed.proportion("g").to_frame()[["term", "estimate"]]
           term  estimate
        0  g[a]       0.5
        1  g[b]       0.5
        """
        return descriptives.proportion(self._estimator(by, where, df), columns, interval)

    def quantile(
        self,
        columns: Columns,
        q: float | Sequence[float] = 0.5,
        *,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The smallest value with at least the share `q` of the weight at or below it.

        Standard errors are Woodruff's. The other parameters are those of `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames)
        >>> imputed.quantile("y", [0.25, 0.5]).to_frame()[["term", "estimate"]]
              term  estimate
        0  y[0.25]       2.0
        1   y[0.5]       3.0
        """
        return descriptives.quantile(self._estimator(by, where, df), columns, q)

    def std(
        self,
        columns: Columns,
        *,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The standard deviation of each column in the population, with an interval above zero.

        The weighted variance is multiplied by n / (n - 1). The parameters are those of `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> pd.DataFrame({"y": [1, 3, 5]}).mi.std("y").to_frame().estimate.item()
        2.0
        """
        return descriptives.std(self._estimator(by, where, df), columns)

    def ratio(
        self,
        numerator: Columns,
        denominator: str,
        *,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The total of one column over the total of another, among those who were asked both.

        Parameters
        ----------
        numerator : str or list of str
        denominator : str
        by, where, df
            As for `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> homes = pd.DataFrame({"rent": [5, 7, 8], "income": [10, 30, 40]})
        >>> homes.mi.ratio("rent", "income").to_frame()[["term", "estimate"]]
                    term  estimate
        0  rent / income      0.25
        """
        return descriptives.ratio(self._estimator(by, where, df), numerator, denominator)

    def gini(
        self,
        columns: Columns,
        *,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The Gini coefficient: half the mean difference between two rows, over the mean.

        The parameters are those of `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> pd.DataFrame({"income": [0, 0, 0, 8]}).mi.gini("income").to_frame().estimate.item()
        0.75
        """
        return descriptives.gini(self._estimator(by, where, df), columns)

    def poverty(
        self,
        columns: Columns,
        *,
        line: float | str | None = None,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The share of the population at or below a poverty line, with Wilson's interval.

        Parameters
        ----------
        line : float or str, optional
            An amount, or a column that holds each row's own line. By default 60% of the median of
            the whole sample, also under `by` and `where`. The standard error then allows for
            that median being an estimate.
        columns, by, where, df
            As for `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> homes = pd.DataFrame({"income": [5, 8, 10, 12, 30]})
        >>> homes.mi.poverty("income").to_frame().estimate.item()
        0.2
        """
        return descriptives.poverty(self._estimator(by, where, df), columns, line)

    def corr(
        self,
        *columns: Columns,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """Pearson's correlation of every two of the columns, pooled as Fisher's z.

        The parameters are those of `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames)
        >>> imputed.corr("y", "g").to_frame()[["term", "estimate"]].round(2)
               term  estimate
        0  y ~ g[b]      0.91
        """
        return descriptives.corr(self._estimator(by, where, df), columns)

    def crosstab(
        self,
        rows: str,
        columns: str,
        *,
        normalize: Normalize = "all",
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> CrossTable[Frame]:
        """The two-way table of two columns. It prints with its margins and standard errors.

        Its `test()` is that of independence, with the correction of Rao and Scott under a design.

        Parameters
        ----------
        rows, columns : str
        normalize : {"all", "rows", "columns"}
            Shares of the whole table, within each row, or within each column.
        by, where, df
            As for `mean`. Each domain of `by` gets a table of its own.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> people = pd.DataFrame({"sex": [*"ffmm"] * 10, "smokes": [*"nnny"] * 10})
        >>> people.mi.crosstab("sex", "smokes").test()
        Pearson: F(1, inf) = 13.33, p_value = 0.000261
        """
        return crosstab(self._estimator(by, where, df), rows, columns, normalize)

    def estimate(
        self,
        statistic: Callable[[Frame, NDArray[np.float64]], Any],
        *,
        seed: Seed = 0,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """Any statistic of a frame and its weights, with the variance that the design gives it.

        The statistic is computed anew under each declared replicate weight, or else under 64 to
        512 that are made from the strata and PSUs. The made ones suit medians too.

        Parameters
        ----------
        statistic : callable
            Takes the rows of one domain and a numpy array of their weights. Returns a number, an
            array, or a dict or Series of numbers. It gets only the rows that were asked the columns
            that it uses, which trial calls find out.
        seed : int
            For making the replicates.
        by, where, df
            As for `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> import numpy as np
        >>> def geometric_mean(frame, weights):
        ...     return np.exp(np.average(np.log(frame["y"]), weights=weights))
        >>> result = pd.DataFrame({"y": [1, 2, 4]}).mi.estimate(geometric_mean)
        >>> result.to_frame()[["term", "estimate"]]
                     term  estimate
        0  geometric_mean       2.0
        """
        return own_statistics.estimate(self._estimator(by, where, df), statistic, seed)

    def regress(
        self,
        formula: str,
        family: FamilyName = "gaussian",
        *,
        offset: str | None = None,
        effects: Literal["fixed", "random"] | None = None,
        robust: bool | None = None,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> "RegressionEstimates[Frame]":
        """Fit a regression. Its result also gives `predictions` and `effects`.

        Parameters
        ----------
        formula : str
            Such as ``"np.log(pay) ~ age * health"``. Its pieces are evaluated as Python.
            ``"Surv(months, died) ~ arm + strata(centre)"`` fits Cox's model with Efron's ties,
            and its estimates are log hazard ratios.
        family : str
            "gaussian", "logit", "probit", "poisson", "negative_binomial", "ordered_logit",
            "ordered_probit" or "multinomial".
        offset : str, optional
            A term with a coefficient of one, such as ``"np.log(exposure)"``.
        effects : {"fixed", "random"}, optional
            Person effects in a linear model of a declared panel.
        robust : bool, optional
            True gives sandwich standard errors, and False those of the model. By default they
            are sandwich errors under a design, group or panel, and for a family of counts whose
            outcome is no count, such as a binary one. False is refused under a declared design.
        by, where, df
            As for `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames)
        >>> imputed.regress("y ~ g").to_frame()[["term", "estimate"]]
                term  estimate
        0  Intercept       2.0
        1     g[T.b]       4.0
        """
        from df_impute._estimation.regression.regress import regress  # loads formulaic

        return regress(self._estimator(by, where, df), formula, family, offset, effects, robust)

    def survival(
        self,
        at: float | Sequence[float] | None = None,
        *,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """Kaplan-Meier estimates of the outcome in `survival=`. Their `plot` draws the curves.

        Parameters
        ----------
        at : float or list of float, optional
            The times at which to give the share that survives. By default a few round ones.
        by, where, df
            As for `mean`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> cohort = pd.DataFrame({"months": [3, 8, 14, 20, 30], "died": [1, 0, 1, 0, 0]})
        >>> survey = cohort.mi.declare(survival=("months", "died"))
        >>> survey.survival(at=[12, 24]).to_frame()[["term", "estimate"]].round(2)
                   term  estimate
        0  survival[12]      0.80
        1  survival[24]      0.53
        """
        from df_impute._estimation.survival.pooled_survival import survival  # loads formulaic

        return survival(self._estimator(by, where, df), at)

    def summary(
        self,
        columns: Columns,
        *,
        by: Columns | None = None,
        where: str | None = None,
        median: Columns | bool = False,
        smd: bool = True,
        test: bool = False,
        digits: int | None = None,
        title: str | None = None,
        df: float | None = None,
    ) -> Table[Frame]:
        """A paper's Table 1: each column overall and by group, with its count of imputed values.

        Numbers get a mean and a standard deviation. Levels get counts and shares, and so do
        numbers that are all 0 or 1, or that all have value labels.

        Parameters
        ----------
        columns, by, where, df
            As for `mean`.
        median : str, list of str or bool
            The columns to show by their median and quartiles. True means all numbers.
        smd : bool
            Show the standardised difference between the groups.
        test : bool
            Show the p-value of a test that the groups are the same.
        digits : int, optional
            The decimals of means and medians. By default each row's spread decides.
        title : str, optional

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(500).summary(["age", "region"], by="sex")
        Characteristics by sex
        ...
        """
        return summary(self._estimator(by, where, df), columns, median, smd, test, digits, title)


class CompleteCases(Estimable[Frame]):
    """A survey's estimators, each on the rows that have no hole in the columns that it uses.

    `Survey.complete_cases` makes one. The rows are a domain, so the full sample's strata and PSUs
    still count. Each result says how many rows it dropped.
    """

    def __init__(self, survey: Estimable[Frame]) -> None:
        self._survey = survey

    def _estimator(
        self, by: Columns | None = None, where: str | None = None, df: float | None = None
    ) -> Estimator:
        return replace(self._survey._estimator(by, where, df), on_holes="drop")

    def __repr__(self) -> str:
        return f"Complete cases, in the columns of each estimator, of this {self._survey!r}"
