"""Parse a formula into its outcome, its terms and their factors."""

import ast
import re
from itertools import pairwise
from typing import Any

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor as ParsedFactor
from formulaic.parser.types import Term, Token

from df_impute._formulas.conditions import syntax_tree
from df_impute._formulas.factors import Factor, factor_of
from df_impute._formulas.formula_limits import bounded_parser
from df_impute._formulas.survival_outcome import SurvivalOutcome
from df_impute.errors import SchemaError


class Formula:
    """A parsed formula.

    Parameters
    ----------
    absorbed_constant : thresholds, fixed effects or a baseline hazard take the constant's place.
        Factors are coded as if it were there, and it gets no column.
    allow_survival : the caller can handle an outcome ``Surv(time, event)``.

    Attributes
    ----------
    names : the columns that it reads.
    outcome : the left side. Of a survival outcome, the event.
    survival : the time and the event, if the left side is ``Surv(time, event)``.
    strata : what ``strata(...)`` names in a survival model. These are not among the `terms`.
    factors : the pieces of the `terms`, by their text.
    """

    def __init__(
        self,
        text: str,
        offset: str | None = None,
        *,
        absorbed_constant: bool = False,
        allow_survival: bool = False,
    ) -> None:
        self.text = text
        left, terms = _sides(text)

        self.survival: SurvivalOutcome | None = None
        if call := _call_to("Surv", left):
            if not allow_survival:
                raise SchemaError("Only regress and analysis= take an outcome Surv(time, event).")
            self.survival = SurvivalOutcome.of_call(call)
        self.outcome = self.survival.event if self.survival else _factor(left)
        if not self.outcome.names:
            raise SchemaError(f"The outcome of {text!r} mentions no column.")

        self.terms, self.strata = _without_strata(terms)
        if self.strata and not self.survival:
            raise SchemaError(
                "strata() is for a Cox model, as in 'Surv(time, event) ~ x + strata(z)'. Declare "
                "the strata of a sample with strata=."
            )
        self.absorbed_constant = absorbed_constant or self.survival is not None
        if self.absorbed_constant and "1" not in self.terms:
            self.terms.insert(0, Term([ParsedFactor("1", eval_method="literal")]))

        self.offset = None if offset is None else Factor(offset, lookup=False)
        self.factors = {
            part.expr: _factor(part)
            for term in self.terms
            for part in term.factors
            if part.eval_method is not ParsedFactor.EvalMethod.LITERAL
        }
        if any(part.startswith("offset(") for part in self.factors):
            raise SchemaError('Give the offset as a keyword, as in offset="np.log(exposure)".')
        pieces = [self.survival or self.outcome, *self.factors.values(), *self.strata, self.offset]
        self.names = list(dict.fromkeys(name for piece in pieces if piece for name in piece.names))


def _sides(text: str) -> tuple[ParsedFactor, list[Term]]:
    """The outcome and the terms, as formulaic reads them."""
    try:
        parsed: Any = formulaic.Formula(text, _parser=bounded_parser())
    except RecursionError:
        raise SchemaError(f"The formula {text[:60]!r}... is too long or too deep.") from None
    except (FormulaicError, SyntaxError) as error:
        reason = re.sub(r"\x1b\[[\d;]*m", "", str(error))  # without its colours
        if "`.` operator" in reason:
            reason = "name each predictor, since '.' would take in weights and ids too."
        if "Operator `|`" in reason:
            reason = (
                "there are no (1 | group) terms. Declare group=, psu= or panel= for clustered "
                "standard errors, or pass another library's mixed model to pool."
            )
        raise SchemaError(f"Cannot read the formula {text!r}: {reason}") from None
    for base, operator in pairwise(tokenize(text)):
        # The formula language would cross the column with itself, and so drop the power.
        if operator.token in ("^", "**") and base.kind in (Token.Kind.NAME, Token.Kind.PYTHON):
            raise SchemaError(f"In {text!r}, write a power as in I({base.token} ** 2).")
    sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
    has_two_sides = all(isinstance(side, formulaic.SimpleFormula) for side in sides)
    if not has_two_sides or [len(term.factors) for term in parsed.lhs] != [1]:
        raise SchemaError(f"Write one outcome and its terms, as in 'y ~ x + z', not {text!r}.")
    return parsed.lhs[0].factors[0], list(parsed.rhs)


def _without_strata(terms: list[Term]) -> tuple[list[Term], list[Factor]]:
    """The other terms, and the arguments of each ``strata(...)``."""
    others: list[Term] = []
    strata: list[Factor] = []
    for term in terms:
        calls = [call for part in term.factors if (call := _call_to("strata", part))]
        if not calls:
            others.append(term)
        elif len(term.factors) > 1 or calls[0].keywords or not calls[0].args:
            raise SchemaError(
                f"Cannot read {str(term)!r}: strata() names columns, and stands alone. For a "
                "slope in each stratum, write x:C(z) + strata(z)."
            )
        else:
            strata += map(factor_of, calls[0].args)
    return others, strata


def _call_to(function: str, parsed: ParsedFactor) -> ast.Call | None:
    if parsed.eval_method is ParsedFactor.EvalMethod.PYTHON:
        tree = syntax_tree(parsed.expr)
        if isinstance(tree, ast.Call) and ast.unparse(tree.func) == function:
            return tree
    return None


def _factor(parsed: ParsedFactor) -> Factor:
    return Factor(parsed.expr, lookup=parsed.eval_method is ParsedFactor.EvalMethod.LOOKUP)
