"""Which products and curves the draws of a run can have kept, and a warning for the others.

A term is a list of columns, in which one that is bent appears twice. All records here are plain
values, since saved files hold them.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, TypedDict

from df_impute._imputation.run import Run
from df_impute._schema.declarations import Declarations
from df_impute.errors import few, warn

if TYPE_CHECKING:
    from df_impute._formulas.formula import Formula

# These draw from a regression on main effects. Trees and the default can follow a clear product.
_LINEAR_METHODS = (
    "pmm", "Pmm(", "bootstrap_pmm", "linear", "logistic", "multinomial", "proportional_odds",
    "joint_normal",
)  # fmt: skip
# A term shrinks by about the share of its rows that were drawn without it.
_MANY_ROWS = 0.1
# Where a clear term would have been kept, the loss must also be a good part of a standard error.
_NOTABLE_LOSS = 0.75
_SURELY_SELECTED = 5.0  # standard errors
_FAMILY_KEYWORDS = ("probit", "poisson", "negative_binomial")
_UNSTATABLE = ("ordered_logit", "ordered_probit", "multinomial")


class PlanRecord(TypedDict):
    """What one plan did for the terms of regressions.

    Attributes
    ----------
    terms : by outcome, the products and curves of its outcome model.
    tested : the outcomes in which a clear product of two columns, or a square, would have shown.
    all_products : the columns whose index had all products of two predictors.
    """

    terms: dict[str, list[list[str]]]
    tested: list[str]
    all_products: list[str]


class _Kept(IntEnum):
    NO = 0
    IF_CLEAR = 1
    YES = 2


def distinct_records(runs: Sequence[Run]) -> list[PlanRecord]:
    """The records of all plans behind some runs, each once."""
    records = [record for run in runs for record in run.settings.get("kept_terms", ())]
    return list({repr(record): record for record in records}.values())


def kept_terms_of(run: Run, schema: Declarations) -> dict[str, Any]:
    """All that `warn_of_lost_terms` needs of a run. It is empty if the models are unknown."""
    if not run.settings.get("kept_terms"):
        return {}
    shares = {}
    for name in run.methods:
        column = run.table[name]
        shares[name] = float(column.missing.sum() / max((~column.skipped).sum(), 1))
    waves = schema.panel[1:] if schema.panel else ()
    return {
        "plans": run.settings["kept_terms"],
        "shares": shares,
        "linear": [name for name, by in run.methods.items() if by.startswith(_LINEAR_METHODS)],
        # Each of their values had models of its own, which keeps any product with them.
        "separate": [*run.settings.get("by", ()), *waves],
    }


def warn_of_lost_terms(
    kept: Mapping[str, Any],
    formula: "Formula",
    family: str,
    sizes: Mapping[str, float],
    analyses: Collection[str] = (),
) -> list[str]:
    """Warn of the terms of a regression that imputing has shrunk. Returns notes for its result.

    Parameters
    ----------
    kept : what `kept_terms_of` gave.
    sizes : for each term of the formula, its largest estimate in standard errors.
    analyses : the formulas that were stated, which the remedy keeps.
    """
    if not kept:
        return []
    from df_impute._formulas.term_factors import nonlinear_terms  # formulaic is loaded by now

    outcome = (formula.survival or formula.outcome).names
    lost = {}
    for text, term in nonlinear_terms(formula).items():
        term = [name for name in term if name not in kept["separate"]]
        if len(term) > 1 and (drawn := _drawn_without(kept, outcome, term, sizes.get(text, 0))):
            lost[text] = drawn
    if not lost:
        return []
    names = dict.fromkeys(name for names in lost.values() for name in names)
    most = max(kept["shares"][name] for name in names)
    drawn = [name for name in names if kept["shares"][name] >= most / 5]
    note = (
        f"Imputed {few(drawn)} without regard to {few(list(lost))}, which is biased towards zero."
    )
    warn(f"{note} {_remedy(formula, family, analyses)}")
    return [note]


def _drawn_without(
    kept: Mapping[str, Any], outcome: Sequence[str], term: list[str], size: float
) -> list[str]:
    """The columns whose draws shrank a term, if they did so by enough to matter."""
    status = {}
    for name in dict.fromkeys((*outcome, *term)):
        if name in kept["shares"]:
            is_linear = name in kept["linear"]
            status[name] = min(
                _status(plan, name, is_linear, outcome, term, size) for plan in kept["plans"]
            )

    def share(names: list[str]) -> float:
        """Of the rows with a hole in any of these columns, were holes independent."""
        whole = 1.0
        for name in names:
            whole *= 1 - kept["shares"][name]
        return 1 - whole

    blind = [name for name in status if status[name] is _Kept.NO]
    doubtful = [name for name in status if status[name] is not _Kept.YES]
    if share(doubtful) >= _MANY_ROWS and share(doubtful) * size >= _NOTABLE_LOSS:
        return doubtful
    return blind if share(blind) >= _MANY_ROWS else []


def _status(
    plan: PlanRecord, name: str, is_linear: bool, outcome: Sequence[str], term: list[str],
    size: float,
) -> _Kept:  # fmt: skip
    """Whether the draws of one column, the outcome or a factor, kept a term."""
    modelled = (each for part in outcome for each in plan["terms"].get(part, ()))
    if any(Counter(term) <= Counter(each) for each in modelled):
        return _Kept.YES
    if is_linear:
        return _Kept.NO
    is_pair = len(term) == len(set(term)) == 2
    if name in outcome:
        is_kept = size >= _SURELY_SELECTED or (is_pair and name in plan["all_products"])
        return _Kept.YES if is_kept else _Kept.IF_CLEAR
    # A product of x and z in a binary y is found as one of y and z in x, which keeps it as well.
    for factor in term if is_pair else ():
        turned = Counter([*outcome, *term]) - Counter([factor])
        if any(turned == Counter(each) for each in plan["terms"].get(factor, ())):
            return _Kept.YES
    return _Kept.IF_CLEAR if len(term) == 2 and outcome[0] in plan["tested"] else _Kept.NO


def _remedy(formula: "Formula", family: str, analyses: Collection[str]) -> str:
    left, _, right = formula.text.partition("~")
    text = formula.text
    keyword = f", family={family!r}" if family in _FAMILY_KEYWORDS else ""
    if family in _UNSTATABLE:
        text = f"I({left.strip()} == ...) ~ {right.strip()}"
        return f"Impute again with analysis={text!r}, naming the outcome that matters most."
    # One family serves all formulas of a call.
    others = [each for each in analyses if each.partition("~")[0].strip() != left.strip()]
    stated = [*others, text] if others and not keyword else text
    return f"Impute again with analysis={stated!r}{keyword}."
