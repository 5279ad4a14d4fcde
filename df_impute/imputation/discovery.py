"""Find an analysis model in the data, where the user stated none.

If y depends on x1 * x2 and x1 has holes, no regression of x1 on y is right. So when products and
squares of incomplete columns explain much of some column, it is treated as a stated outcome.
"""

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.binning import skewness
from df_impute.imputation.layout import Layout
from df_impute.imputation.outcome import steers
from df_impute.imputation.request import Analysis
from df_impute.linear.design import LEVEL, NUMBER, PRODUCT, Design
from df_impute.linear.ridge import Ridge
from df_impute.linear.terms import WORKSPACE, add_terms
from df_impute.schema.expressions import Node, call, column
from df_impute.table import Kind

_ROWS = 2000
_MAX_COLUMNS = 30
_MAX_TERMS = 100
_MAX_LEVELS = 9
_ENOUGH_HOLES = 0.03
# The terms must explain this share of what the main effects leave.
_ENOUGH_GAIN = 0.2


def discover(layout: Layout) -> Analysis | None:
    """The clearest such model, if its errors are normal enough to trust its likelihood."""
    table, schema = layout.table, layout.schema
    holes = {n for n in layout.roles.drawn if table[n].missing.mean() > _ENOUGH_HOLES}
    plain = [n for n in layout.roles.predicting if n not in (*schema.order, *schema.design_columns)]
    numeric = [n for n in plain if table[n].kind in (Kind.CONTINUOUS, Kind.COUNT)]
    design = layout.design.keep(np.isin(layout.design.sources, [layout.place[n] for n in plain]))
    if not holes or len(numeric) > _MAX_COLUMNS or len(design.terms) > _MAX_TERMS or layout.units:
        return None
    best, found = _ENOUGH_GAIN, None
    for name in numeric:
        rows = np.flatnonzero(layout.teaching(table[name].observed))
        own = design.keep(design.sources != layout.place[name])
        if (
            len(rows) < 10 * len(own.terms) + 100
            or not layout.list[layout.place[name]].binning.coarse
        ):
            continue
        if not holes - {name} or layout.list[layout.place[name]].binning.log_floor:
            continue
        rows = rows[:: -(-len(rows) // _ROWS)]
        gain, terms = _nonlinear_part(layout, own, name, np.ascontiguousarray(rows), holes)
        if gain > best:
            mains = [(column(n),) for term in terms for factor in term for n in factor.names]
            best, found = (
                gain,
                Analysis(column(name), tuple(dict.fromkeys([*mains, *terms])), "gaussian"),
            )
    return found


def _nonlinear_part(
    layout: Layout, design: Design, name: str, rows: Ints, holes: set[str]
) -> tuple[float, list[tuple[Node, ...]]]:
    """The products and powers that predict a column, and the gain from those with holes."""
    numbers = layout.observed.numbers
    y = numbers[layout.place[name], rows].astype(np.float64)[None]
    ridge = Ridge(design.terms, numbers, rows, np.ones(len(rows)), WORKSPACE)
    add_terms(ridge, design.knots, y, len(rows))  # with holes at their means
    terms, with_holes = list[tuple[Node, ...]](), np.zeros(len(ridge.terms), dtype=bool)
    for place in range(len(design.terms), len(ridge.terms)):
        kind, first, second = ridge.terms[place, :3].astype(int)
        a, b = (
            _factor(layout, design.terms[t]) for t in (first, second if kind == PRODUCT else first)
        )
        if a and b and not (a == b and a.op == "category"):
            terms += [(a, b)] if kind == PRODUCT else [(a, a), (a, a, a)]  # a cubic for a hinge
            with_holes[place] = kind == PRODUCT and not holes.isdisjoint(a.names + b.names)
    if not with_holes.any():
        return 0.0, []

    # Holes make bends of their own: by standing at the mean, and by depending on y itself.
    involved = {layout.place[n] for term in terms for factor in term for n in factor.names}
    empty = np.isnan(numbers[sorted(involved)][:, rows])
    known = ~empty.any(axis=0)
    if known.sum() < 5 * len(ridge.terms) or any(steers(y[0], hole) for hole in empty):
        return 0.0, []
    gain = 1.0
    for chosen in (np.ones(len(rows), dtype=bool), known):
        full, without = (
            _residuals(kept, numbers, rows[chosen], y[:, chosen])
            for kept in (ridge.terms, ridge.terms[~with_holes])
        )
        gain = min(gain, float(1 - full.var() / without.var()))
    # A nearly exact relation has a likelihood too sharp to resample by.
    return gain if full.var() > 0.1 and abs(skewness(full)) < 1 else 0.0, terms


def _residuals(terms: Floats, numbers: Floats, rows: Ints, y: Floats) -> Floats:
    ridge = Ridge(terms, numbers, rows, np.ones(len(rows)))
    return (y - ridge.fitted(ridge.solve(y))).ravel()


def _factor(layout: Layout, term: Floats) -> Node | None:
    feature = layout.list[int(term[1])]
    many_levels = feature.binning.kind.has_levels and len(feature.binning.counts) > _MAX_LEVELS
    if feature.nullable or many_levels or term[0] not in (NUMBER, LEVEL):
        return None
    node = column(feature.source)
    return call("category", node) if feature.binning.kind.has_levels else node
