"""`MultiplyImputed`: the completed frames. Each verb is documented here and done elsewhere."""

import math
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Literal,
    ParamSpec,
    TypeVar,
    cast,
    overload,
)

from df_impute._diagnostics.diagnostics import Diagnostics, overview
from df_impute._diagnostics.plots import Plots
from df_impute._diagnostics.report import Report, build_report
from df_impute._diagnostics.run_record import record_of
from df_impute._display import text_tables
from df_impute._estimation.design import calibrated_frames
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._estimation.other_libraries.library_tests import pool_tests
from df_impute._estimation.other_libraries.pooled_fits import pool_fits
from df_impute._files.from_frames import from_frames, listed_frames
from df_impute._files.long_format import split_long, to_long
from df_impute._files.writing_files import write
from df_impute._frames.libraries import Frame, Library, library_of
from df_impute._imputation import completed_frames
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._imputation.impute import resumed
from df_impute._imputation.run import Run
from df_impute._numerics.linear.maximum_likelihood import FamilyName
from df_impute._runtime.seeds import Seed
from df_impute._schema.coercion import Columns
from df_impute._schema.declarations import Declarations
from df_impute._schema.known_totals import Calibration, CalibrationMethod
from df_impute._sensitivity.shift import shifter
from df_impute._sensitivity.tipping_point import TippingPoint, tipping_point
from df_impute._tables.table import Table
from df_impute.estimable import Estimable
from df_impute.schema import Schema, declared_on

if TYPE_CHECKING:
    from df_impute._missing_indicator.averaged_result import Averaged

Arguments = ParamSpec("Arguments")
Other = TypeVar("Other")
Result = Estimates[Any] | Table[Any]


class MultiplyImputed(Estimable[Frame]):
    """m completed frames, each built on demand in the library of the data.

    `impute` makes one, and so do `from_frames` and `from_long`. The estimators use the declared
    design without being asked.

    Examples
    --------
    >>> import pandas as pd, df_impute as dfi
    >>> imputed = dfi.MultiplyImputed.from_frames([pd.DataFrame({"y": [1, y]}) for y in (2, 3)])
    >>> len(imputed), imputed[1].y.tolist()
    (2, [1, 3])
    """

    def __init__(self, completed: Completed, schema: Schema, sample: Sample) -> None:
        self._completed = completed
        self._sample = sample
        self.schema = schema

    @staticmethod
    def from_frames(
        frames: Iterable[Other],
        schema: Schema | None = None,
        *,
        key: Columns | None = None,
        original: Other | None = None,
        **declarations: Any,
    ) -> "MultiplyImputed[Other]":
        """Take in imputations that were made elsewhere.

        Parameters
        ----------
        frames : list of frames
        schema : Schema, optional
        key : str or list of str, optional
            The columns that identify a row. By default rows are matched by the declared panel or
            ids, else by the pandas index, else by position.
        original : frame, optional
            The data with its holes. Frames whose observed cells differ from it are refused.
            Without it only the ids, strata and PSUs can be checked. Weights may differ.
        **declarations
            The keywords of `Schema`, such as ``weights=``.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> first = pd.DataFrame({"id": [1, 2], "y": [5, 6]})
        >>> second = pd.DataFrame({"id": [2, 1], "y": [7, 5]})
        >>> dfi.MultiplyImputed.from_frames([first, second], key="id")[1].y.tolist()
        [5, 7]
        """
        frames = listed_frames(frames)
        schema = declared_on(frames[0], schema, declarations)
        completed, sample = from_frames(frames, schema._declarations, key, original)
        return MultiplyImputed(completed, schema, sample)

    @staticmethod
    def from_long(
        long: Other,
        schema: Schema | None = None,
        *,
        imputation: str = "imputation",
        key: Columns = "row",
        **declarations: Any,
    ) -> "MultiplyImputed[Other]":
        """Take in imputations that are stacked in one frame, as `to_long` writes them.

        `imputation` numbers the frames. Number 0, if it has holes that the others fill, is the
        original. The other parameters are those of `from_frames`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> long = pd.DataFrame({"imp": [1, 1, 2, 2], "id": [1, 2, 1, 2], "y": [5, 6, 5, 7]})
        >>> len(dfi.MultiplyImputed.from_long(long, imputation="imp", key="id"))
        2
        """
        schema = declared_on(long, schema, declarations)
        frames, original = split_long(long, imputation, schema._declarations)
        return MultiplyImputed.from_frames(frames, schema, key=key, original=original)

    def __len__(self) -> int:
        return len(self._completed)

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> "MultiplyImputed[Frame]": ...
    def __getitem__(self, index: int | slice) -> "Frame | MultiplyImputed[Frame]":
        if isinstance(index, slice):
            chosen = range(len(self))[index]
            some = completed_frames.some(self._completed, chosen)
            return self._with(some, self._sample.of_frames(chosen))
        if isinstance(index, str):
            raise TypeError(f"Pick a completed frame first, as in imputed[0][{index!r}].")
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There are {len(self)} imputations, numbered from 0.")
        return cast(Frame, self._shown.frame(index % len(self)))

    def __iter__(self) -> Iterator[Frame]:
        return map(self._shown.frame, range(len(self)))

    def __repr__(self) -> str:
        return text_tables.as_text(*overview(self._completed, self._sample))

    def _repr_html_(self) -> str:
        return text_tables.as_html(*overview(self._completed, self._sample))

    def pipe(
        self,
        function: Callable[Concatenate[Frame, Arguments], Other],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> "MultiplyImputed[Other]":
        """Transform each completed frame with native code.

        Rows that are dropped make a domain: the full sample's strata and PSUs still count.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> imputed = dfi.MultiplyImputed.from_frames([pd.DataFrame({"y": [1, y]}) for y in (2, 3)])
        >>> imputed.pipe(lambda d: d.assign(double=2 * d.y))[1].double.tolist()
        [2, 6]
        """
        piped, sample = calibrated_frames.piped(
            self._completed, self._sample, lambda frame: function(frame, *args, **kwargs)
        )
        return self._with(piped, sample)

    def calibrate(
        self,
        totals: Mapping[Any, Any],
        method: CalibrationMethod = "raking",
        *,
        bounds: tuple[float | None, float | None] | None = None,
    ) -> "MultiplyImputed[Frame]":
        """Calibrate the weights of each completed frame, as `Survey.calibrate` describes.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frames = [pd.DataFrame({"sex": ["f", "m", sex]}) for sex in "fm"]
        >>> imputed = dfi.MultiplyImputed.from_frames(frames).calibrate({"sex": {"f": 20, "m": 40}})
        >>> [frame.calibrated_weight.round().tolist() for frame in imputed]
        [[10.0, 40.0, 10.0], [20.0, 20.0, 20.0]]
        """
        calibration = Calibration(totals, method=method, bounds=bounds)
        sample = calibrated_frames.calibrate(self._completed, self._sample, calibration)
        completed = calibrated_frames.redeclared(self._completed, calibration)
        return MultiplyImputed(completed, Schema._of(completed.schema), sample)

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
        return pool_fits(self._estimator(df=df), analysis)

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
        return pool_tests(self._estimator(df=math.inf), test)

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
        seed: Seed = None,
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
        from df_impute._missing_indicator import missing_indicator  # loads formulaic

        options = missing_indicator.Options(
            family, criterion, select, variance, min_rows, max_models, df, seed, n_jobs
        )
        sample = missing_indicator.INDEPENDENT if ignore_design else self._sample
        regression = missing_indicator.read_model(
            self._completed, self._declarations, sample, formula, family, offset, flags, by, where
        )
        return missing_indicator.estimate(regression, options, self._library)

    def diagnostics(self) -> Diagnostics[Frame]:
        """What needs attention, and by column: donors, ranges, R-hat and tests of the draws.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(500).impute(m=3, seed=1).diagnostics()
        Diagnostics of 3 imputations, after ...
        """
        return Diagnostics(self._record, self._library, self._completed)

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
        return Plots(lambda: self._record, self._declarations)

    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        estimates: Result | Sequence[Result] | Mapping[str, Result] = (),
        title: str = "Imputation report",
    ) -> Report:
        """One self-contained HTML page: a methods paragraph, results, diagnostics and figures.

        Parameters
        ----------
        path : str or Path, optional
            Where to write it.
        estimates : Estimates or Table, or a list of them, or a dict by heading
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
        blanked = self._completed.validated.blanked if isinstance(self._completed, Drawn) else {}
        report = build_report(
            title,
            self._record,
            self._declarations,
            self._sample,
            blanked,
            self.diagnostics(),
            estimates,
        )
        if path is not None:
            report.save(path)
        return report

    def shift(
        self, column: str, by: float = 0.0, *, scale: float = 1.0, where: str | None = None
    ) -> "MultiplyImputed[Frame]":
        """Turn each imputed value of one column into ``scale * value + by``.

        A value stops where a bound, bracket or rule would break, and at an end of the observed
        range that many answers share, such as the top of a scale. Derived columns and filters
        follow; other columns stay as they were drawn. For an ordinal column or one with two
        values `by` counts levels, so 0.2 moves a fifth of the imputed answers one level up.

        `where`, a condition such as ``"arm == 'control'"``, moves only the rows that pass it. It
        is evaluated in each completed frame, before the shift.

        Examples
        --------
        >>> import df_impute as dfi
        >>> imputed = dfi.datasets.household_survey(300).impute(m=2, seed=1)
        >>> bool(imputed.shift("pay", scale=1.2)[0].pay.mean() > imputed[0].pay.mean())
        True
        """
        shifted = shifter(self._completed, str(column), scales=scale != 1, where=where)
        return self._with(shifted(by, scale))

    def tipping_point(
        self,
        column: str,
        analysis: Callable[["MultiplyImputed[Frame]"], Estimates[Any]],
        *,
        term: str | None = None,
        threshold: float = 0.0,
        scale: bool = False,
        level: float = 0.95,
        where: str | None = None,
    ) -> TippingPoint[Frame]:
        """Find the smallest `shift` of a column that moves an interval onto, or off, a threshold.

        Parameters
        ----------
        column : str
        analysis : callable
            Takes the shifted imputations and gives `Estimates`.
        term : str, optional
            Which of the estimates to follow, if there are several.
        threshold : float
        scale : bool
            Look for a factor instead of an amount.
        level : float
        where : str, optional
            Shift only the rows that pass this condition, such as one arm of a trial.

        Examples
        --------
        >>> import df_impute as dfi
        >>> imputed = dfi.datasets.household_survey(500).impute(m=5, seed=1)
        >>> found = imputed.tipping_point("weight", lambda i: i.mean("weight"), threshold=76)
        >>> found.value is not None
        True
        """
        return tipping_point(
            self._completed,
            str(column),
            lambda shifted: analysis(self._with(shifted)),
            term=term,
            threshold=threshold,
            scale=scale,
            level=level,
            where=where,
        )

    def resume(
        self, iterations: int = 10, *, method: Any = None, n_jobs: int | None = None
    ) -> "MultiplyImputed[Frame]":
        """Run the chains for more sweeps. The result is that of one longer run.

        Parameters
        ----------
        iterations : int
        method : optional
            As it was given to `impute`. It is needed only after `load`, and only if it was an
            object or a function, which a file cannot hold.
        n_jobs : int, optional

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(300)
        >>> longer = survey.impute(m=2, seed=1, iterations=2).resume(3)
        >>> longer[0].equals(survey.impute(m=2, seed=1, iterations=5)[0])
        True
        """
        return self._with(resumed(self._completed, iterations, method, n_jobs))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `df_impute.load`, with the schema, the design, the seed and traces.

        An earlier file at `path` is replaced only once the new one is complete.

        Examples
        --------
        >>> import df_impute as dfi
        >>> path = getfixture("tmp_path") / "survey.dfi"
        >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).save(path)
        >>> len(dfi.load(path))
        2
        """
        from df_impute._files import save_and_load  # loads Parquet support

        save_and_load.save(path, self._completed, self._sample)

    def write(
        self,
        path: str | os.PathLike[str],
        *,
        columns: Columns | None = None,
        rename: Mapping[str, str] | None = None,
        shorten_labels: bool = False,
    ) -> str:
        """Write the original and then each imputation as one Stata or SPSS file.

        The file keeps labels, the order of levels and skip codes. Each imputed column `x` gets a
        flag `x_imp`. It needs the extra ``df_impute[files]``.

        Parameters
        ----------
        path : str or Path
            A .dta file for ``mi import flong``, or a .sav file that is split by ``Imputation_``.
            An earlier file is replaced only once the new one is whole.
        columns : list of str, optional
            Write only these, and the columns of the design. A name may be a pattern.
        rename : dict, optional
            New names, for columns whose own the program does not allow.
        shorten_labels : bool
            Cut labels that are too long for the program. By default they are refused.

        Returns
        -------
        str
            The commands that open the file as multiply imputed data in that program.

        Examples
        --------
        >>> import df_impute as dfi
        >>> imputed = dfi.datasets.household_survey(300).impute(m=2, seed=1)
        >>> print(imputed.write(getfixture("tmp_path") / "release.dta"))
        use ".../release.dta", clear
        mi import flong, m(mi_m) id(mi_id) imputed(...) passive(bmi) clear
        mi svyset ...
        """
        return write(path, self._completed, self._sample, columns, rename, shorten_labels)

    def to_long(
        self,
        layout: Literal["mice", "stata"] | None = None,
        *,
        original: bool = False,
        imputation: str = "imputation",
        row: str = "row",
    ) -> Frame:
        """All the frames stacked, with two more columns: which imputation, and which row.

        Parameters
        ----------
        layout : {"mice", "stata"}, optional
            The form for R's ``mice::as.mids`` (``.imp`` and ``.id``), or for Stata's ``mi import
            flong`` (``mi_m`` and ``mi_id``). Imputation 0 is the data with nulls in its holes,
            and rows count from 1. Ordinal labels come as ordered categories, and numbers that
            were held as text as numbers. `write` keeps the labels and codes too. The other
            parameters do not apply.
        original : bool
            Put the data first, as imputation 0, as it was given. Numbers that marks for no answer
            had made text come as numbers, as in the completed frames.
        imputation, row : str
            The new columns' names. Imputations count from 1 and rows from 0.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> imputed = dfi.MultiplyImputed.from_frames([pd.DataFrame({"y": [1, y]}) for y in (2, 3)])
        >>> imputed.to_long().imputation.tolist()
        [1, 1, 2, 2]
        """
        return cast(Frame, to_long(self._shown, layout, original, imputation, row))

    @cached_property
    def _library(self) -> Library:
        source = self._completed.source
        return library_of(self._completed.frame(0) if source is None else source)

    @property
    def _declarations(self) -> Declarations:
        return self.schema._declarations

    @cached_property
    def _record(self) -> Run:
        return record_of(self._completed, self._declarations)

    @property
    def _shown(self) -> Completed:
        """The frames as users get them, with any calibrated weights."""
        return calibrated_frames.with_calibrated_weights(self._completed, self._sample)

    def _with(self, completed: Completed, sample: Sample | None = None) -> "MultiplyImputed[Any]":
        """Other completed frames of the same sample."""
        completed = calibrated_frames.redeclared(completed, self._sample.calibration)
        return MultiplyImputed(completed, self.schema, sample or self._sample)

    def _estimator(
        self, by: Columns | None = None, where: str | None = None, df: float | None = None
    ) -> Estimator:
        return Estimator(
            self._completed, self._declarations, self._sample, self._library, by, where, df
        )


# Inheriting would add `count` and `index`, which cannot compare frames.
Sequence.register(MultiplyImputed)


def load(
    path: str | os.PathLike[str], *, library: Literal["pandas", "polars"] | None = None
) -> MultiplyImputed[Any]:
    """Open what `MultiplyImputed.save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or Path
    library : {"pandas", "polars"}, optional
        By default the library that the frames were saved from.

    Raises
    ------
    DataError
        The file is damaged, of another kind, or from a newer release.

    Examples
    --------
    >>> import df_impute as dfi
    >>> path = getfixture("tmp_path") / "survey.dfi"
    >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).save(path)
    >>> dfi.load(path, library="polars")[0].shape
    (300, 16)
    """
    from df_impute._files import save_and_load  # loads Parquet support

    completed, sample = save_and_load.load(path, library)
    return MultiplyImputed(completed, Schema._of(completed.schema), sample)
