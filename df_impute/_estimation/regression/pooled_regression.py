"""A formula, a family and a universe: the matrices of each frame, and their pooled fit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable
from df_impute._arrays.grouping import cross, members, renumber
from df_impute._estimation.design.df_sources import Coefficients, DomainMatrix, Support
from df_impute._estimation.design.variance import Design
from df_impute._estimation.pooling.rubins_rules import Analysis, Pooled, pool
from df_impute._estimation.regression import panel_effects
from df_impute._estimation.regression.single_fit import (
    ParameterLayout,
    Regressed,
    covariance_of,
    regress,
    unestimated,
)
from df_impute._estimation.universe import Scene, Universe
from df_impute._formulas.factors import Amounts, as_categories
from df_impute._formulas.formula import Formula
from df_impute._formulas.formula_limits import MAX_COLUMNS
from df_impute._formulas.model_matrix import ModelMatrix
from df_impute._formulas.outcome_coding import OutcomeCoding
from df_impute._numerics.linear.cox import RiskSets, SurvivalRows
from df_impute._numerics.linear.families import Rows
from df_impute._numerics.linear.maximum_likelihood import ORDERED
from df_impute.errors import DataError, SchemaError, few, warn

Effects: TypeAlias = Literal["fixed", "random"]

_MOST_COVARIANCES = 200_000_000  # cells, over all the domains of one frame


class DomainData(NamedTuple):
    """One domain of one frame: its data, its rows' positions in the frame, and their persons."""

    data: Rows
    rows: Ints
    person: Ints | None


def sizes_of(problems: list[DomainData], count: int) -> dict[str, Floats]:
    """The rows and their weight, for each of `count` estimates in each domain."""
    return {
        "n": np.repeat([float(len(each.rows)) for each in problems], count),
        "weighted_n": np.repeat([each.data.weights.sum() for each in problems], count),
    }


class Regression:
    """Holds no matrices: `problems` builds those of one frame at a time.

    Attributes
    ----------
    terms : the names of the parameters, in the order of `layout`.
    prefixes : what the names of each equation's terms start with.
    groups : the terms that belong to a formula's term or variable.
    rare_terms : those that `pooled` gave fewer df than the design has, with their fewest.
    dominated_terms : the same for other terms, which keep the design's df all the same.
    redundant_terms : those that `pooled` found to be combinations of earlier ones everywhere.
    df_source : the units behind its sandwich, once `pooled` has computed one.
    classes : the labels behind the outcome's codes, or () if it is a number or a survival time.
    """

    def __init__(
        self,
        formula: Formula,
        family: str,
        universe: Universe,
        effects: Effects | None = None,
        robust: bool | None = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.universe = universe
        self.effects = effects
        self.robust = robust
        self.rare_terms: dict[str, float] = {}
        self.dominated_terms: dict[str, float] = {}
        self.redundant_terms: list[str] = []
        self.df_source: Coefficients | None = None
        self.matrix = ModelMatrix(formula, self._samples)
        self.classes = () if formula.survival else self.outcome.classes
        self.layout = ParameterLayout(family, len(self.matrix.columns), len(self.classes))
        if not 0 < self.layout.size <= MAX_COLUMNS:
            raise DataError(
                f"The model has {self.layout.size:,} parameters, and needs 1 to {MAX_COLUMNS:,}."
            )
        most = _MOST_COVARIANCES // self.layout.size**2
        if len(universe.domains) > most:
            raise DataError(
                f"{self.layout.size:,} parameters in each of {len(universe.domains):,} domains are "
                f"too many: the limit is {most:,} such domains. "
                "Merge levels or domains, or take some of the domains at a time with where=."
            )
        classes = self.classes
        columns = self.matrix.columns
        prefixes = [f"{label}: " for label in classes[1:]] if family == "multinomial" else [""]
        self.prefixes = prefixes
        self.terms = [prefix + column for prefix in prefixes for column in columns]
        self.coefficients = list(self.terms)
        if family in ORDERED:
            self.terms += [f"{low}|{high}" for low, high in pairwise(classes)]
        if family == "negative_binomial":
            self.terms.append("(alpha)" if "alpha" in columns else "alpha")
        groups = {**{column: [column] for column in columns}, **self.matrix.groups}
        self.groups = {
            group: [prefix + name for prefix in prefixes for name in names]
            for group, names in groups.items()
        }

    @cached_property
    def outcome(self) -> OutcomeCoding:
        """Of any model but Cox's, whose outcome the formula reads."""
        return OutcomeCoding(self.formula.outcome, self.family, self._samples)

    @cached_property
    def model_based(self) -> bool:
        """The likelihood gives the variance, because nothing calls for a sandwich."""
        if self.robust is not None:
            return not self.robust
        sample = self.universe.sample
        if sample.independent:
            return not self._counts_nothing()
        # Person effects allow for the only clusters that a bare panel has.
        return bool(self.effects and not sample.declared and not self.universe.schema.group)

    @property
    def notes(self) -> list[str]:
        sample = self.universe.sample
        ignores_clusters = self.model_based and not sample.independent
        notes = self.universe.notes(design=not ignores_clusters)
        if not self.formula.survival and self.outcome.note:
            notes.append(self.outcome.note)
        if ignores_clusters:
            notes.append("Standard errors are classical. robust=True clusters them.")
        elif not self.model_based and sample.independent:
            reason = "" if self.robust else ", because the outcome is no count"
            notes.append(f"Standard errors are robust (sandwich){reason}.")
        return notes

    def problems(self) -> Iterator[tuple[list[DomainData], Design]]:
        """For each frame, the problem of each domain."""
        for scene, design in zip(self.scenes(), self.universe.designs(), strict=True):
            yield self.problems_in(scene, design), design

    def problems_in(self, scene: Scene, design: Design) -> list[DomainData]:
        data = self._data(scene.table, scene.rows, design.weights[scene.rows])
        if len(self.universe.domains) == 1:
            return [self._problem(data, scene.rows, scene.table)]
        parts = members(scene.domain, len(self.universe.domains))
        return [self._problem(data.take(part), scene.rows[part], scene.table) for part in parts]

    def scenes(self) -> Iterator[Scene]:
        return (scene.answering(self.formula.names) for scene in self.universe.scenes())

    def pooled(self) -> Pooled:
        domains = self.universe.domains
        keys = [(term, *domain) for domain in domains for term in self.terms]
        flags: list[Mask] = []  # aliased, entangled and unbounded, by frame and domain
        failures: dict[int, DataError] = {}

        def analyses() -> Iterator[Analysis]:
            for problems, design in self.problems():
                basis = None if self.model_based else design
                fits = []
                for i, problem in enumerate(problems):
                    try:
                        fits.append(self._fit(problem, basis))
                    except DataError as error:  # the other domains may still have a fit
                        failures[i] = error
                        fits.append(unestimated(self.layout, basis))
                if len(failures) == len(domains):
                    raise DataError(f"In {self.formula.text!r}: {failures[0]}")
                flags.append(np.array([[f.aliased, f.entangled, f.unbounded] for f in fits]))
                estimate = np.concatenate([fit.estimate for fit in fits])
                covariance = covariance_of(fits, basis)
                df = np.repeat([fit.df for fit in fits], len(self.terms))
                sizes = sizes_of(problems, len(self.terms))
                yield Analysis(keys, estimate, covariance, df, sizes, not self.model_based)

        pooled = pool(analyses())
        if not self.model_based and self.layout.width:
            pooled = self._supported(pooled)
        # A domain in which nobody was asked is left out, and is no failure.
        answered = pooled.sizes["n"] > 0
        failed = [i for i in failures if answered[i * len(self.terms)]]
        if failed:
            where = few([domains[i] for i in failed])
            warn(f"There is no fit for the domains {where}. {failures[failed[0]]}")
        shifted = self._unidentified(np.array(flags), failures)
        return pooled.blanked(shifted).take(np.flatnonzero(answered))

    def _unidentified(self, flags: Mask, failures: dict[int, DataError]) -> Mask:
        """Warn about the terms without an estimate. Returns those that changed their meaning.

        `flags` is (frames, domains, 3, terms): aliased, entangled and unbounded.
        """
        fitted = np.array([i not in failures for i in range(flags.shape[1])])
        aliased, entangled, unbounded = np.moveaxis(flags, 2, 0)
        always = aliased.all(axis=(0, 1))
        self.redundant_terms = np.array(self.terms)[always].tolist()
        # Where a reference level is absent, the other levels would be compared with a new one.
        shifted = (entangled & (aliased != always).any(axis=2, keepdims=True)).any(axis=0)
        one_fit = flags.shape[:2] == (1, 1)
        at_times = "" if one_fit else ", in some imputations or domains at least"
        within = " or does not vary within persons" if self.effects == "fixed" else ""
        if self.formula.survival:
            within = ", or does not vary within the strata or among those at risk"
        for mask, reason in [
            (always, f"Each is a combination of earlier terms{within}. Drop it."),
            (
                shifted[fitted].any(axis=0) & ~always,
                "In some imputations or domains a level is absent or terms are collinear. "
                "Merge rare levels.",
            ),
            (
                unbounded.any(axis=(0, 1)),
                f"They predict the outcome perfectly{at_times}. "
                "Merge rare levels, or drop the terms.",
            ),
        ]:
            if mask.any():
                warn(f"No estimate for {few(np.array(self.terms)[mask])}. {reason}")
        return np.asarray(shifted.ravel())

    def _counts_nothing(self) -> bool:
        """A family of counts is used for its log link alone, as for risk ratios or for amounts.

        The variance of a count then does not apply.
        """
        if self.layout.family not in ("poisson", "negative_binomial"):
            return False
        outcomes = [np.unique(self.outcome.read(*sample)) for sample in self._samples()]
        values = np.concatenate(outcomes)
        return bool((values % 1).any() or values.max(initial=0) <= 1)

    def _supported(self, pooled: Pooled) -> Pooled:
        """Allow for coefficients whose sandwich rests on few of the sampled units."""
        width = self.layout.width
        columns = np.arange(self.layout.equations * width).reshape(self.layout.equations, width)
        domains, design = self._predictors()
        source = Coefficients(design.df, self._predictors, columns)
        self.df_source = source

        # Each of these is (domains, terms). A bare term has no variance at all.
        usual = pooled.complete_df.reshape(len(domains), -1)
        effective = usual.copy()
        rare = np.zeros(usual.shape, dtype=bool)
        bare = np.zeros(usual.shape, dtype=bool)
        for i, domain in enumerate(domains):
            if np.isfinite(usual[i]).all():  # a domain without a fit has infinite df
                each = source.each(domain, design)
                effective[i, columns], rare[i, columns], bare[i, columns] = each
        estimated = ~np.isnan(pooled.estimate).reshape(usual.shape)
        bare &= estimated
        fewer = (effective < usual) & estimated & ~bare

        self.rare_terms = self._fewest(effective, fewer & rare)
        self.dominated_terms = self._fewest(effective, fewer & ~rare)
        df = np.where(fewer & rare, effective, usual)
        if bare.any():
            warn(
                f"No standard error for {few(np.array(self.terms)[bare.any(axis=0)])}: each "
                f"depends on a level that lies in a single PSU, group or row, whose variance "
                "cannot be estimated. The other terms stand. To test these, merge rare levels."
            )
        support = Support.of(source, len(pooled.keys))
        pooled = replace(pooled, complete_df=df.ravel(), support=support)
        return pooled.without_errors(bare.ravel()) if bare.any() else pooled

    def _fewest(self, df: Floats, chosen: Mask) -> dict[str, float]:
        """The least df of each chosen term. Both arrays are (domains, terms)."""
        fewest = np.where(chosen, df, np.inf).min(axis=0)
        return {self.terms[i]: float(fewest[i]) for i in np.flatnonzero(chosen.any(axis=0))}

    def _predictors(self) -> tuple[list[DomainMatrix], Design]:
        """Those of each domain in the first frame."""
        problems, design = next(self.problems())
        adds_constant = self.family in (*ORDERED, "cox")
        place = {name: i + adds_constant for i, name in enumerate(self.matrix.columns)}
        factors = [np.array([place[n] for n in names]) for names in self.matrix.groups.values()]
        domains = []
        for problem in problems:
            try:
                x = self.transformed(problem).x
            except DataError:  # the domain has no fit either
                x = problem.data.x
            if adds_constant:  # the thresholds or the baseline hazard stand for a constant
                x = np.column_stack([np.ones(len(x)), x])
            domains.append(DomainMatrix(x, problem.rows, factors))
        return domains, design

    def _fit(self, problem: DomainData, design: Design | None) -> Regressed:
        data = self.transformed(problem)
        return regress(self.layout, data, problem.rows, design, self.absorbed(problem))

    def absorbed(self, problem: DomainData) -> int:
        """How many fixed effects are taken out."""
        if problem.person is None or self.effects != "fixed":
            return 0
        return int(problem.person.max(initial=-1)) + 1

    def transformed(self, problem: DomainData) -> Rows:
        """The rows that are fitted, with any person effects taken out."""
        data, rows, person = problem
        if person is None or not len(rows):
            return data
        if self.effects == "fixed":
            return panel_effects.within(data, person)
        return panel_effects.quasi_demeaned(data, person)

    def _data(self, table: ArrayTable, rows: Ints, weights: Floats) -> Rows:
        x = self.matrix.build(table, rows)
        offset = self.offset(table, rows)
        if self.formula.survival is None:
            return Rows(x, self.outcome.read(table, rows), weights, offset)
        time, event, *_ = self.formula.survival.read(table, rows)
        strata = [as_categories(each.evaluate(table, rows)).codes for each in self.formula.strata]
        risk_sets = RiskSets(time, event, cross(strata, len(rows))[0])
        return SurvivalRows(x, event, weights, offset, risk_sets=risk_sets)

    def _problem(self, data: Rows, rows: Ints, table: ArrayTable) -> DomainData:
        persons = self.universe.schema.panel
        if not (self.effects and persons):
            return DomainData(data, rows, None)
        return DomainData(data, rows, renumber(table[persons[0]].values[rows])[0])

    def _samples(self) -> Iterator[tuple[ArrayTable, Ints]]:
        return ((scene.table, scene.rows) for scene in self.scenes())

    def offset(self, table: ArrayTable, rows: Ints) -> Floats | float:
        if self.formula.offset is None:
            return 0.0
        value = self.formula.offset.evaluate(table, rows)
        if not isinstance(value, Amounts) or value.values.shape[1] > 1:
            raise SchemaError(f"offset={self.formula.offset.text!r} must give one number a row.")
        return value.values[:, 0]
