"""Find an analysis model in the data, where the user stated none.

If y depends on x1 * x2 and x1 has holes, no regression of x1 on y is right. So when products and
squares of incomplete columns explain much of some column, it is treated as a stated outcome.
"""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Kind
from df_impute._imputation.chain.outcome_model import steers
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._imputation.request import AnalysisModel
from df_impute._numerics.binning import NO_FENCES, skewness
from df_impute._numerics.linear.ridge import Ridge
from df_impute._numerics.linear.term_selection import WORKSPACE, add_terms
from df_impute._numerics.linear.term_table import LEVEL, NUMBER, PRODUCT, TermTable
from df_impute._schema.expressions import Node, call, column

_ROWS = 2000
_MAX_COLUMNS = 30
_MAX_TERMS = 100
_MAX_LEVELS = 9
_ENOUGH_HOLES = 0.03
# Terms with holes must explain this share of what the others leave. Less will do for products of
# two columns, which a model of one given the others misses by more than it misses a curve.
_ENOUGH_GAIN, _ENOUGH_FROM_PRODUCTS = 0.2, 0.05
_UNEVEN = 0.015
_CLEAR = 25  # times the gain that chance gives one term


class _Candidate(NamedTuple):
    """A column's products and powers, with the shares that they explain.

    `gain` is that of all of them. `need` is that of those with holes, or 0 if it is too little.
    """

    name: str
    terms: tuple[tuple[Node, ...], ...] = ()
    gain: float = 0.0
    need: float = 0.0

    @property
    def factors(self) -> list[str]:
        return [name for term in self.terms for factor in term for name in factor.names]

    def echoes(self, other: "_Candidate") -> bool:
        """A product shows faintly in the models of its own factors too."""
        mutual = other.name in self.factors and self.name in other.factors
        return mutual and other.gain > self.gain and self.need < _ENOUGH_GAIN


def discover(layout: FeatureLayout) -> AnalysisModel | None:
    """The clearest such model, if its errors are normal enough to trust its likelihood."""
    table, schema = layout.table, layout.schema
    holes = {n for n in layout.roles.drawn if table[n].missing.mean() > _ENOUGH_HOLES}
    plain = [n for n in layout.roles.predicting if n not in (*schema.order, *schema.design_columns)]
    numeric = [n for n in plain if table[n].kind in (Kind.CONTINUOUS, Kind.COUNT)]
    design = layout.design.keep(layout.mask(plain)[layout.design.sources])
    if not holes or len(numeric) > _MAX_COLUMNS or len(design.terms) > _MAX_TERMS or layout.units:
        return None
    candidates = []
    for name in numeric:
        rows = np.flatnonzero(layout.teaching(table[name].observed))
        own = design.keep(design.sources != layout.place[name])
        binning = layout.list[layout.place[name]].binning
        suits = binning.coarse and not binning.log_floor and binning.fences == NO_FENCES
        if suits and len(rows) >= 10 * len(own.terms) + 100:
            rows = np.ascontiguousarray(rows[:: -(-len(rows) // _ROWS)])
            candidates.append(_candidate(layout, own, name, rows, holes))
    needed = [own for own in candidates if own.need and not any(map(own.echoes, candidates))]
    if not needed:
        return None
    best = max(needed, key=lambda candidate: candidate.need)
    mains = [(column(name),) for name in best.factors]
    return AnalysisModel(column(best.name), tuple(dict.fromkeys([*mains, *best.terms])), "gaussian")


def _candidate(
    layout: FeatureLayout, design: TermTable, name: str, rows: Ints, holes: set[str]
) -> _Candidate:
    numbers = layout.observed.numbers
    y = numbers[layout.place[name], rows].astype(np.float64)[None]
    ridge = Ridge(design.terms, numbers, rows, np.ones(len(rows)), WORKSPACE)
    _, fitted = add_terms(ridge, design.knots, y, len(rows))  # with holes at their means
    terms, with_holes, crossed = _added_terms(layout, ridge.terms, len(design.terms), holes)
    # A nearly exact relation has a likelihood too sharp to resample by.
    if not terms or (y - fitted).var() < 0.1:
        return _Candidate(name)

    # Holes make bends of their own: by standing at the mean, and by depending on y itself.
    involved = {layout.place[n] for term in terms for factor in term for n in factor.names}
    empty = np.isnan(numbers[sorted(involved)][:, rows])
    known = ~empty.any(axis=0)
    if known.sum() < 5 * len(ridge.terms):
        return _Candidate(name)
    added, gains = np.arange(len(ridge.terms)) >= len(design.terms), []
    for chosen in (np.ones(len(rows), dtype=bool), known):
        full, *without = (
            _residuals(ridge.terms[~dropped], numbers, rows[chosen], y[:, chosen])
            for dropped in (added & False, added, with_holes, crossed)
        )
        gains.append([1 - full.var() / rest.var() for rest in without])
    overall, from_holes, from_products = np.min(gains, axis=0)
    curved = from_holes > _ENOUGH_GAIN and not any(steers(y[0], hole) for hole in empty)
    # Holes at their means hide about half of what a product explains.
    enough = max(_ENOUGH_FROM_PRODUCTS, _CLEAR / known.sum())
    crossing = gains[1][2] > enough and from_products > enough / 3
    needed = curved or (crossing and _spread_is_even(full, ridge.terms, numbers, rows[known]))
    normal = full.var() > 0.1 and abs(skewness(full)) < 1
    return _Candidate(name, tuple(terms), overall, from_holes if needed and normal else 0.0)


def _added_terms(
    layout: FeatureLayout, table: Floats, mains: int, holes: set[str]
) -> tuple[list[tuple[Node, ...]], Mask, Mask]:
    """The terms that follow the `mains` in a design's table, as tuples of factors.

    Also marks the products with an incomplete factor, and those of them that are not squares.
    """
    terms, (with_holes, crossed) = list[tuple[Node, ...]](), np.zeros((2, len(table)), bool)
    for place in range(mains, len(table)):
        kind, first, second = table[place, :3].astype(int)
        a, b = (_factor(layout, table[t]) for t in (first, second if kind == PRODUCT else first))
        if a and b and not (a == b and a.op == "category"):
            terms += [(a, b)] if kind == PRODUCT else [(a, a), (a, a, a)]  # a cubic for a hinge
            with_holes[place] = kind == PRODUCT and not holes.isdisjoint(a.names + b.names)
            crossed[place] = with_holes[place] and a != b
    return terms, with_holes, crossed


def _spread_is_even(residuals: Floats, terms: Floats, numbers: Floats, rows: Ints) -> bool:
    """If y's spread depends on z, then x given y shows a product y * z too, but unevenly."""
    sizes = np.abs(residuals) - np.abs(residuals).mean()
    explained = 1 - _residuals(terms, numbers, rows, sizes[None]).var() / sizes.var()
    return bool(explained < _UNEVEN + len(terms) / len(rows))


def _residuals(terms: Floats, numbers: Floats, rows: Ints, y: Floats) -> Floats:
    ridge = Ridge(terms, numbers, rows, np.ones(len(rows)))
    return (y - ridge.fitted(ridge.solve(y))).ravel()


def _factor(layout: FeatureLayout, term: Floats) -> Node | None:
    feature = layout.list[int(term[1])]
    many_levels = feature.binning.kind.has_levels and len(feature.binning.counts) > _MAX_LEVELS
    wild = feature.binning.fences != NO_FENCES  # the outcome model would see the raw values
    if feature.nullable or many_levels or wild or term[0] not in (NUMBER, LEVEL):
        return None
    node = column(feature.source)
    return call("category", node) if feature.binning.kind.has_levels else node
