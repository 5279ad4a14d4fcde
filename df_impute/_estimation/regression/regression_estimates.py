"""The result of `regress`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Label
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.hypothesis_tests.hypotheses import Constraints, Hypothesis
from df_impute._estimation.pooling.scales import Exponential
from df_impute._estimation.regression import predictions
from df_impute._estimation.regression.model_description import ModelDescription
from df_impute._estimation.regression.shape_tests import shape_weights
from df_impute._frames.libraries import Frame


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RegressionEstimates(Estimates[Frame]):
    """A model's coefficients, as `Estimates`, and what one asks after a regression.

    `test` also takes ``"trend(x)"``, for a trend over the levels of a column, and
    ``"nonlinear(x)"``, for the departure of its spline, powers or dummies from a straight line.
    """

    _fitted: predictions.FittedRegression

    def predictions(
        self,
        column: str,
        *,
        at: Label | Iterable[Label] | None = None,
        fixed_covariates: bool = False,
    ) -> Estimates[Frame]:
        """Adjusted means or probabilities: the average prediction, with `column` set in every row.

        Interactions, splines and derived columns follow. The average is weighted, and is taken
        within each domain of `by`. For a number, the result's `plot` draws the curve.

        Parameters
        ----------
        column : str
            A column that the model's terms read.
        at : list, optional
            The values to set. By default each level, or five percentiles of a number.
        fixed_covariates : bool
            Leave the sampling of the other covariates out of the standard errors, as Stata's
            ``margins`` and R's marginaleffects do by default. They then hold for this sample's
            covariates, and not for the population's.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frame = pd.DataFrame({"y": [0, 4, 2, 6, 8, 4], "x": [1, 2, 3, 4, 5, 3]})
        >>> frame["g"] = [*"aaabbb"]
        >>> model = dfi.Survey(frame).regress("y ~ g + x")
        >>> model.predictions("g").to_frame()[["term", "estimate"]]
           term  estimate
        0  g[a]       3.5
        1  g[b]       4.5
        """
        return predictions.predictions(self._fitted, column, at, fixed_covariates)

    def effects(
        self,
        column: str,
        *,
        at: Iterable[Label] | None = None,
        ratio: bool = False,
        fixed_covariates: bool = False,
    ) -> Estimates[Frame]:
        """Differences between `predictions`, such as risk differences, or an average slope.

        Each level is compared with the reference level, which is the first unless the formula
        names another. A number with more than two values gives its slope, averaged over the rows.

        Parameters
        ----------
        at : list, optional
            The value to compare with, and then the others.
        ratio : bool
            Ratios, such as risk ratios, pooled as logarithms. In place of a slope, the factor on
            the mean per unit. A Cox model gives hazard ratios, and otherwise their logarithms.
        column, fixed_covariates
            As for `predictions`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frame = pd.DataFrame({"ill": [1, 0, 0, 0, 1, 1, 1, 0], "g": [*"aaaabbbb"]})
        >>> model = dfi.Survey(frame).regress("ill ~ g", "logit")
        >>> model.effects("g", ratio=True).to_frame()[["term", "estimate"]]
           term  estimate
        0  g[b]       3.0
        """
        return predictions.effects(self._fitted, column, at, ratio, fixed_covariates)

    @property
    def _description(self) -> ModelDescription:
        return self._fitted.description

    @property
    def _follow_up(self) -> tuple[Floats, Floats] | None:
        """The time and the event of each row of a Cox model, in its first frame."""
        regression = self._fitted.regression
        if regression.formula.survival is None:
            return None
        scene = next(regression.scenes())
        return regression.formula.survival.read(scene.table, scene.rows)[:2]

    def _constraints(self, hypotheses: Sequence[Hypothesis | Sequence[Hypothesis]]) -> Constraints:
        spelled: list[Hypothesis] = []
        for given in hypotheses:
            each: Any
            for each in given if isinstance(given, list | tuple) else [given]:
                combinations = shape_weights(self._fitted, each)
                spelled += [each] if combinations is None else self._in_each_domain(combinations)
        return super()._constraints(spelled)

    def _in_each_domain(self, combinations: list[dict[str, float]]) -> list[Hypothesis]:
        """From weights by term to weights by label."""
        label = dict(zip(self.pooled.keys, self.labels, strict=True))
        domains = dict.fromkeys(key[1:] for key in self.pooled.keys)
        return [
            {label[term, *domain]: weight for term, weight in weights.items()}
            for domain in domains
            for weights in combinations
        ]

    def _worded_term(self, term: str) -> str:
        """In a multinomial model, a term begins with its class of the outcome."""
        coefficient = self._description.coefficients.get(term)
        if coefficient is None or coefficient.equation is None:
            return super()._worded_term(term)
        equation = self._codebook.value(self._description.outcome, coefficient.equation)
        return f"{equation}: {super()._worded_term(term.removeprefix(f'{coefficient.equation}: '))}"

    def _shown(self) -> tuple[str, dict[str, Any], Sequence[str]]:
        title, columns, notes = super()._shown()
        if self._description.family != "cox" or isinstance(self._scale, Exponential):
            return title, columns, notes
        limits = (np.exp(columns[name]) for name in ("estimate", "conf_low", "conf_high"))
        columns["hazard ratio (95% CI)"] = [
            "-" if np.isnan(ratio) else f"{_figures(ratio)} ({_figures(low)}, {_figures(high)})"
            for ratio, low, high in zip(*limits, strict=True)
        ]
        return title, columns, notes


def _figures(ratio: float) -> str:
    """Enough digits to tell a ratio from 1, as that for a year of age."""
    return f"{ratio:.3f}" if 0.01 <= ratio < 100 else f"{ratio:.3g}"
