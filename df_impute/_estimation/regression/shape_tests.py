"""The hypotheses "trend(x)" and "nonlinear(x)", as weights on a model's coefficients.

Both are about the linear predictor as a function of one column, whichever dummies, powers or
spline make up that function.
"""

import re

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Kind
from df_impute._estimation.design.effective_df import orthonormal
from df_impute._estimation.regression.counterfactuals import FocalColumn
from df_impute._estimation.regression.predictions import FittedRegression
from df_impute.errors import SchemaError, few

_SHAPE = re.compile(r"\s*(trend|nonlinear)\(\s*`?(.+?)`?\s*\)\s*")


def shape_weights(model: FittedRegression, hypothesis: object) -> list[dict[str, float]] | None:
    """Combinations of terms that are zero under the null. None for another kind of hypothesis."""
    found = _SHAPE.fullmatch(hypothesis) if isinstance(hypothesis, str) else None
    if found is None:
        return None
    shape, name = found.groups()
    regression = model.regression
    focal = FocalColumn(regression, model.estimator.completed, name)
    columns = _own_columns(focal, shape)
    scores, x = _at_each_value(focal, columns)

    scores = scores - scores.mean()
    x = x - x.mean(axis=0)
    slopes = scores @ x / (scores @ scores)
    if shape == "trend":
        combinations = slopes[None]
    else:
        # What a straight line leaves of each column. The null is that these parts cancel.
        units = np.linalg.norm(x, axis=0)
        bends = (x - np.outer(scores, slopes)) / units
        bends[:, np.linalg.norm(bends, axis=0) < 1e-9] = 0
        combinations = (orthonormal(bends).T @ bends) * units
        if not len(combinations):
            raise SchemaError(
                f"The model is linear in {name!r}. Fit a curve, such as bs({name}, df=4), first."
            )
    return [
        {prefix + column: float(weight) for column, weight in zip(columns, weights, strict=True)}
        for prefix in regression.prefixes
        for weights in combinations
    ]


def _own_columns(focal: FocalColumn, shape: str) -> list[str]:
    """The columns of the model matrix that change with the focal column, and with no other."""
    regression = focal.regression
    factors = regression.formula.factors
    moving = {factor.text for factor in focal.factors}
    columns = []
    for column, parts in regression.matrix.parts.items():
        if moving.isdisjoint(part.factor for part in parts):
            continue
        names = {name for part in parts for name in factors[part.factor].names}
        inputs = focal.inputs if names & set(focal.followers) else []
        if others := {*names, *inputs} - {focal.name, *focal.followers}:
            raise SchemaError(
                f"The effect of {focal.name!r} depends on {few(sorted(others))}, so it has no one "
                f"{shape} test. Drop the interaction, or fit each group with by=."
            )
        if regression.prefixes[0] + column not in regression.redundant_terms:
            columns.append(column)
    if not columns:
        raise SchemaError(f"{focal.name!r} has no estimate to test.")
    return columns


def _at_each_value(focal: FocalColumn, columns: list[str]) -> tuple[Floats, Floats]:
    """The column's distinct values, and the (values, columns) lines of the model matrix at them.

    Ordinal levels count 0, 1, 2, and so on.
    """
    matrix = focal.regression.matrix
    places = [matrix.columns.index(column) for column in columns]
    values, lines = [], []
    for frame, scene in enumerate(focal.regression.scenes()):
        column = focal.table_of(frame, scene)[focal.name]
        if column.kind is Kind.NOMINAL:
            raise SchemaError(
                f"The levels of {focal.name!r} have no order. Declare it, from lowest to highest: "
                f"ordinal={{{focal.name!r}: {list(column.levels)!r}}}."
            )
        distinct, rows = np.unique(column.values[scene.rows], return_index=True)
        values.append(distinct)
        lines.append(matrix.build(scene.table, scene.rows)[rows][:, places])
    scores, rows = np.unique(np.concatenate(values), return_index=True)
    return scores, np.concatenate(lines)[rows]
