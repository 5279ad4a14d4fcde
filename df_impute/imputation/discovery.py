"""Find an analysis model in the data, where the user stated none.

If y depends on x1 * x2 and x1 has holes, no regression of x1 on y is right. So when products and
squares of incomplete columns explain much of some column, it is treated as a stated outcome.
"""

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.binning import skewness
from df_impute.imputation.layout import Layout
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
_ENOUGH_GAIN = 0.15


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
    """The products and squares that predict a column, with holes at their means, and their gain."""
    y = layout.observed.numbers[layout.place[name], rows].astype(np.float64)[None]
    ridge = Ridge(design.terms, layout.observed.numbers, rows, np.ones(len(rows)), WORKSPACE)
    linear = ((y - ridge.fitted(ridge.solve(y))) ** 2).mean()
    coefficients = add_terms(ridge, design.knots, y, len(rows))
    residuals = (y - ridge.fitted(coefficients))[0]
    left, added = (residuals**2).mean(), ridge.terms[len(design.terms) :]
    if left > (1 - _ENOUGH_GAIN) * linear or left < 0.1:
        return 0.0, []
    terms, relevant = list[tuple[Node, ...]](), np.zeros_like(coefficients)
    for place, (kind, first, second, *_) in enumerate(added, start=len(design.terms)):
        # A cubic stands for a hinge.
        pair = (first, second) if kind == PRODUCT else (first, first)
        factors = [_factor(layout, design.terms[int(term)]) for term in pair]
        if factors[0] and factors[1]:
            terms.append((factors[0], factors[1]))
            terms += [] if kind == PRODUCT else [(factors[0],) * 3]
            if kind == PRODUCT and holes.intersection(factors[0].names + factors[1].names):
                relevant[0, place] = coefficients[0, place]
    involved = [layout.place[n] for term in terms for factor in term for n in factor.names]
    known = ~np.isnan(layout.observed.numbers[involved][:, rows]).any(axis=0)
    if known.sum() < 50 or abs(skewness(residuals[known])) > 1:
        return 0.0, []
    return min(float(ridge.fitted(relevant).var()), linear - left) / linear, terms


def _factor(layout: Layout, term: Floats) -> Node | None:
    feature = layout.list[int(term[1])]
    many_levels = feature.binning.kind.has_levels and len(feature.binning.counts) > _MAX_LEVELS
    if feature.nullable or many_levels or term[0] not in (NUMBER, LEVEL):
        return None
    node = column(feature.source)
    return call("category", node) if feature.binning.kind.has_levels else node
