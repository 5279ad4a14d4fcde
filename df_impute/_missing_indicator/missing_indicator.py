"""The work behind `missing_indicator`: check arguments, compare in each frame, pool, wrap."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._arrays.grouping import members
from df_impute._estimation import estimate_warnings
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.design.variance import Design
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import check_df
from df_impute._estimation.hypothesis_tests import joint_tests
from df_impute._estimation.pooling.rubins_rules import Analysis, Key, Pooled, pool
from df_impute._estimation.regression.single_fit import block_diagonal, covariance_of
from df_impute._estimation.universe import Universe
from df_impute._formulas.formula import Formula
from df_impute._frames.libraries import Library
from df_impute._imputation.completed_frames import Completed, check_unseen_columns
from df_impute._missing_indicator.averaged_result import Averaged
from df_impute._missing_indicator.competing_estimators import Comparer, DomainComparison, Split
from df_impute._missing_indicator.imputation_patterns import COMPLETE, Patterns
from df_impute._missing_indicator.imputed_cells import ImputedCells, IndicatorRegression
from df_impute._missing_indicator.model_averaging import CRITERIA, estimator_name
from df_impute._missing_indicator.wals import MAX_AUXILIARY
from df_impute._numerics.linear.maximum_likelihood import ORDERED, check_family
from df_impute._runtime import limits
from df_impute._runtime.parallel import Progress, run_all
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute._schema import coercion
from df_impute._schema.coercion import Columns, names_in
from df_impute._schema.declarations import Declarations
from df_impute.errors import DataError, SchemaError, few, suggestion, warn

INDEPENDENT = Sample(None, (), None, np.inf, False, ())
_ENDS = ("complete", "fill_in", "grand")
_CELLS_WORTH_THREADS = 200_000
_CAUTION = (
    "That tests two things at once: valid imputations, and missingness that is independent of the",
    "outcome given the covariates. If the second fails, the complete cases are the biased side,",
    "and the averages still favour them.",
)


@dataclass(frozen=True)
class Options:
    """The keywords of `missing_indicator`, checked."""

    family: str
    criterion: str
    select: bool
    variance: str
    min_rows: int | None
    max_models: int
    df: float | None
    seed: Seed
    n_jobs: int | None

    def __post_init__(self) -> None:
        check_family(self.family)
        known = (*CRITERIA, "wals", *_ENDS)
        if self.criterion not in known:
            hint = suggestion(self.criterion, known)
            raise ValueError(f"There is no criterion {self.criterion!r}. {hint}")
        if self.select and self.criterion not in CRITERIA:
            raise ValueError(f"select=True needs one of the criteria {few(CRITERIA)}.")
        if self.criterion == "wals" and self.family != "gaussian":
            raise ValueError('criterion="wals" is for the gaussian family. Use "bic" or "aic".')
        if self.variance not in ("common", "pattern"):
            raise ValueError(f'variance= is "common" or "pattern", and not {self.variance!r}.')
        check_df(self.df)
        limits.positive("max_models", self.max_models, limits.MODELS)
        limits.positive("min_rows", 1 if self.min_rows is None else self.min_rows)


class Analysed(NamedTuple):
    """One frame: its domains, and over all of them each estimator and the patterns' own fits."""

    domains: list[DomainComparison]
    estimators: dict[str, Analysis]
    separate: Analysis


def read_model(
    completed: Completed,
    schema: Declarations,
    sample: Sample,
    text: str,
    family: str,
    offset: str | None,
    flags: Mapping[str, str] | None,
    by: Columns | None,
    where: str | None,
) -> IndicatorRegression:
    if completed.best_guesses:
        raise DataError("These frames hold single best guesses. Impute with a method that draws.")
    if flags is not None and not isinstance(flags, Mapping):
        raise SchemaError('flags= gives each column its flag, as in {"pay": "pay_imputed"}.')
    formula = Formula(text, offset, absorbed_constant=family in ORDERED)
    domains = [] if by is None else names_in(by)
    if "pattern" in domains:
        raise SchemaError("The results have their own column 'pattern'. Rename yours.")
    check_unseen_columns(completed, schema, formula.names)
    universe = Universe(
        completed.table, len(completed), schema, sample, formula.names, domains, where
    )
    flags = None if flags is None else coercion.by_column(flags, coercion.name)
    holes = ImputedCells(completed, schema, list(universe.columns), flags)
    return IndicatorRegression(formula, family, universe, holes)


def estimate(model: IndicatorRegression, options: Options, library: Library) -> Averaged[Any]:
    universe = model.universe
    if not universe.sample.independent and options.criterion not in _ENDS:
        raise DataError(
            f"criterion={options.criterion!r} weighs likelihoods, which weights, clusters and "
            'panels invalidate. criterion="complete" or "fill_in" follows the design, and tests '
            "the imputations under it. To average as if rows were independent and unweighted, "
            "pass ignore_design=True."
        )
    patterns = _patterns(model, options.min_rows or model.layout.size + 1)
    most = max(len(each.labels) - 1 for each in patterns)
    if options.criterion == "wals" and most * model.layout.width > MAX_AUXILIARY:
        raise DataError(f"WALS takes {MAX_AUXILIARY:,} auxiliary terms at most. Raise min_rows=.")
    seed = fixed_seed(options.seed)
    frames = _analyse(model, patterns, options, seed)

    def wrap(pooled: Pooled, title: str, *by: str, notes: Sequence[str] = ()) -> Estimates[Any]:
        pooled = pooled if options.df is None else pooled.with_df(options.df)
        title = f"{model.formula.text}, {options.family}: {title}"
        by = (*by, *universe.by)
        return Estimates(pooled, library, title, by=by, notes=tuple(notes), _groups=model.groups)

    estimators = {
        name: wrap(pool(frame.estimators[name] for frame in frames), name, notes=model.notes)
        for name in frames[0].estimators
    }
    separate = pool(frame.separate for frame in frames)
    deltas = wrap(_differences(separate), "each pattern less the complete cases", "pattern")
    test, verdict = _test(frames, deltas.pooled, universe.sample.independent)
    chosen = estimators[estimator_name(options.criterion, options.select)]
    return Averaged(
        chosen.pooled,
        library,
        chosen.title,
        by=chosen.by,
        _groups=chosen._groups,
        notes=(*_notes(model, patterns, options, seed), verdict, *_CAUTION),
        estimators=estimators,
        by_pattern=wrap(separate, "each pattern by itself", "pattern"),
        deltas=deltas,
        delta_test=test,
        _patterns=_pattern_table(model, patterns, frames, options.select),
        _selects=options.select,
    )


def _patterns(model: IndicatorRegression, min_rows: int) -> list[Patterns]:
    """Those of each domain."""
    marks: list[list[Mask]] = []  # by frame and domain
    for i, scene in enumerate(model.scenes()):
        holes = model.holes.of(i, model.inputs)[scene.rows]
        marks.append([holes[part] for part in members(scene.domain, len(model.universe.domains))])
    if not any(holes.any() for frame in marks for holes in frame):
        raise DataError(
            f"No covariate of {model.formula.text!r} was imputed in these rows, so there is "
            "nothing to doubt. Use regress."
        )
    return [Patterns(model.inputs, domain, min_rows) for domain in zip(*marks, strict=True)]


def _analyse(
    model: IndicatorRegression, patterns: list[Patterns], options: Options, seed: int
) -> list[Analysed]:
    universe = model.universe
    comparer = Comparer(
        model.layout, model.terms, options.variance == "common", options.max_models, universe.m
    )
    blocks = [
        (label, *domain)
        for domain, each in zip(universe.domains, patterns, strict=True)
        for label in each.labels
    ]
    seeds = np.random.SeedSequence(seed).spawn(universe.m)

    def jobs() -> Iterator[tuple[list[Split], Design | None, np.random.SeedSequence]]:
        for i, (problems, design) in enumerate(model.problems()):
            holes = model.holes.of(i, model.inputs)
            splits = [
                Split(problem.data, problem.rows, each.split(holes[problem.rows]))
                for problem, each in zip(problems, patterns, strict=True)
            ]
            yield splits, None if universe.sample.independent else design, seeds[i]

    counts = [min(2 ** (len(each.labels) - 1), options.max_models) for each in patterns]
    cells = len(next(model.scenes()).rows) * model.layout.size
    frames = run_all(
        _analyse_frame,
        (comparer, universe.domains, blocks),
        jobs(),
        options.n_jobs,
        len(CRITERIA) * universe.m * sum(counts),
        "Averaging",
        cells >= _CELLS_WORTH_THREADS,
    )
    by_frame = [np.concatenate([each.separated for each in frame.domains]) for frame in frames]
    flags = np.any(by_frame, axis=0)
    separated = [block[0] for block, flag in zip(blocks, flags, strict=True) if flag]
    if separated:
        warn(
            f"In the patterns {few(separated)} the outcome is predicted perfectly in some rows. "
            "They count with the supremum of their likelihood. Raise min_rows= to merge them."
        )
    return frames


def _analyse_frame(
    shared: tuple[Comparer, Sequence[Key], Sequence[Key]],
    progress: Progress,
    splits: list[Split],
    design: Design | None,
    seed: np.random.SeedSequence,
) -> Analysed:
    comparer, domains, blocks = shared
    rng = np.random.default_rng(seed)
    compared = []
    for domain, split in zip(domains, splits, strict=True):
        try:
            compared.append(comparer.compare(split, design, rng, progress.tick))
        except DataError as error:
            raise DataError(f"In the domain {few(domain)}: {error}" if domain else error) from None
    fits = [fit for each in compared for fit in each.separate]
    size = comparer.layout.size
    separate = Analysis(
        [(term, *block) for block in blocks for term in comparer.terms],
        np.concatenate([fit.estimate for fit in fits]),
        covariance_of(fits, design),
        np.repeat([fit.df for fit in fits], size),
        {"n": np.repeat(np.concatenate([each.counts for each in compared]), size) * 1.0},
        design_based=design is not None,
    )
    keys = [(term, *domain) for domain in domains for term in comparer.terms]
    estimators = {
        name: _side_by_side(keys, compared, name, design)
        for name in (*compared[0].models, *compared[0].ends)
        if all(name in each.models or name in each.ends for each in compared)
    }
    # The fits hold a line for each row, which need not outlive their frame.
    summaries = [replace(each, separate=[], ends={}) for each in compared]
    return Analysed(summaries, estimators, separate)


def _side_by_side(
    keys: list[Key], domains: list[DomainComparison], name: str, design: Design | None
) -> Analysis:
    """One estimator in all the domains."""
    models = [each.ends[name] if design else each.models[name] for each in domains]
    if design is not None:
        covariance = covariance_of([each.ends[name] for each in domains], design)
    else:
        covariance = block_diagonal([each.models[name].covariance for each in domains])
    used = slice(1) if name == "complete" else slice(None)  # the blocks whose rows count
    lines = [
        (model.df, each.counts[used].sum(), each.weighted[used].sum())
        for model, each in zip(models, domains, strict=True)
    ]
    df, n, weighted_n = np.repeat(lines, len(keys) // len(domains), axis=0).T
    estimate = np.concatenate([each.estimate for each in models])
    sizes = {"n": n, "weighted_n": weighted_n}
    return Analysis(keys, estimate, covariance, df, sizes, design_based=design is not None)


def _differences(separate: Pooled) -> Pooled:
    """The grand model's δ: each pattern's parameters less those of the complete cases."""
    place = {key: i for i, key in enumerate(separate.keys)}
    own = np.array([i for key, i in place.items() if key[1] != COMPLETE])
    base = np.array([place[key[0], COMPLETE, *key[2:]] for key in place if key[1] != COMPLETE])
    within = separate.within
    if within.ndim == 1:
        within = within[own] + within[base]
    else:
        within = within[own] - within[base]
        within = within[:, own] - within[:, base]
    draws = separate.draws[:, own] - separate.draws[:, base]
    return replace(separate.take(own), draws=draws, within=within)


def _test(
    frames: list[Analysed], deltas: Pooled, independent: bool
) -> tuple[joint_tests.JointTest | None, str]:
    """The test that all δ are zero, and a line about it."""
    if independent:
        statistics = np.array([sum(each.statistic for each in f.domains) for f in frames])
        sizes = sum(float(np.nansum(each.sizes)) for f in frames for each in f.domains)
        k = max(sizes / len(frames), 1.0)
        if len(frames) > 1:
            test = joint_tests.chi_squares(statistics, k)
        else:
            test = joint_tests.JointTest("Likelihood ratio", statistics[0] / k, k, np.inf, 0.0)
    else:
        known = deltas.take(np.flatnonzero(deltas.std_error > 0))
        if known.within.ndim == 1 or not known.keys:
            return None, "There are too many δ, or too few rows, for a joint test. See deltas."
        # A Wald test would invert a covariance from few PSUs, and reject too often. The mean
        # squared t-ratio needs no inverse; its df are Satterthwaite's.
        correlation = known.covariance / np.outer(known.std_error, known.std_error)
        statistic = float(np.sum(known.estimate**2 / known.std_error**2)) / len(correlation)
        df1 = len(correlation) ** 2 / np.sum(correlation**2)
        df2 = float(np.median(known.df))
        test = joint_tests.JointTest("Satterthwaite", statistic, df1, df2, float(known.riv.mean()))
    return test, f"All δ are zero? {test}."


def _pattern_table(
    model: IndicatorRegression, patterns: list[Patterns], frames: list[Analysed], select: bool
) -> dict[str, Any]:
    def mean(lines: Any) -> Any:
        """Over the frames in which a pattern occurs, from arrays by frame and domain."""
        values = np.ma.masked_invalid([np.concatenate(line) for line in lines])
        return values.mean(axis=0).filled(np.nan)

    universe = model.universe
    domains = [d for d, each in zip(universe.domains, patterns, strict=True) for _ in each.labels]
    columns: dict[str, Any] = {"pattern": [label for each in patterns for label in each.labels]}
    columns |= {name: [domain[i] for domain in domains] for i, name in enumerate(universe.by)}
    columns["n"] = mean([d.counts * 1.0 for d in f.domains] for f in frames)
    if universe.sample.independent:
        columns["parameters"] = mean([d.sizes for d in f.domains] for f in frames)
        for name in (estimator_name(criterion, select) for criterion in CRITERIA):
            columns[name] = mean([d.inclusion[name] for d in f.domains] for f in frames)
    return columns


def _notes(
    model: IndicatorRegression, patterns: list[Patterns], options: Options, seed: int
) -> list[str]:
    universe = model.universe
    few_units = estimate_warnings.few_units(universe.schema, universe.sample, options.df)
    notes = [*model.notes, *few_units]
    if universe.sample is INDEPENDENT:
        notes.append("Any design is ignored: the rows count as independent and unweighted.")
    if universe.m == 1:
        notes.append("One imputation: the standard errors take its values as known.")
    if model.dropped:
        notes.append(f"Left out: {model.dropped:,} rows whose outcome was imputed.")
    if merged := sum(each.merged for each in patterns):
        notes.append(f"{merged:,} rare patterns are merged.")
    most = max(len(each.labels) - 1 for each in patterns)
    if universe.sample.independent and 2**most > options.max_models:
        notes.append(f"The 2^{most} models were sampled, with seed {seed}.")
    if options.select:
        notes.append("The standard errors ignore that the model was selected.")
    return notes
