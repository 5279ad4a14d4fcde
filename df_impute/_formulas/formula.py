"""Parse a formula into its outcome, its terms and their factors."""

import re
from itertools import pairwise
from typing import Any

import formulaic
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor as ParsedFactor
from formulaic.parser.types import Term, Token

from df_impute._formulas.factors import Factor
from df_impute._formulas.formula_limits import bounded_parser
from df_impute.errors import SchemaError


class Formula:
    """A parsed formula. `names` are the columns that it reads.

    With `absorbed_constant`, thresholds or fixed effects take the constant's place: factors are
    coded as if it were there, and it gets no column.
    """

    def __init__(
        self, text: str, offset: str | None = None, *, absorbed_constant: bool = False
    ) -> None:
        try:
            parsed: Any = formulaic.Formula(text, _parser=bounded_parser())
        except RecursionError:
            raise SchemaError(f"The formula {text[:60]!r}... is too long or too deep.") from None
        except (FormulaicError, SyntaxError) as error:
            reason = re.sub(r"\x1b\[[\d;]*m", "", str(error))
            if "`.` operator" in reason:
                reason = "name each predictor, since '.' would take in weights and ids too."
            if "Operator `|`" in reason:
                reason = "there are no (1 | group) terms. Declare psu= or panel= for clusters."
            raise SchemaError(f"Cannot read the formula {text!r}: {reason}") from None
        for base, operator in pairwise(tokenize(text)):
            # The formula language would cross the column with itself, and so drop the power.
            if operator.token in ("^", "**") and base.kind in (Token.Kind.NAME, Token.Kind.PYTHON):
                raise SchemaError(f"In {text!r}, write a power as in I({base.token} ** 2).")
        sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
        if not all(isinstance(side, formulaic.SimpleFormula) for side in sides) or [
            len(term.factors) for term in parsed.lhs
        ] != [1]:
            raise SchemaError(f"Write one outcome and its terms, as in 'y ~ x + z', not {text!r}.")
        self.text, self.absorbed_constant = text, absorbed_constant
        self.terms: list[Term] = list(parsed.rhs)
        if absorbed_constant and "1" not in self.terms:
            self.terms.insert(0, Term([ParsedFactor("1", eval_method="literal")]))
        self.outcome = _factor(parsed.lhs[0].factors[0])
        self.offset = None if offset is None else Factor(offset, lookup=False)
        self.factors = {
            part.expr: _factor(part)
            for term in self.terms
            for part in term.factors
            if part.eval_method is not ParsedFactor.EvalMethod.LITERAL
        }
        if any(part.startswith("offset(") for part in self.factors):
            raise SchemaError('Give the offset as a keyword, as in offset="np.log(exposure)".')
        pieces = [self.outcome, *self.factors.values(), *filter(None, [self.offset])]
        self.names = list(dict.fromkeys(name for piece in pieces for name in piece.names))
        if not self.outcome.names:
            raise SchemaError(f"The outcome of {text!r} mentions no column.")


def _factor(parsed: ParsedFactor) -> Factor:
    return Factor(parsed.expr, lookup=parsed.eval_method is ParsedFactor.EvalMethod.LOOKUP)
