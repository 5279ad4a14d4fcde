"""Read the formula of `analysis=` into terms that a chain can evaluate on its arrays.

Most pieces can be written in the nodes of conditions, which cost a few numpy calls. The others,
such as splines, run as they do in `regress`, with what they learned from the data frozen.
"""

import ast

from df_impute._formulas.conditions import as_condition, syntax_tree
from df_impute._formulas.factors import Factor
from df_impute._formulas.formula import Formula
from df_impute._formulas.formula_limits import check_terms
from df_impute._formulas.frozen_factors import FrozenFactor
from df_impute._formulas.model_columns import Piece, StatedModel, Term
from df_impute._formulas.random_terms import split_random_terms
from df_impute._schema.expressions import TESTS, Node, call, column
from df_impute._schema.questionnaire import Questionnaire
from df_impute.errors import SchemaError

_HIGHEST_PLAIN_POWER = 9  # higher ones are too nearly collinear, and stay orthogonal


def read_model(text: str, family: str | None, questionnaire: Questionnaire) -> StatedModel:
    """Read one formula, which may have a ``Surv()`` outcome or ``(x | group)`` terms."""
    split = split_random_terms(text)
    formula = Formula(split.fixed, allow_survival=True)
    terms = _terms(formula, questionnaire)
    slopes: tuple[Term, ...] = ()
    if split.group is not None:
        questionnaire.binder.column(split.group)
        slopes = _terms(Formula(split.varying, allow_survival=True), questionnaire)
    if formula.survival and family is not None:
        raise SchemaError("An outcome Surv(time, event) has a Cox model. Leave out family=.")
    outcome = formula.survival or _piece(formula.outcome, questionnaire)
    strata = tuple(_piece(factor, questionnaire) for factor in formula.strata)
    return StatedModel(outcome, (*terms, *slopes), family, split.group, slopes, strata)


def _piece(factor: Factor, questionnaire: Questionnaire) -> Piece:
    return _expansion(factor, questionnaire, has_margins=True)[0][0]


def _terms(formula: Formula, questionnaire: Questionnaire) -> tuple[Term, ...]:
    """The terms without the constant."""
    for name in formula.names:
        questionnaire.binder.column(name)  # refuses a misspelt one
    written = [
        [formula.factors[part.expr] for part in term.factors if part.expr in formula.factors]
        for term in formula.terms
    ]
    expansions = {
        factor: _expansion(factor, questionnaire, _has_margins(factor, written))
        for factor in formula.factors.values()
    }

    terms: list[Term] = []
    for factors in filter(None, written):
        products: list[Term] = [()]
        for factor in factors:
            products = [(*done, *more) for done in products for more in expansions[factor]]
            check_terms(len(terms) + len(products))
        terms += products
    return tuple(terms)


def _expansion(factor: Factor, questionnaire: Questionnaire, has_margins: bool) -> list[Term]:
    """The terms that one factor stands for: several for a polynomial."""
    if factor.lookup:
        return [(column(factor.text),)]
    plain = _in_nodes(syntax_tree(factor.text), has_margins)
    return plain or [(FrozenFactor(factor, questionnaire.table, questionnaire.known),)]


def _in_nodes(tree: ast.expr, has_margins: bool) -> list[Term] | None:
    """Terms in our own nodes that make the same model, if there are any.

    Contrasts never change what a model can fit. Centring does not if the term `has_margins`.
    """
    match tree:
        case ast.Call(ast.Name("C"), [inner, *_]):
            node = as_condition(inner)
            if node is not None and node.op == "column":
                return [(call("category", node),)]
            return [(node,)] if node is not None and node.op in TESTS else None
        case ast.Call(ast.Name("I"), [inner], []):
            return _powers(as_condition(inner), 1)
        case ast.Call(ast.Name("center" | "scale"), [inner], []) if has_margins:
            return _powers(as_condition(inner), 1)
        case ast.Call(ast.Name("poly"), [inner, *arguments], keywords):
            options = {each.arg: each.value for each in keywords}
            is_raw = "raw" in options and ast.unparse(options["raw"]) == "True"
            degree = arguments[0] if arguments else options.get("degree", ast.Constant(1))
            match degree:
                case ast.Constant(int(highest)) if has_margins or is_raw:
                    return _powers(as_condition(inner), highest)
            return None
    return _powers(as_condition(tree), 1)


def _powers(node: Node | None, highest: int) -> list[Term] | None:
    if node is None or highest > _HIGHEST_PLAIN_POWER:
        return None
    return [(node,) * power for power in range(1, highest + 1)]


def _has_margins(factor: Factor, terms: list[list[Factor]]) -> bool:
    """Whether each term with this factor is in the model without it too, as z is beside x:z."""
    if factor.lookup:
        return True
    present: set[frozenset[str]] = {frozenset(map(_uncentred, term)) for term in terms} | {
        frozenset()
    }
    return all(
        frozenset(_uncentred(other) for other in term if other is not factor) in present
        for term in terms
        if factor in term
    )


def _uncentred(factor: Factor) -> str:
    if not factor.lookup:
        match syntax_tree(factor.text):
            case ast.Call(ast.Name("center" | "scale"), [inner], []):
                return ast.unparse(inner)
    return factor.text
