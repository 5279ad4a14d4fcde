"""The one result type of every estimator."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, Protocol, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from df_impute._display import figure_style, text_tables
from df_impute._display.codebook import Codebook
from df_impute._estimation.hypothesis_tests import choice_of_tests
from df_impute._estimation.hypothesis_tests.hypotheses import Constraints, Hypothesis, TermNames
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._estimation.hypothesis_tests.smooth_contrasts import is_linear, smooth_contrasts
from df_impute._estimation.pooling.rubins_rules import Analysis, Pooled, pool
from df_impute._estimation.pooling.scales import Exponential, Means, RSquared, Scale, Totals
from df_impute._frames.libraries import PANDAS, Frame, Library
from df_impute.errors import DataError, SchemaError, few, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAIN = ("term", "estimate", "std_error", "df", "conf_low", "conf_high", "p_value", "fmi")
_LONGEST_LABEL = 40
_SIZES = ("n", "weighted_n")
_DIAGNOSTICS = ("riv", "lambda", "relative_efficiency", "mc_error")


class FittedModel(Protocol):
    """What is behind the estimates of a regression, for the questions that need a whole model."""

    @property
    def model_based(self) -> bool: ...

    @property
    def outcome(self) -> str | None:
        """What is modelled, and by which family, if that is known."""

    def r_squared(self, adjusted: bool) -> Pooled: ...

    def likelihood_test(self, null: "FittedModel", method: str, extra: int) -> JointTest: ...


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Generic[Frame]):
    """Estimates with their standard errors, pooled over the imputations.

    Attributes
    ----------
    pooled : Pooled
        The arrays behind the table, such as `draws`, the (m, k) estimates of each imputation,
        and `covariance`. Correlations and R-squared are held as Fisher's z.
    by : tuple of str
        The columns that name the domains.
    notes : tuple of str
        The universe, the design and any assumption, as printed below the table.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.Estimates.single(["gap"], [2.0], [[0.25]], df=30, title="Pay gap")
    Pay gap
    term  estimate  std_error  df  conf_low  conf_high  p_value
    gap      2.000     0.5000  30    0.9789      3.021   <0.001
    """

    pooled: Pooled
    _library: Library
    title: str
    _: KW_ONLY
    by: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    _scale: Scale = field(default_factory=Scale)
    _groups: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the terms of a factor
    _model: FittedModel | None = None
    _codebook: Codebook = field(default_factory=Codebook)

    def __post_init__(self) -> None:
        if taken := set(self.by) & {*_MAIN, *_SIZES, *_DIAGNOSTICS, "deff"}:
            raise SchemaError(f"The results have their own column {few(taken)}. Rename yours.")

    @classmethod
    def single(
        cls,
        terms: Sequence[str],
        estimate: ArrayLike,
        covariance: ArrayLike,
        *,
        df: float = np.inf,
        title: str = "Estimates",
        library: Library = PANDAS,
        notes: Sequence[str] = (),
    ) -> Self:
        """Wrap one analysis that used no imputations. `covariance` is (k, k), or k variances."""
        values = np.array(estimate, float, ndmin=1)
        spread = np.array(covariance, float, ndmin=1)
        if values.shape != (len(terms),) or spread.shape not in [values.shape, values.shape * 2]:
            raise DataError(f"{len(terms)} terms need as many estimates, and their covariance.")
        analysis = Analysis([(term,) for term in terms], values, spread, df)
        return cls(pool([analysis]), library, title, notes=tuple(notes))

    @property
    def labels(self) -> list[str]:
        """The name of each estimate in `test` and `contrast`, such as ``pay[region=north]``."""
        return [
            f"{term}[{', '.join(map('{}={}'.format, self.by, domain))}]" if domain else str(term)
            for term, *domain in self.pooled.keys
        ]

    def to_frame(self, *, level: float = 0.95) -> Frame:
        """The results in the library of the data, with intervals at `level`.

        The columns are term, estimate, std_error, df, conf_low, conf_high, p_value and fmi, then
        any `by` columns, n and weighted_n where known, riv, lambda, relative_efficiency and
        mc_error. Under a design, descriptive estimates end with deff, their design effect.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.Estimates.single(["gap"], [2.0], [0.25]).to_frame(level=0.9).conf_low.round(3)
        0    1.178
        Name: conf_low, dtype: float64
        """
        return cast(Frame, self._library.from_dict(self._columns(level)))

    def test(
        self, *hypotheses: Hypothesis | Sequence[Hypothesis], equal: bool = False
    ) -> JointTest:
        """Test several terms or linear hypotheses at once.

        The test is D1, adjusted for the df of a design. Shares are compared between domains by
        Pearson's test, with the correction of Rao and Scott under a design, and one share is
        compared with a number by the score test. The result's `method` says which it was.

        Parameters
        ----------
        *hypotheses : str or dict
            A label, for "it is zero"; the name of a factor or term, for all its estimates; an
            equation such as ``"a = 2 * b"``; or weights by label.
        equal : bool
            Test that the named estimates equal each other, and not zero. With none named, test
            that all estimates are equal or, after `by`, that each term is the same in every
            domain. For proportions, that is the test of independence in a two-way table.

        Examples
        --------
        >>> import df_impute as dfi
        >>> result = dfi.Estimates.single(["a", "b"], [1.0, 3.0], [[1, 0], [0, 1]], df=20)
        >>> result.test("a = b")
        Wald: F(1, 20.0) = 2, p_value = 0.173
        """
        shares = self._scale.shares(self.pooled)
        if hypotheses or not equal:
            constraints = self._constraints(hypotheses)
            constraints = constraints.equal() if equal else constraints
        elif self.by and set(self._terms()) <= {term for column in shares for term in column}:
            return choice_of_tests.same_shares(self.pooled, shares)
        else:
            constraints = Constraints.of_equality(self.labels, self._alike())
        return choice_of_tests.linear(self.pooled, constraints, shares)

    def contrast(self, *combinations: Hypothesis | Sequence[Hypothesis]) -> "Estimates[Frame]":
        """Linear combinations of the estimates, written as for `test`, or smooth functions.

        Linear ones are taken on the scale of pooling. Others, such as ``"a / b"``, may use
        ``+ - * / **``, ``log``, ``exp`` and ``sqrt``. They are functions of the estimates as
        shown, and get their variance by the delta method in each imputation.

        Examples
        --------
        >>> import df_impute as dfi
        >>> result = dfi.Estimates.single(["a", "b"], [20.0, 30.0], [[9, 0], [0, 16]])
        >>> result.contrast("b - a", "a / b").to_frame()[["term", "estimate", "std_error"]].round(2)
            term  estimate  std_error
        0  b - a     10.00       5.00
        1  a / b      0.67       0.13
        """
        names = TermNames(self.labels, self._places())
        wanted = _flattened(combinations)
        notes = self.notes
        if all(is_linear(names, each) for each in wanted):
            scale = self._scale if isinstance(self._scale, Exponential) else Scale()
            pooled_as = self._scale.pooled_as
            units = f" in {pooled_as}" if pooled_as != scale.pooled_as else ""
            pooled = self._constraints(wanted).apply(self.pooled)
        else:
            scale = Scale()
            units = ""
            pooled = smooth_contrasts(self.pooled, self._scale, names, wanted)
            notes += ("Delta method. P-values test for zero: for a ratio, write a / b - 1.",)
        title = f"Contrasts{units} of: {self.title}"
        pooled = pooled.with_effective_df()
        groups = {str(name): [str(name)] for name, *_ in pooled.keys}  # plotted like coefficients
        return Estimates(pooled, self._library, title, notes=notes, _scale=scale, _groups=groups)

    def compare(
        self, smaller: "Estimates[Any]", method: Literal["D1", "D2", "D3", "D4"] = "D1"
    ) -> JointTest:
        """Test this model against one with fewer terms, fitted to the same rows.

        D1 is the Wald test of the extra terms, and holds under any design. D2, D3 and D4 pool
        likelihood ratios, which need independent rows.

        Examples
        --------
        >>> import df_impute as dfi
        >>> full = dfi.Estimates.single(["a", "b"], [1.0, 3.0], [[1, 0], [0, 1]])
        >>> full.compare(dfi.Estimates.single(["a"], [1.0], [1])).statistic
        9.0
        """
        if method not in (methods := ("D1", "D2", "D3", "D4")):
            raise ValueError(f"There is no method {method!r}. {suggestion(method, methods)}")
        ours = self.pooled
        theirs = smaller.pooled
        rows = [set(np.round(each.sizes.get("n", []), 6)) for each in (ours, theirs)]
        if ours.m != theirs.m or rows[0] != rows[1] or self.by != smaller.by:
            raise DataError(
                "The two models were fitted to different rows or imputations. Give both a where= "
                "that selects the rows of the larger one."
            )
        if len({each._model.outcome for each in (self, smaller) if each._model} - {None}) > 1:
            raise SchemaError("The two models must have the same outcome and family.")
        known = set(smaller.labels)
        extra = [label for label in self.labels if label not in known]
        if method != "D1":
            return self._fitted_model().likelihood_test(smaller._fitted_model(), method, len(extra))
        if not extra or not known <= set(self.labels):
            raise SchemaError("The second model must be the first with some of its terms left out.")
        return self.test(*extra)

    def r_squared(self, *, adjusted: bool = False) -> "Estimates[Frame]":
        """The pooled R-squared of a linear model, through Fisher's z of its root.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, 5, y, 7], "g": [*"aaabbb"]}) for y in (5, 7)]
        >>> model = dfi.MultiplyImputed.from_frames(frames).regress("y ~ g")
        >>> model.r_squared().to_frame().estimate.round(2).item()
        0.84
        """
        model = self._fitted_model()
        return Estimates(
            model.r_squared(adjusted),
            self._library,
            f"R-squared of: {self.title}",
            by=self.by,
            notes=self.notes,
            _scale=RSquared(normal=model.model_based),
            _codebook=self._codebook,
        )

    def exp(self) -> "Estimates[Frame]":
        """Odds or rate ratios. Intervals and tests are still those of the coefficients.

        Thresholds and dispersion are no ratios, and are left out.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.Estimates.single(["a"], [0.0], [1]).exp().to_frame().conf_high.round(2).item()
        7.1
        """
        if type(self._scale) not in (Scale, Means, Totals):
            raise ValueError("Only coefficients and means can be exponentiated, and only once.")
        pooled = self.pooled
        if self._groups:
            slopes = {term for terms in self._groups.values() for term in terms}
            pooled = pooled.take(np.flatnonzero([key[0] in slopes for key in pooled.keys]))
        return replace(
            self, pooled=pooled, title=f"Exponentiated: {self.title}", _scale=Exponential()
        )

    def imputations_needed(self, cv: float = 0.05) -> int:
        """The m at which no standard error would vary between runs by more than the share `cv`.

        This is von Hippel's (2020) rule, with the present run as the pilot.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"y": [1, 2, 3, y]}) for y in (2, 3, 4)]
        >>> dfi.MultiplyImputed.from_frames(frames).mean("y").imputations_needed() > 3
        True
        """
        if not 0 < cv < 1:
            raise ValueError(f"cv= must lie between 0 and 1, such as 0.05, and not be {cv!r}.")
        return self.pooled.imputations_needed(cv)

    def plot(self, terms: str | Sequence[str] | None = None, *, level: float = 0.95) -> "Figure":
        """The estimates with their intervals, as a matplotlib figure.

        `terms` names estimates or whole factors. By default a model shows all but its intercept,
        thresholds and dispersion.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.Estimates.single(["a", "b"], [1.0, 3.0], [1, 1]).plot()
        <Figure size ... with 1 Axes>
        """
        return self._figure(terms, level, managed=True)

    def _figure(self, terms: str | Sequence[str] | None, level: float, managed: bool) -> "Figure":
        places = self._places()
        labels = self.labels
        places |= {label: [i] for i, label in enumerate(labels) if label not in places}
        if terms is None:
            terms = [name for name in self._groups if name not in ("Intercept", "1")]
        rows = []
        for term in [terms] if isinstance(terms, str) else terms:
            if term not in places:
                raise SchemaError(f"There is no term {term!r}. {suggestion(term, places)}")
            rows += places[term]
        rows = sorted(set(rows or range(len(labels))))
        columns = self._columns(level)
        shown = {name: columns[name][rows] for name in ("estimate", "conf_low", "conf_high")}
        spans_zero = (shown["conf_low"] < 0).any() and (shown["conf_high"] > 0).any()
        reference = None  # the value of no effect, which gets a line
        if isinstance(self._scale, Exponential):
            reference = 1
        elif self._model or self._groups or spans_zero:
            reference = 0
        figure: Figure = figure_style.new_figure(managed)
        from df_impute._estimation import coefficient_plot  # which imports matplotlib

        worded = self._worded_labels()
        names = [worded[i] for i in rows]
        coefficient_plot.coefficients(figure, self.title, names, shown, level, reference)
        return figure

    def __repr__(self) -> str:
        return text_tables.as_text(*self._shown())

    def _repr_html_(self) -> str:
        return text_tables.as_html(*self._shown())

    def _fitted_model(self) -> FittedModel:
        if self._model is None:
            raise ValueError("This needs a fitted model, from regress or pool.")
        return self._model

    def _places(self) -> dict[str, list[int]]:
        """Where the estimates of each term and each factor stand."""
        places: dict[str, list[int]] = {}
        for i, key in enumerate(self.pooled.keys):
            places.setdefault(str(key[0]), []).append(i)
        groups: dict[str, list[int]] = {}
        for term, found in places.items():
            if (stem := _stem(term)) != term:
                groups.setdefault(stem, []).extend(found)
        for name, terms in self._groups.items():
            groups[name] = [i for term in terms for i in places.get(term, ())]
        # What is printed can be typed, too.
        printed = {self._worded_term(term): found for term, found in places.items()}
        return printed | groups | places

    def _terms(self) -> list[str]:
        return list(dict.fromkeys(str(key[0]) for key in self.pooled.keys))

    def _alike(self) -> list[list[int]]:
        """The sets of estimates that `equal=True` compares when none is named."""
        if not self.by:
            return [list(range(len(self.pooled.keys)))]
        places = self._places()
        return [places[term] for term in self._terms()]

    def _constraints(self, hypotheses: Sequence[Hypothesis | Sequence[Hypothesis]]) -> Constraints:
        constraints = TermNames(self.labels, self._places()).constraints(_flattened(hypotheses))
        if constraints.constants.any() and self._scale.pooled_as:
            raise SchemaError(
                f"These estimates are pooled as {self._scale.pooled_as}, so a constant would be "
                "misread. Compare them with each other or with zero, or read their intervals."
            )
        return constraints

    def _columns(self, level: float) -> dict[str, Any]:
        pooled = self.pooled
        terms, *domains = map(list, zip(*pooled.keys, strict=True))
        estimate, slope, low, high = self._scale.show(pooled, level)
        main = terms, estimate, slope * pooled.std_error, pooled.df, low, high
        diagnostics = pooled.riv, pooled.missing_share, pooled.relative_efficiency
        columns = {
            **dict(zip(_MAIN, (*main, pooled.p_value, pooled.fmi), strict=True)),
            **dict(zip(self.by, domains, strict=True)),
            **{name: pooled.sizes[name] for name in _SIZES if name in pooled.sizes},
            **dict(zip(_DIAGNOSTICS, (*diagnostics, slope * pooled.mc_error), strict=True)),
        }
        if pooled.deff is not None:
            columns["deff"] = pooled.deff
        return {name: values.copy() for name, values in columns.items()}

    def _shown(self) -> tuple[str, dict[str, Any], Sequence[str]]:
        columns = self._columns(0.95)
        names = dict.fromkeys(["term", *self.by, *_MAIN, *(n for n in _SIZES if n in columns)])
        if self.pooled.m == 1:
            del names["fmi"]
        title = self.title + (f" ({self.pooled.m} imputations)" if self.pooled.m > 1 else "")
        shown = {name: list(columns[name]) for name in names}
        shown["term"] = [self._worded_term(str(term)) for term in shown["term"]]
        for name in self._codebook.values.keys() & self.by:
            shown[name] = [self._codebook.value(name, code) for code in shown[name]]
        return title, shown, self.notes

    def _worded_term(self, term: str) -> str:
        return self._short_codebook.term(term)

    @cached_property
    def _short_codebook(self) -> Codebook:
        return self._codebook.shortened(_LONGEST_LABEL)

    def _worded_labels(self) -> list[str]:
        """As `labels`, with variable and value labels in place of names and codes."""
        book = self._codebook
        labels = []
        for term, *domain in self.pooled.keys:
            pairs = zip(self.by, domain, strict=True)
            within = ", ".join(f"{name}={book.value(name, code)}" for name, code in pairs)
            labels.append(self._worded_term(str(term)) + (f"[{within}]" if within else ""))
        return labels


def _flattened(hypotheses: Sequence[Hypothesis | Sequence[Hypothesis]]) -> list[Any]:
    flat: list[Any] = []
    for given in hypotheses:
        flat += given if isinstance(given, list | tuple) else [given]
    return flat


def _stem(term: str) -> str:
    """The term without its levels: ``a[T.x]:b`` belongs to ``a:b``."""
    return re.sub(r"\[[^\[\]]*\]", "", term)
