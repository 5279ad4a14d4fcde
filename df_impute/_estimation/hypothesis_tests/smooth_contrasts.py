"""Smooth functions of estimates, such as ``a / b``: the delta method in each frame, then pooled."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._estimation.design.variance import rescaled
from df_impute._estimation.hypothesis_tests.hypotheses import (
    FUNCTIONS,
    Hypothesis,
    NotLinear,
    TermNames,
)
from df_impute._estimation.pooling.rubins_rules import Analysis, Pooled, pool
from df_impute._estimation.pooling.scales import Scale
from df_impute.errors import SchemaError, few, warn

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_STEP = 1e-100
# With fewer standard errors between a divisor and zero, a ratio is far from normal.
_FIRM_DIVISOR = 3


def is_linear(names: TermNames, contrast: Hypothesis) -> bool:
    try:
        names.constraints([contrast])
    except NotLinear:
        return False
    return True


def smooth_contrasts(
    pooled: Pooled, scale: Scale, names: TermNames, contrasts: Sequence[Hypothesis]
) -> Pooled:
    """Functions of the estimates as they are shown, whatever the scale of their pooling."""
    formulas: dict[str, ast.expr] = {}
    for contrast in contrasts:
        if isinstance(contrast, str) and not is_linear(names, contrast):
            formulas[contrast] = _formula(names, contrast)
        elif scale.pooled_as:
            raise SchemaError(
                f"Linear contrasts of these estimates are taken in {scale.pooled_as}, and other "
                "functions of them as they are shown. Ask for the two kinds in separate calls."
            )
        else:
            formulas |= _linear_formulas(names, contrast)
    result = _delta_method(pooled, scale, formulas)

    undefined = np.isnan(result.estimate) | np.isnan(result.std_error)
    if undefined.any():
        warn(
            f"No estimate or standard error of {few(np.array(list(formulas))[undefined])}. An "
            "estimate is missing, or lies where the function is not defined."
        )
    _warn_of_divisors_near_zero(pooled, scale, formulas)
    return result


def _formula(names: TermNames, text: str) -> ast.expr:
    """The expression, or for an equation its left side less its right."""
    left, *right = names.sides(text)
    if len(right) > 1:
        raise SchemaError(f"{text!r} has more than two sides. Give each contrast on its own.")
    return ast.BinOp(left, ast.Sub(), right[0]) if right else left


def _linear_formulas(names: TermNames, contrast: Hypothesis) -> dict[str, ast.expr]:
    formulas = {}
    for name, weights, constant in zip(*names.constraints([contrast]), strict=True):
        formula: ast.expr = ast.Constant(float(constant))
        for place in np.flatnonzero(weights).tolist():
            term = ast.BinOp(ast.Constant(float(weights[place])), ast.Mult(), names.node(place))
            formula = ast.BinOp(formula, ast.Add(), term)
        formulas[name] = formula
    return formulas


def _delta_method(pooled: Pooled, scale: Scale, formulas: Mapping[str, ast.expr]) -> Pooled:
    places = [TermNames.places_in(formula) for formula in formulas.values()]
    used = sorted(set().union(*places))
    part = pooled.take(np.array(used, np.intp))
    keys = [(name,) for name in formulas]
    involved = np.array([np.isin(used, list(own)) for own in places])

    def linearised(estimates: Pooled) -> tuple[Floats, Floats]:
        """The (formulas,) values, and their (formulas, used) derivatives on the pooled scale."""
        at: Floats = estimates.estimate
        slope: Floats | float = 1.0
        if scale.pooled_as:
            at, slope, _, _ = scale.show(estimates, 0.95)
        # An imaginary step gives derivatives that are exact to rounding.
        stepped = at[:, None] + 1j * _STEP * np.eye(len(at))
        with np.errstate(all="ignore"):
            values = np.array(_evaluated(formulas, dict(zip(used, at, strict=True))))
            moved = np.array(_evaluated(formulas, dict(zip(used, stepped, strict=True))))
            gradient = np.where(involved, moved.imag / _STEP * slope, 0)
        values[~np.isfinite(values)] = np.nan
        gradient[~np.isfinite(gradient)] = 0
        return values, gradient

    def analyses() -> Iterator[Analysis]:
        for frame in replace(part, support=None).each_frame():
            values, gradient = linearised(frame)
            # An estimate without a variance spoils only the formulas that use it.
            unknown = involved @ np.isnan(frame.within_variance)
            known = replace(frame, within=np.nan_to_num(frame.within))
            covariance = _with_gradient(known, keys, gradient).within
            yield Analysis(keys, values, rescaled(covariance, np.where(unknown, np.nan, 1.0)))

    result = pool(analyses())
    # The df are those of the linear contrast that touches the formula at the pooled estimates.
    tangent = _with_gradient(part, keys, linearised(part)[1])
    return replace(
        tangent, draws=result.draws, within=result.within, each_within=result.each_within
    )


def _with_gradient(pooled: Pooled, keys: Sequence[tuple[str]], gradient: Floats) -> Pooled:
    if not gradient.any():  # nothing to combine, as for 0 * a * b
        gradient = np.full_like(gradient, 1e-300)
    return pooled.combined(keys, gradient)


def _evaluated(formulas: Mapping[str, ast.expr], at: Mapping[int, Any]) -> list[Any]:
    return [_value(formula, at, text) for text, formula in formulas.items()]


def _value(node: ast.expr, at: Mapping[int, Any], text: str) -> Any:
    """A formula at these values of the estimates, which go by their places."""
    match node:
        case ast.Name() if places := TermNames.places_in(node):
            return at[places.pop()]
        case ast.Constant(value=int() | float() as number):
            return np.float64(number)
        case ast.UnaryOp(op=sign) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(node.operand, at, text))
        case ast.BinOp(op=sign) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(node.left, at, text), _value(node.right, at, text))
        case ast.Call(args=[argument], keywords=[]):
            function = FUNCTIONS[ast.unparse(node.func).removeprefix("np.")]
            return function(_value(argument, at, text))
    raise SchemaError(
        f"Cannot read {text!r}. Write it with labels, numbers, + - * / **, log, exp and sqrt."
    )


def _warn_of_divisors_near_zero(
    pooled: Pooled, scale: Scale, formulas: Mapping[str, ast.expr]
) -> None:
    for text, formula in formulas.items():
        divisors = {
            str(i): node.right
            for i, node in enumerate(ast.walk(formula))
            if isinstance(node, ast.BinOp)
            and isinstance(node.op, ast.Div)
            and TermNames.places_in(node.right)
        }
        if not divisors:
            continue
        found = _delta_method(pooled, scale, divisors)
        if (np.abs(found.estimate) < _FIRM_DIVISOR * found.std_error).any():
            warn(
                f"A divisor in {text!r} is within {_FIRM_DIVISOR} standard errors of zero, so the "
                "interval is unreliable. Report a difference, or test a multiple such as a = 2 * b."
            )
