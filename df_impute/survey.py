"""`Survey`: a frame with its validated schema. Each verb is documented here and done elsewhere."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, Self, TypeVar, cast

import numpy as np

from df_impute._data_checks import code_account
from df_impute._data_checks.fatal_checks import check_units
from df_impute._estimation.design import calibrated_frames
from df_impute._estimation.design.calibrated_frames import AsGiven
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.unimputed import Unimputed
from df_impute._evaluation.ampute import ampute
from df_impute._evaluation.evaluate import evaluate
from df_impute._evaluation.evaluation_result import Evaluation
from df_impute._evaluation.variable_importance import variable_importance
from df_impute._files.reading_files import read_file
from df_impute._frames.libraries import Frame, library_of
from df_impute._imputation.impute import impute
from df_impute._imputation.outcome_models.stated_models import undeclared_group
from df_impute._imputation.parts.updating import Published
from df_impute._missingness.missingness import Missingness, missingness
from df_impute._runtime.seeds import Seed
from df_impute._schema.coercion import Columns, Names
from df_impute._schema.known_totals import Calibration, CalibrationMethod
from df_impute._skip_rules.suggest_filters import suggest_filters
from df_impute._validation.named_levels import KnownLevels
from df_impute._validation.validation import validate
from df_impute._weighting.adjusted_mean import Variance, adjusted_mean
from df_impute._weighting.adjusted_result import AdjustedMean
from df_impute._weighting.doubly_robust import MethodName
from df_impute._weighting.working_models import ModelName
from df_impute.estimable import CompleteCases, Estimable
from df_impute.imputed import MultiplyImputed
from df_impute.schema import AnySchema, Schema, after_pipe, with_declarations

if TYPE_CHECKING:
    from df_impute._response_model.posterior import ResponseModel

Arguments = ParamSpec("Arguments")
Other = TypeVar("Other")


class Survey(Estimable[Frame]):
    """A frame with its validated, frozen schema. ``df.mi.declare(...)`` makes one.

    ``dfi.Survey(df, schema)`` does the same in a way that type checkers can follow.

    Parameters
    ----------
    data : pandas or polars DataFrame
        A polars LazyFrame is collected.
    schema : Schema, pandera DataFrameSchema or DataFrameModel, optional
        By default the kinds of the columns come from their dtypes.

    Examples
    --------
    >>> import pandas as pd, df_impute as dfi
    >>> frame = pd.DataFrame({"employed": ["yes", "no", None], "pay": [1800, None, None]})
    >>> dfi.Survey(frame, dfi.Schema(filters={"pay": "employed == 'yes'"}))
    Survey: 3 rows and 2 columns; 2 missing cells, 1 skipped
    declared: filters
    """

    def __init__(self, data: Frame, schema: AnySchema = None) -> None:
        data, schema = with_declarations(data, Schema(), schema, {})
        self._read(data, schema, known_levels=None)
        calibrated_frames.check_totals(self._as_given, self._sample)

    @property
    def data(self) -> Frame:
        """The frame as it was given, and after `calibrate` with its new weights."""
        shown = calibrated_frames.with_calibrated_weights(self._as_given, self._sample)
        return cast(Frame, shown.frame(0))

    @property
    def schema(self) -> Schema:
        """Everything that has been declared."""
        return self._schema

    @property
    def mi(self) -> Self:
        return self

    def declare(self, schema: AnySchema = None, /, **declarations: Any) -> "Survey[Frame]":
        """Add to the schema, and validate the frame against it.

        Parameters
        ----------
        schema : Schema, pandera DataFrameSchema or DataFrameModel, optional
            A pandera schema gives its levels and bounds. The rest of it is run on the frame, once.
        **declarations
            The keywords of `Schema`.

        Raises
        ------
        SchemaError
            A declaration is malformed or does not fit the frame.
        DataError
            Answers break the declared rules. The message counts them by rule.

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(300).declare(bounds={"age": (16, 110)})
        >>> survey.schema.bounds["age"]
        (16, 110)
        """
        frame, extended = with_declarations(self._frame, self._schema, schema, declarations)
        return self._changed(frame, extended)

    def pipe(
        self,
        function: Callable[Concatenate[Frame, Arguments], Other],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> "Survey[Other]":
        """Run native code on the frame, and validate its result under the same schema.

        Rows that are dropped make a domain: the full sample's strata and PSUs still count.

        Examples
        --------
        >>> import df_impute as dfi
        >>> older = dfi.datasets.household_survey(300).pipe(lambda d: d[d.age >= 50])
        >>> int(older.data.age.min())
        50
        """
        if self._sample.calibration is None:
            result = function(self.data, *args, **kwargs)
            result = library_of(result).own(result)
            return self._changed(result, after_pipe(self._schema, self._frame, result))
        piped, sample = calibrated_frames.piped(
            self._as_given, self._sample, lambda frame: function(frame, *args, **kwargs)
        )
        result = piped.frame(0)
        return self._changed(result, after_pipe(self._schema, self._frame, result), sample)

    def calibrate(
        self,
        totals: Mapping[Any, Any],
        method: CalibrationMethod = "raking",
        *,
        bounds: tuple[float | None, float | None] | None = None,
    ) -> "Survey[Frame]":
        """Rake or calibrate the weights to known totals of the population.

        Every estimator then uses the new weights, and its standard errors allow for the
        calibration. Replicate weights are calibrated one by one. If a margin has holes, each
        completed frame is calibrated on its own. Frames show the new weights in the declared
        column, or else in ``calibrated_weight``. A second call replaces the first.

        Parameters
        ----------
        totals : dict
            By column, ``{level: count}`` or the total of a number. A tuple of columns is a crossed
            margin, with ``{(level, level): count}``. Rows that were not asked count in no level.
        method : {"raking", "linear"}
        bounds : (low, high), optional
            Limits on the ratio of each new weight to its old one, such as ``(0.3, 3)``.

        Raises
        ------
        DataError
            A margin cannot be met. The message names it.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> frame = pd.DataFrame({"sex": [*"ffffmm"], "w": 10.0})
        >>> survey = frame.mi.declare(weights="w").calibrate({"sex": {"f": 32, "m": 28}})
        >>> survey.data.w.round().tolist()
        [8.0, 8.0, 8.0, 8.0, 14.0, 14.0]
        """
        calibration = Calibration(totals, method=method, bounds=bounds)
        sample = calibrated_frames.calibrate(self._as_given, self._sample, calibration)
        return self._changed(self._frame, self._schema._extended(calibration=calibration), sample)

    def missingness(self, columns: str | Sequence[str | int] | None = None) -> Missingness[Frame]:
        """Count observed, missing and skipped cells, list the patterns, and test for MCAR.

        Parameters
        ----------
        columns : list, optional
            By default all but the ids and the bracket and flag columns.

        Examples
        --------
        >>> import df_impute as dfi
        >>> holes = dfi.datasets.household_survey().missingness()
        >>> list(holes.to_frame().columns)
        ['column', 'observed', 'missing', 'skipped', 'undetermined', 'bracketed', 'share_missing']
        >>> holes.mcar_test.p_value < 0.05
        True
        """
        return missingness(self._frame, self._validated, self._sample, columns)

    def suggest_filters(self) -> dict[str, str]:
        """The skip rules that the data show, ready for ``declare(filters=...)``.

        A rule is suggested where a column is never answered in a group of rows, and too often
        just outside it for that to be chance. Data cannot tell a skip from a question that was
        left out by plan and should be imputed, so compare the rules with the questionnaire.
        Columns that already have a filter get no suggestion. The dict prints with the number of
        rows that each rule closes, and how many of the others answered.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey().data.mi.suggest_filters()["cigarettes"]
        "smokes == 'yes'"
        """
        return suggest_filters(self._validated)

    def impute(
        self,
        m: int | None = None,
        *,
        seed: Seed = None,
        method: Any = "auto",
        columns: Names | None = None,
        exclude: Names | None = None,
        predictors: Names | Mapping[Any, Names] | None = None,
        analysis: str | Sequence[str] | None = None,
        family: str | None = None,
        by: Names | None = None,
        keep: MultiplyImputed[Any] | None = None,
        missed_waves: bool = False,
        iterations: int | None = None,
        n_jobs: int | None = None,
    ) -> MultiplyImputed[Frame]:
        """Fill the missing cells m times by chained equations, within the schema's rules.

        Parameters
        ----------
        m : int, optional
            The number of imputations: 15, or as many as `keep` has.
        seed : int, optional
            The same seed gives the same draws for any `n_jobs` and in either frame library.
            Another kind of processor may give other draws, so `save` what you publish.
        method : str, estimator, callable or dict
            One method, or one for each column; the others get ``"auto"``. See `df_impute.methods`.
        columns : list, optional
            Fill only these, and whatever steers them.
        exclude : list, optional
            Columns that are neither filled nor used as predictors.
        predictors : list or dict, optional
            The columns that may predict, for all columns or for some.
        analysis : str or list of str, optional
            A regression formula that the draws must be compatible with, or one for each outcome.
            It may have products, splines, an outcome ``Surv(time, event)``, or random effects
            such as ``(x | school)``, which also declares ``group="school"``.
        family : {"gaussian", "logit", "probit", "poisson", "negative_binomial"}, optional
            That model's family. By default logit for a binary outcome, and otherwise gaussian.
        by : str or list of str, optional
            Fit separate models in each group of these columns, such as the arms of a trial. They
            must have no holes. On a Dask cluster each group is its own job.
        keep : MultiplyImputed, optional
            An imputation of an earlier version of the data. Its draws stay, and only holes that
            are new, or whose draw now breaks a rule, are drawn. Rows are matched by the declared
            panel or ids, and else by position if their answers show that none has moved.
        missed_waves : bool
            In a panel, add and fill a row for each wave that a person missed. The new rows come
            last, and a pandas index is reset.
        iterations : int, optional
            Sweeps over the columns: 5, or 10 if one of them misses over 35%. Sweeps that could
            change nothing are not run.
        n_jobs : int, optional
            Chains to run at once. By default all cores, or what `joblib.parallel_config` says.

        Examples
        --------
        >>> import df_impute as dfi
        >>> imputed = dfi.datasets.household_survey(500).impute(m=3, seed=1)
        >>> int(imputed[0].health.isna().sum())
        0
        """
        if keep is not None and not isinstance(keep, MultiplyImputed):
            raise TypeError("keep= takes the result of impute. Open a saved one with dfi.load.")
        group = undeclared_group(analysis, self._schema._declarations)
        survey = self if group is None else self.declare(group=group)
        drawn = impute(
            survey._frame,
            survey._validated,
            m,
            seed=seed,
            method=method,
            columns=columns,
            exclude=exclude,
            predictors=predictors,
            analysis=analysis,
            family=family,
            by=by,
            keep=None if keep is None else Published(keep._completed.source, keep._record),
            missed_waves=missed_waves,
            iterations=iterations,
            n_jobs=n_jobs,
        )
        return MultiplyImputed(drawn, survey._schema, survey._sample)

    def complete_cases(self) -> CompleteCases[Frame]:
        """Run any estimator on the rows that have no hole in the columns that it uses.

        These rows are a domain of the design, and each result says how many it dropped. Unlike
        those of `impute`, the estimates are in general biased unless the holes are at random.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> cases = pd.DataFrame({"y": [1, 2, None, 6]}).mi.complete_cases()
        >>> cases.mean("y").to_frame().estimate.item()
        3.0
        """
        return CompleteCases(self)

    def adjusted_mean(
        self,
        column: str,
        *,
        method: MethodName = "doubly_robust",
        model: ModelName = "guide_forest",
        by: str | Sequence[str] | None = None,
        where: str | None = None,
        predictors: str | Sequence[str] | None = None,
        exclude: str | Sequence[str] | None = None,
        variance: Variance = "influence",
        n_trees: int = 500,
        n_bootstrap: int = 100,
        seed: Seed = None,
        n_jobs: int | None = None,
    ) -> AdjustedMean[Frame]:
        """The mean of a column among those asked, adjusted for those who did not answer.

        Trees take the predictors as they are, holes included. A column of labels gives shares.

        Parameters
        ----------
        column : str
        method : {"doubly_robust", "ipw", "regression", "observed"}
            Weight respondents by their inverse propensity, predict the others' values, do both,
            or do neither.
        model : {"guide_forest", "guide_tree", "cart", "linear"}
            For both the propensity and the value. "linear" imputes the predictors five times, and
            fits logistic and linear regressions.
        by : str or list of str, optional
            Estimate in each domain of these columns.
        where : str, optional
            A condition such as ``"age >= 18"``. The rows that pass are a domain of the sample.
        predictors, exclude : list of str, optional
            By default all columns predict, but for those that give the response away. The weights,
            strata and `by` columns join any `predictors`, unless you exclude them.
        variance : {"influence", "replicates", "bootstrap"}
            From influence values under the design; or by refitting the models, under the declared
            replicate weights or in `n_bootstrap` samples of the PSUs.
        n_trees : int
            In each forest.
        seed : int, optional
            The same seed gives the same result for any `n_jobs` and in either frame library.
        n_jobs : int, optional
            By default all cores, or what `joblib.parallel_config` says.

        Examples
        --------
        >>> import df_impute as dfi
        >>> result = dfi.datasets.household_survey(500).adjusted_mean("pay", n_trees=50, seed=1)
        >>> result.to_frame().term.item()
        'pay'
        """
        return adjusted_mean(
            self._frame,
            self._validated,
            self._sample,
            column,
            method=method,
            model=model,
            by=by,
            where=where,
            predictors=predictors,
            exclude=exclude,
            variance=variance,
            n_trees=n_trees,
            n_bootstrap=n_bootstrap,
            seed=seed,
            n_jobs=n_jobs,
        )

    def response_model(
        self,
        formula: str,
        *,
        seed: Seed = None,
        chains: int = 4,
        iterations: int = 2000,
        burn_in: int | None = None,
        auxiliary: Columns = (),
        at_most: str | int | Mapping[Any, int] | None = None,
        total: str | int | Mapping[Any, int] | None = None,
        within: Columns | None = None,
        prior_mean: float | Mapping[str, float] | Literal["complete"] = 0.0,
        prior_precision: float | Mapping[str, float] | None = None,
        prior_variance: tuple[float, float] = (1.0, 1.0),
        method: Any = "cart",
        n_jobs: int | None = None,
    ) -> "ResponseModel[Frame]":
        """Ask who took part, by a Bayesian probit whose covariates and flag may have holes.

        The frame has a row for everyone who was sampled. A declared ``group=`` gets a random
        intercept. Every sweep of the Gibbs sampler draws the holes anew.

        Parameters
        ----------
        formula : str
            Such as ``"took_part ~ sex + mark"``.
        seed : int, optional
            The same seed gives the same draws for any `n_jobs` and in either frame library.
        chains, iterations : int
            The number of chains, and the sweeps of each.
        burn_in : int, optional
            How many of these sweeps to discard. By default a quarter.
        auxiliary : list of str, optional
            Columns outside the formula that help to draw the covariates.
        at_most, total : str, int or dict, optional
            The greatest or the exact number of participants in each cell of `within`, which
            restricts the unknown flags: a column, one number for all, or a dict by cell.
        within : str or list of str, optional
            The columns that make the cells. By default the group, or else there is one cell.
        prior_mean : float, dict or "complete"
            Of the coefficients: one for all, some by term, or the complete cases' estimates.
        prior_precision : float or dict, optional
            One over their prior variance. By default 0.01 on the scale of standardised columns.
        prior_variance : (float, float)
            The shape and scale of the inverse gamma prior of the groups' variance.
        method : str, method or dict
            How to draw the covariates, as for `impute`.
        n_jobs : int, optional
            Chains to run at once.

        Examples
        --------
        >>> import numpy as np, pandas as pd, df_impute as dfi
        >>> mark, luck = np.random.default_rng(1).normal(size=(2, 500))
        >>> frame = pd.DataFrame({"took_part": mark + luck > 0, "mark": mark})
        >>> frame.loc[::10, "mark"] = np.nan
        >>> model = frame.mi.response_model("took_part ~ mark", chains=2, iterations=1500, seed=1)
        >>> round(model.draws["mark"].mean())
        1
        """
        from df_impute._response_model.response_model import response_model  # loads formulaic

        return response_model(
            self._frame,
            self._validated,
            formula,
            seed=seed,
            chains=chains,
            iterations=iterations,
            burn_in=burn_in,
            auxiliary=auxiliary,
            at_most=at_most,
            total=total,
            within=within,
            prior_mean=prior_mean,
            prior_precision=prior_precision,
            prior_variance=prior_variance,
            method=method,
            n_jobs=n_jobs,
        )

    def ampute(
        self,
        columns: Names | None = None,
        prop: float | None = None,
        *,
        mechanism: str | Sequence[str] = "mar",
        shape: str | Sequence[str] = "right",
        weights: Any = None,
        patterns: Sequence[Names] | None = None,
        frequencies: Sequence[float] | None = None,
        seed: Seed = None,
    ) -> "Survey[Frame]":
        """Delete known answers, with their follow-ups, brackets and derived values.

        Parameters
        ----------
        columns : str or list, optional
            Each loses `prop` of its answers, independently of the others.
        prop : float, optional
            The share to delete, met to the nearest row. By default 0.3, or when imitating the
            column's own rate of nonresponse.
        mechanism : {"mar", "mcar", "mnar", "imitate"}
            The holes depend on other columns, on nothing, on the deleted value, or on whatever a
            forest finds behind the column's real holes.
        shape : {"right", "left", "middle", "tails"}
            Where along the weighted sum of the drivers the holes are likeliest.
        weights : list or dict, optional
            The drivers: columns, conditions such as ``"age >= 65"`` and products such as
            ``"age:sex"``, each standardised. A dict gives their weights, and may weight a column by
            level, as in ``{"region": {"north": 1, "south": -1}}``. By default all columns that
            stay whole for "mar", and the deleted ones for "mnar".
        patterns : list of lists, optional
            Instead of `columns`: sets of columns that go together. Each row is dealt one pattern,
            and `prop` counts rows. `mechanism`, `shape` and `weights` may list one entry for each.
        frequencies : list of float, optional
            The share of rows that each pattern is dealt. By default equal.
        seed : int, optional

        Returns
        -------
        Survey
            Or a bare frame, from ``df.mi.ampute``.

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(400, complete=True)
        >>> int(survey.ampute("health", 0.35, weights=["age", "age:sex"]).data.health.isna().sum())
        140
        """
        frame = ampute(
            self._frame,
            self._validated,
            columns,
            prop,
            mechanism=mechanism,
            shape=shape,
            weights=weights,
            patterns=patterns,
            frequencies=frequencies,
            seed=seed,
        )
        return self._changed(frame, self._schema)

    def evaluate(
        self,
        column: str | int,
        methods: Any = ("auto", "pmm", "cart"),
        *,
        mechanisms: str | Sequence[str] | Mapping[str, Any] = ("mcar", "mar"),
        props: float | Sequence[float] | None = None,
        repeats: int = 5,
        m: int = 5,
        exclude: Names | None = None,
        predictors: Names | None = None,
        seed: Seed = None,
        n_jobs: int | None = None,
    ) -> Evaluation[Frame]:
        """Hide known values of a column, impute them with each method, and score the results.

        The most accurate method is seldom the best for inference. For that, read the bias, the
        distribution error, the correlation bias and the coverage.

        Parameters
        ----------
        column : str
        methods : list or dict
            Anything that `impute` takes as a method. A dict gives each a label.
        mechanisms : list or dict
            Names of mechanisms, or by label a dict of `mechanism`, `shape` and `weights`, as
            `ampute` takes them.
        props : float or list of float, optional
            The shares to hide. The default is that of `ampute`.
        repeats : int
            The sets of holes for each mechanism and share. All methods get the same ones.
        m : int
            The imputations of each set. A best guess is made once.
        exclude, predictors : list, optional
            As in `impute`. Incomplete predictors are used as they are, with "missing" as a level.
        seed : int, optional
            The same seed gives the same scores for any `n_jobs`.
        n_jobs : int, optional

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(400)
        >>> result = survey.evaluate("health", ["pmm", "cart"], mechanisms="mar", repeats=2, m=2)
        >>> result.to_frame().method.tolist()
        ['pmm', 'cart']
        """
        return evaluate(
            self._frame,
            self._validated,
            column,
            methods,
            mechanisms=mechanisms,
            props=props,
            repeats=repeats,
            m=m,
            exclude=exclude,
            predictors=predictors,
            seed=seed,
            n_jobs=n_jobs,
        )

    def variable_importance(
        self,
        column: str | int,
        method: Any = "ordinal_forest",
        *,
        exclude: Names | None = None,
        predictors: Names | None = None,
        seed: Seed = None,
    ) -> Frame:
        """Which columns a tree method relies on to impute this one, the most important first.

        Parameters
        ----------
        column : str
        method : {"ordinal_forest", "ordinal_tree", "quadratic_tree", "cost_tree"} or such a method
        exclude, predictors : list, optional
            As in `impute`.
        seed : int, optional

        Returns
        -------
        frame
            `predictor`, and `importance`: its share of the impurity that the splits remove.

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(1000)
        >>> survey.variable_importance("height", exclude="weight", seed=1).predictor[0]
        'sex'
        """
        table: Frame = variable_importance(
            self._frame,
            self._validated,
            column,
            method,
            exclude=exclude,
            predictors=predictors,
            seed=seed,
        )
        return table

    def _read(self, data: Frame, schema: Schema, known_levels: KnownLevels | None) -> None:
        if schema._declarations.verbatim:
            # The schema of an old file may be used again, but new data is read as it is today.
            schema = schema._extended()
        declarations = schema._declarations
        self._schema = schema
        self._frame = library_of(data).own(data)
        self._validated = validate(self._frame, declarations, known_levels)
        check_units(self._validated.reading.table, declarations)
        self._sample = Sample.of(declarations, self._validated.reading.table)

    def _changed(
        self, frame: Other, schema: Schema, sample: Sample | None = None
    ) -> "Survey[Other]":
        """The same sample with other rows, cells or declarations. Dropped rows make a domain."""
        survey: Survey[Other] = Survey.__new__(Survey)
        survey._read(frame, schema, self._validated.levels)
        if sample is not None:
            survey._sample = sample
        elif survey._validated.schema.has_design_of(self._validated.schema):
            survey._sample = self._sample
        else:
            calibrated_frames.check_new_design(self._sample, survey._as_given, survey._sample)
        return survey

    @property
    def _as_given(self) -> AsGiven:
        return AsGiven(self._frame, self._validated)

    def _estimator(
        self, by: Columns | None = None, where: str | None = None, df: float | None = None
    ) -> Estimator:
        data = Unimputed(self._frame, self._validated)
        library = library_of(self._frame)
        return Estimator(data, data.schema, self._sample, library, by, where, df, "refuse")

    def __repr__(self) -> str:
        table = self._validated.questionnaire.resolved
        # A blank replicate weight is a zero, and no missing answer.
        columns = [table[name] for name in table if name not in self._sample.weight_columns]
        missing = sum(np.count_nonzero(column.missing) for column in columns)
        skipped = sum(np.count_nonzero(column.skipped) for column in columns)
        lines = [
            f"Survey: {len(self._frame):,} rows and {len(self._frame.columns):,} columns; "
            f"{missing:,} missing cells, {skipped:,} skipped",
            f"declared: {', '.join(self._validated.schema.declared()) or 'nothing'}",
            *(f"blanked in {n:,} rows: {rule}" for rule, n in self._validated.blanked.items()),
            *code_account.account(self._validated),
        ]
        return "\n".join(lines)

    if not TYPE_CHECKING:  # type checkers should still catch a misspelt name

        def __getattr__(self, name):
            if not name.startswith("_") and hasattr(MultiplyImputed, name):
                raise AttributeError(f"Impute first: {name} belongs to the result of impute().")
            raise AttributeError(
                f"A Survey has no attribute {name!r}. Frame methods could lose its schema, so use "
                "survey.pipe(function) to transform it, or survey.data to read it."
            )


def read(
    path: str | os.PathLike[str],
    *,
    columns: Columns | None = None,
    library: Literal["pandas", "polars"] = "pandas",
    encoding: str | None = None,
) -> Survey[Any]:
    """Read an SPSS, Stata or SAS file, with its labels and its codes for no answer.

    Print the survey to see how each code was read, and use `declare` to change that. It needs
    the extra ``df_impute[files]``.

    Parameters
    ----------
    path : str or Path
        A .sav, .zsav, .dta, .sas7bdat or .xpt file.
    columns : list of str, optional
        Read only these. A name may be a pattern, such as ``"BRRWT*"``.
    library : {"pandas", "polars"}
    encoding : str, optional
        Such as ``"windows-1252"``, for a file that names no encoding or the wrong one.

    Examples
    --------
    >>> import pandas as pd, pyreadstat, df_impute as dfi
    >>> path = getfixture("tmp_path") / "survey.sav"
    >>> labels = {"pay": {-9: "Refused", -1: "Not applicable"}}
    >>> frame = pd.DataFrame({"pay": [1800, -9, -1]})
    >>> pyreadstat.write_sav(frame, path, variable_value_labels=labels)
    >>> schema = dfi.read(path).schema
    >>> schema.missing_codes, schema.skip_codes
    ({'pay': (-9,)}, {'pay': (-1,)})
    """
    frame, declared = read_file(path, columns, library, encoding)
    return Survey(frame, Schema(**declared))
