"""The estimators of `MultiplyImputed`, as users see them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal

import numpy as np

from df_impute.errors import SchemaError
from df_impute.estimation import descriptive, summaries
from df_impute.estimation.joint import JointTest
from df_impute.estimation.scales import Correlation, Interval, Means, Proportion, Totals
from df_impute.frames.libraries import Frame
from df_impute.interface.estimates import Estimates
from df_impute.interface.estimators import Columns, Estimator, names_in
from df_impute.linear.fitting import FamilyName


class Analyses(ABC, Generic[Frame]):
    """Each estimator runs in every completed frame under the declared design, and is pooled."""

    @abstractmethod
    def _estimator(self, by: Columns | None, where: str | None, df: float | None) -> Estimator: ...

    def mean(
        self,
        columns: Columns,
        *,
        by: Columns | None = None,
        where: str | None = None,
        df: float | None = None,
    ) -> Estimates[Frame]:
        """The mean of each column, among those who were asked.

        That of a column with two labels, or of 0 and 1, is a share, and has Wilson's interval.

        Parameters
        ----------
        columns : str or list of str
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
        estimator, names = self._estimator(by, where, df), _some(columns)
        universe = estimator.universe(names)
        targets = [summaries.amount(universe, name) for name in names]
        binary = [t.terms[0] for t in targets if summaries.is_indicator(universe, t)]
        return estimator.describe("Mean", universe, targets, descriptive.means, Means(binary))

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
        estimator, names = self._estimator(by, where, df), _some(columns)
        universe = estimator.universe(names)
        targets = [summaries.tally(universe, name) for name in names]
        counted = [target for target in targets if summaries.is_indicator(universe, target)]
        scale = Totals(frozenset(term for target in counted for term in target.terms))
        return estimator.describe("Total", universe, targets, descriptive.totals, scale)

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
        estimator, names = self._estimator(by, where, df), _some(columns)
        universe = estimator.universe(names)
        targets = [summaries.levels(universe, name) for name in names]
        scale = Proportion(interval, [target.terms for target in targets])
        title = f"Proportion, {interval} intervals"
        return estimator.describe(title, universe, targets, descriptive.shares, scale)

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
        shares = list(dict.fromkeys(np.array(q, dtype=float, ndmin=1).tolist()))
        if not shares or not all(0 < share < 1 for share in shares):
            raise ValueError(f"q= must lie between 0 and 1, such as 0.5, and not be {q!r}.")
        estimator, names = self._estimator(by, where, df), _some(columns)
        universe = estimator.universe(names)
        targets = [summaries.amount(universe, name, share) for name in names for share in shares]
        return estimator.describe("Quantile", universe, targets, descriptive.quantiles)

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
        names = names_in([name for given in columns for name in names_in(given)])
        if len(names) < 2:
            raise SchemaError("corr needs at least two different columns.")
        estimator = self._estimator(by, where, df)
        universe = estimator.universe(names)
        targets, statistic = summaries.pairs(universe, names), descriptive.correlations
        return estimator.describe("Correlation", universe, targets, statistic, Correlation())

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
    ) -> Estimates[Frame]:
        """Fit a regression.

        Parameters
        ----------
        formula : str
            Such as ``"np.log(pay) ~ age * health"``. Its pieces are evaluated as Python.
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
        return self._estimator(by, where, df).regress(formula, family, offset, effects, robust)

    def pool(
        self, analysis: Callable[[Frame], Any], *, df: float | None = None
    ) -> Estimates[Frame]:
        """Run any analysis on each completed frame, and pool the results by their names.

        Parameters
        ----------
        analysis : callable
            Takes a frame. Returns a fit of statsmodels, linearmodels or lifelines, the result of
            ``get_margeff()``, an `Estimates`, ``(estimate, variance)`` or ``(estimates, covariance
            matrix)``. A pair may have the df as a third item.
        df : float, optional
            The complete-data degrees of freedom. By default the smallest of the fit's residual df,
            its clusters less one and the design's df, and infinite if there are none.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames)
        >>> imputed.pool(lambda d: (d.y.mean(), d.y.var() / len(d))).to_frame().estimate.item()
        4.0
        """
        return self._estimator(None, None, df).pool(analysis)

    def pool_test(self, test: Callable[[Frame], Any]) -> JointTest:
        """Run a chi-squared or F test on each completed frame, and pool the statistics by D2.

        `test` returns ``(statistic, df)``, ``(F, df1, df2)``, or a test result of scipy,
        statsmodels, linearmodels or lifelines that holds them. An F test keeps its denominator df.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames)
        >>> imputed.pool_test(lambda d: (d.y.mean() ** 2 / d.y.sem() ** 2, 1)).method
        'D2'
        """
        return self._estimator(None, None, np.inf).pool_test(test)


def _some(columns: Columns) -> list[str]:
    if not (names := names_in(columns)):
        raise SchemaError("Name at least one column.")
    return names
