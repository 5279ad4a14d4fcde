"""Turn the formula of `analysis=` into expressions that a chain can evaluate on its arrays."""

import re

from df_impute.errors import SchemaError, suggestion
from df_impute.imputation.outcome import FAMILIES
from df_impute.imputation.request import Analysis
from df_impute.schema.expressions import Node, call, column, parse

_WRAPPED = re.compile(r"(I|C|center|scale|poly)\((.*?)(?:,\s*(?:degree\s*=\s*)?(\d)(?:,.*)?)?\)")


def read_analysis(formula: str, family: str | None, columns: list[str]) -> Analysis:
    if family is not None and family not in FAMILIES:
        raise SchemaError(f"analysis= takes no family {family!r}. {suggestion(family, FAMILIES)}")
    from df_impute.frames.formula_limits import check_terms
    from df_impute.frames.formulas import Formula  # formulaic is slow to import

    parsed, terms = Formula(formula), list[tuple[Node, ...]]()
    for term in parsed.terms:
        products: list[tuple[Node, ...]] = [()]
        for text in (part.expr for part in term.factors if part.expr in parsed.factors):
            products = [(*done, *more) for done in products for more in _expand(text, columns)]
            check_terms(len(terms) + len(products))
        terms += filter(None, products)
    return Analysis(_expand(parsed.outcome.text, columns)[0][0], tuple(terms), family)


def _expand(text: str, columns: list[str]) -> list[tuple[Node, ...]]:
    """The terms that one factor stands for: several for a polynomial."""
    if text in columns:
        return [(column(text),)]
    if not (wrapped := _WRAPPED.fullmatch(text)):
        return [(parse(text),)]
    inner = parse(wrapped[2])
    if wrapped[1] == "poly":
        return [(inner,) * power for power in range(1, int(wrapped[3] or 1) + 1)]
    return [(call("category", inner) if wrapped[1] == "C" and inner.op == "column" else inner,)]
