"""`Survey`: a frame with its validated schema."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

import numpy as np

from df_impute import limits
from df_impute.frames import advice
from df_impute.frames.completed import Drawn
from df_impute.frames.libraries import Frame
from df_impute.frames.waves import with_missed_waves
from df_impute.imputation.engine import run_chains
from df_impute.imputation.plan import Plan
from df_impute.interface import imputing
from df_impute.interface.adjusting import Adjusting
from df_impute.interface.describing import Describing
from df_impute.interface.evaluating import Evaluating
from df_impute.interface.imputed import MultiplyImputed
from df_impute.interface.responding import Responding
from df_impute.interface.schema import AnySchema, with_declarations
from df_impute.parallel import one_blas_thread

Arguments = ParamSpec("Arguments")
Other = TypeVar("Other")
Names = str | int | Sequence[str | int]

_DESIGN = ("weights", "strata", "psu", "fpc", "replicates")


class Survey(Describing[Frame], Adjusting[Frame], Evaluating[Frame], Responding[Frame]):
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
        survey: Survey[Frame] = Survey(
            *with_declarations(self._frame, self._schema, schema, declarations)
        )
        same = all(getattr(survey._schema, key) == getattr(self._schema, key) for key in _DESIGN)
        if same and survey._schema.design_columns == self._schema.design_columns:
            survey._sample = self._sample  # rows that `pipe` dropped are still a domain
        return survey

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
        survey = Survey(function(self.data, *args, **kwargs), self._schema)
        survey._sample = self._sample
        return survey

    def impute(
        self,
        m: int = 15,
        *,
        seed: int | np.random.Generator | None = None,
        method: Any = "auto",
        columns: Names | None = None,
        exclude: Names | None = None,
        predictors: Names | Mapping[Any, Names] | None = None,
        analysis: str | None = None,
        family: str | None = None,
        missed_waves: bool = False,
        iterations: int | None = None,
        n_jobs: int | None = None,
    ) -> MultiplyImputed[Frame]:
        """Fill the missing cells m times by chained equations, within the schema's rules.

        Parameters
        ----------
        m : int
            The number of imputations.
        seed : int, optional
            The same seed gives the same draws for any `n_jobs` and in either frame library.
        method : str, estimator, callable or dict
            One method, or one for each column; the others get ``"auto"``. See `df_impute.methods`.
        columns : list, optional
            Fill only these, and whatever steers them.
        exclude : list, optional
            Columns that are neither filled nor used as predictors.
        predictors : list or dict, optional
            The columns that may predict, for all columns or for some.
        analysis : str, optional
            A regression formula that the draws must be compatible with. State it when incomplete
            covariates enter your model through products or powers.
        family : {"gaussian", "logit", "probit", "poisson", "negative_binomial"}, optional
            That model's family. By default logit for a binary outcome, and otherwise gaussian.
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
        m = limits.positive("m", m)
        if iterations is not None:
            iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
        seed, survey = imputing.fixed_seed(seed), self
        if missed_waves:
            table = self._validated.reading.table
            survey = self.pipe(with_missed_waves, self._schema, table)
        validated = survey._validated
        advice.warn_of_clusters(survey._frame, self._schema)
        with one_blas_thread():
            request = imputing.read_request(
                validated, method, columns, exclude, predictors, analysis, family
            )
            plan = Plan(validated.questionnaire, request)
        imputing.warn_of_gaps(plan)
        settings = imputing.settings_of(request) | {
            "seed": seed,
            "analysis": analysis,
            "family": family,
        }
        run = run_chains(plan, m, seed, iterations or plan.sweeps, n_jobs, settings)
        drawn = Drawn(survey._frame, self._schema, validated, request, run)
        return MultiplyImputed(drawn, self._schema, survey._sample)

    def __repr__(self) -> str:
        table = self._validated.questionnaire.resolved
        # A blank replicate weight is a zero, and no missing answer.
        columns = [table[name] for name in table if name not in self._sample.weight_columns]
        missing = sum(np.count_nonzero(column.missing) for column in columns)
        skipped = sum(np.count_nonzero(column.skipped) for column in columns)
        lines = [
            f"Survey: {len(self._frame):,} rows and {len(self._frame.columns):,} columns; "
            f"{missing:,} missing cells, {skipped:,} skipped",
            f"declared: {', '.join(self._schema.declared()) or 'nothing'}",
            *(f"blanked in {n:,} rows: {rule}" for rule, n in self._validated.blanked.items()),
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
