"""The verbs of `Survey` that adjust a mean for nonresponse."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

import numpy as np

from df_impute import limits
from df_impute.errors import DataError, SchemaError, few, suggestion, warn
from df_impute.estimation.pooling import pool
from df_impute.estimation.scales import Proportion, Scale
from df_impute.frames import advice
from df_impute.frames.encoding import check_names
from df_impute.frames.libraries import Frame, library_of, names_of
from df_impute.interface import cautions, imputing
from df_impute.interface.adjusted import AdjustedMean
from df_impute.interface.declared import Declared
from df_impute.interface.nonresponse import Nonresponse
from df_impute.schema import coercion
from df_impute.schema.expressions import parse
from df_impute.weighting import checks
from df_impute.weighting.means import Adjustment, MethodName
from df_impute.weighting.models import Model, ModelName
from df_impute.weighting.predictors import Coded

Variance: TypeAlias = Literal["influence", "replicates", "bootstrap"]


class Adjusting(Declared[Frame]):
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
        seed: int | np.random.Generator | None = None,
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
        self._check_options(method, model, variance)
        n_trees = limits.positive("n_trees", n_trees, limits.TREES)
        seed = imputing.fixed_seed(seed)
        if limits.positive("n_bootstrap", n_bootstrap, limits.RESAMPLES) < 2:
            raise ValueError("n_bootstrap must be at least 2, and 100 is a good start.")
        domains, excluded = list(dict.fromkeys(coercion.names(by))), coercion.names(exclude)
        wanted = None if predictors is None else coercion.names(predictors)
        case = Nonresponse(self._validated, self._sample, _one(column), domains, where)
        conditions = () if where is None else parse(where).names
        check_names([case.name, *domains, *conditions], list(case.table))
        check_names([*(wanted or ()), *excluded], [*names_of(self._frame), *case.table])
        if case.name in conditions:
            raise SchemaError(f"where= tests {case.name!r}, which is partly unknown. Use impute.")

        problem, n_rows, adjusts = case.problem(), len(self._frame), method != "observed"
        names, left_out = case.predictors(wanted, excluded, warns=adjusts)
        advice.check_adjustment(self._validated, case.name, [*names, *left_out] if adjusts else [])
        coded = Coded.with_skips([case.table[name] for name in names], n_rows)
        models: list[Model | None] = [Model(model, coded.features, n_trees, n_jobs)]
        if not adjusts:
            models = [None]
        elif model == "linear":
            completed = case.completed(names, seed, n_jobs)
            models = [Model(model, Coded.of(c, n_rows, True).features) for c in completed]
        if adjusts and case.undetermined.any():
            features = Coded.with_skips(case.filter_predictors(names), n_rows, model == "linear")
            problem = replace(
                problem, filter_model=Model(model, features.features, n_trees, n_jobs)
            )

        analyses, solutions = [], []
        for each in models:
            problem = replace(problem, method=method, model=each)
            solutions.append(problem.solve(seed))
            fitted = solutions[-1].adjustment
            if variance == "influence":
                covariance = fitted.covariance(method, problem.design)
            else:
                covariance = problem.refitted_covariance(fitted, seed, n_bootstrap, n_jobs)
            analyses.append(case.analysis(fitted, problem, covariance))
        fitted = replace(
            fitted, propensity=np.mean([s.adjustment.propensity for s in solutions], 0)
        )
        pooled = pool(analyses)
        result: AdjustedMean[Frame] = AdjustedMean(
            pooled.take(np.flatnonzero(pooled.sizes["weighted_n"])),
            library_of(self._frame),
            f"Mean, {method.replace('_', ' ')}" + f" ({model})" * adjusts,
            by=tuple(domains),
            notes=(
                *case.universe.notes(),
                *_notes(case, fitted, method, variance, len(names)),
                *cautions.few_units(case.universe.schema, self._sample, None),
            ),
            scale=Proportion("wilson") if case.is_share else Scale(),
            predictors=names,
            left_out=left_out,
            seed=seed,
            _problem=problem,
            _solved=solutions[-1]._replace(adjustment=fitted),
            _coded=coded,
        )
        if len(thin := np.array(result.labels)[np.isnan(result.pooled.std_error)]):
            warn(f"Too few respondents or sampled units to estimate {few(thin)}. Merge domains.")
        if adjusts and (overlap := checks.poor_overlap(fitted)):
            warn(
                f"{overlap} The estimate for such rows is a guess. See which they are in the "
                "result's tree, and declare a filter, exclude= a giveaway or narrow with where=."
            )
        return result

    def _check_options(self, method: str, model: str, variance: str) -> None:
        options = {"method": (method, MethodName), "model": (model, ModelName)}
        for keyword, (given, kind) in (options | {"variance": (variance, Variance)}).items():
            if given not in get_args(kind):
                raise ValueError(
                    f"There is no {keyword} {given!r}. {suggestion(given, get_args(kind))}"
                )
        replicates = self._sample.replicates
        if self._sample.df < 1:
            raise DataError("No stratum has two PSUs. Check strata= and psu=, or merge strata.")
        if variance == "replicates" and replicates is None:
            raise SchemaError('Declare replicates=, or use variance="bootstrap".')
        if variance == "bootstrap" and replicates is not None:
            raise SchemaError('This design has its own replicates: use variance="replicates".')
        jackknife = variance == "replicates" and replicates and replicates.kind == "jackknife"
        if jackknife and method != "observed" and model != "linear":
            raise SchemaError(
                "A jackknife magnifies the jumps of refitted trees into far too large a variance. "
                'Use variance="influence", which reads the same replicate weights.'
            )


def _one(column: object) -> str:
    if len(names := coercion.names(column)) != 1:
        raise SchemaError(f"adjusted_mean takes one column at a time, and got {column!r:.60}.")
    return names[0]


def _notes(
    case: Nonresponse, fitted: Adjustment, method: str, variance: str, n_predictors: int
) -> list[str]:
    column = case.table[case.name]
    answers = np.count_nonzero(column.observed[case.asked])
    notes = [f"{answers:,} of the {len(case.asked):,} rows that were asked responded."]
    if ranges := np.count_nonzero((column.bracketed & column.missing)[case.asked]):
        notes.append(
            f"{ranges:,} gave only a range and count as nonrespondents; impute uses ranges."
        )
    if unknown := np.count_nonzero(case.undetermined):
        fate = "left out" if method == "observed" else "stood for by like rows"
        notes.append(f"{unknown:,} rows whose filter is unanswered are {fate}.")
    if method != "observed":
        size = checks.kish(fitted.adjusted_weights)
        notes.append(f"{n_predictors:,} predictors; effective sample size {size:,.0f}.")
    if variance != "influence":
        notes.append(f"Standard errors: by refitting ({variance}).")
    elif method in ("ipw", "regression"):
        notes.append("Standard errors include the distance from the doubly robust estimate.")
    return notes
