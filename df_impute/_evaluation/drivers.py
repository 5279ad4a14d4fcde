"""The weighted sum of columns that decides who is likely to lose an answer."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Label
from df_impute._arrays.levels import position
from df_impute._schema.expressions import parse
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import select
from df_impute.errors import SchemaError, suggestion

Weights: TypeAlias = Mapping[str, float | Mapping[Label, float]]
"""For each term a weight, or for a column a weight for each of some of its values."""


def bystanders(
    questionnaire: Questionnaire, deleted: Iterable[str], left_out: Iterable[str]
) -> list[str]:
    """The columns that stay whole when these are deleted, without ids and replicate weights."""
    schema = questionnaire.schema
    barred = {*dependants(questionnaire, deleted), *left_out, *schema.ids, *schema.fpc}
    barred.update(schema.replicates.columns if schema.replicates else ())
    return [name for name in questionnaire.table if name not in barred]


def dependants(questionnaire: Questionnaire, deleted: Iterable[str]) -> set[str]:
    """These columns, and all that may lose cells with them."""
    names = {*deleted, *questionnaire.descendants(deleted)}
    return names.union(*(questionnaire.schema.companions.get(name, ()) for name in names))


def columns_in(weights: Weights, table: ArrayTable) -> set[str]:
    """The columns that the terms read. Unknown ones are refused."""
    factors = [factor for term in weights for factor in _factors(term, table)]
    names = {n for f in factors for n in ([f] if f in table else parse(f).names)}
    for name in names - table.keys():
        raise SchemaError(f"weights= names {name!r}, which is no column. {suggestion(name, table)}")
    return names


def score(weights: Weights, table: ArrayTable, rows: Ints) -> Floats:
    """The standardised sum of the weighted terms in these rows.

    A column counts by its standardised values or level positions, and where it is empty by their
    mean. A condition counts as a standardised 0 or 1, and ``a:b`` is the standardised product.
    """
    total = np.zeros(len(rows))
    for term, weight in weights.items():
        if isinstance(weight, Mapping):
            total += _by_level(term, weight, table, rows)
            continue
        factors = [_standardised(_values(each, table)[rows]) for each in _factors(term, table)]
        total += weight * _standardised(np.prod(factors, axis=0))
    return _standardised(total)


def _values(factor: str, table: ArrayTable) -> Floats:
    """A column's values, or 1 where a condition holds."""
    if factor in table:
        return table[factor].values
    return select(factor, table).astype(float)


def _factors(term: str, table: ArrayTable) -> Sequence[str]:
    """The parts of a product such as ``age:sex``."""
    if term in table:
        return [term]
    factors = [""]
    quote = None  # the mark that opened the quotation we are in
    for character in term:  # a colon inside quotes belongs to a label
        if character == ":" and quote is None:
            factors.append("")
            continue
        if character in "'\"`" and quote in (None, character):
            quote = None if quote else character
        factors[-1] += character
    return [factor.strip() for factor in factors]


def _by_level(name: str, weights: Mapping[Label, float], table: ArrayTable, rows: Ints) -> Floats:
    if name not in table:
        raise SchemaError(f"Weights by level are for a single column, and {name!r} is none.")
    column = table[name]
    total = np.zeros(len(rows))
    levels = column.levels or tuple(column.support.tolist())
    for label, weight in weights.items():
        place = position(label, levels)
        if place is None:
            raise SchemaError(f"{name!r} has no level {label!r}. {suggestion(label, levels)}")
        value = place if column.levels else levels[place]
        total[column.values[rows] == value] = weight
    return total


def _standardised(values: Floats) -> Floats:
    seen = values[~np.isnan(values)]
    if len(seen) < 2 or np.ptp(seen) <= 1e-12 * np.abs(seen).max():
        return np.zeros(len(values))
    return np.asarray(np.nan_to_num((values - seen.mean()) / seen.std(ddof=1)))
