"""Which columns a term of a formula multiplies or bends."""

import ast

from df_impute._formulas.conditions import syntax_tree
from df_impute._formulas.factors import factor_of
from df_impute._formulas.formula import Formula

_SPLINES = ("bs", "cr", "cs", "cc")
_TRANSPARENT = ("I", "center", "scale", "standardize")


def nonlinear_terms(formula: Formula) -> dict[str, list[str]]:
    """The columns in each product, power and spline. A column that is bent is listed twice.

    A log or a ratio counts as one plain factor.

    Examples
    --------
    >>> nonlinear_terms(Formula("y ~ np.log(a) * b + bs(age, 4)"))
    {'bs(age, 4)': ['age', 'age'], 'np.log(a):b': ['a', 'b']}
    """
    found = {}
    for term in formula.terms:
        factors: list[list[str]] = []
        for part in term.factors:
            if factor := formula.factors.get(part.expr):
                factors += [factor.names] if factor.lookup else _factors(syntax_tree(factor.text))
        if len(factors) > 1:
            names = [name for factor in factors for name in factor]
            found[str(term)] = [
                name for name in dict.fromkeys(names) for _ in range(min(names.count(name), 2))
            ]
    return found


def _factors(tree: ast.expr) -> list[list[str]]:
    """The columns of each factor of an expression. Constants are no factors."""
    match tree:
        case ast.Call(ast.Name(name), [inner, *_]) if name in _TRANSPARENT:
            return _factors(inner)
        case ast.Call(ast.Name("poly"), [inner] | [inner, ast.Constant(1)], []) | ast.BinOp(
            inner, ast.Div(), ast.Constant()
        ):
            return _factors(inner)
        case ast.Call(ast.Name(name), [inner, *_]) if name in ("poly", *_SPLINES):
            return 2 * _factors(inner)
        case ast.BinOp(base, ast.Pow(), ast.Constant(int(power) | float(power))) if power >= 2:
            return 2 * _factors(base)
        case ast.BinOp(left, ast.Mult(), right):
            return _factors(left) + _factors(right)
    names = factor_of(tree).names
    return [names] if names else []
