"""Whether our imputations were drawn to suit a survival model.

Draws that took the time and the event for two ordinary predictors pull hazard ratios towards 1,
and their intervals do not show it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._estimation.universe import Universe
from df_impute._formulas.formula import Formula
from df_impute._formulas.survival_outcome import FollowUp, SurvivalOutcome
from df_impute._imputation.completed_frames import Completed
from df_impute.errors import DataError, SchemaError, few, warn

_BIAS = "which biases hazard ratios towards 1"


class _Known(NamedTuple):
    """An outcome that the imputation knew. It has no `follow_up` if `pipe` dropped its columns."""

    text: str
    follow_up: FollowUp | None


def check_cox_model(completed: Completed, universe: Universe, formula: Formula) -> list[str]:
    """Refuse covariates that were drawn without the formula's outcome. Returns any notes."""
    outcome = formula.survival
    if outcome is None or not completed.omissions.drawn:
        return []
    scene = next(universe.scenes()).answering(formula.names)
    known = list(_known_outcomes(completed, scene.rows))
    fitted = outcome.read(scene.table, scene.rows)
    if any(each.follow_up and _same_rows_agree(each.follow_up, fitted) for each in known):
        return []

    pieces = [*formula.factors.values(), *formula.strata, *filter(None, [formula.offset])]
    covariates = [*(name for piece in pieces for name in piece.names), *universe.by]
    imputed, same_rows = _imputed(completed, universe, formula.names, covariates)
    if not imputed and same_rows:
        return []
    if lost := [each.text for each in known if each.follow_up is None]:
        note = f"Imputed for {lost[0]}, whose columns pipe dropped, and not checked against this."
        warn(f"{note} If {outcome.text} is another outcome, its hazard ratios are biased.")
        return [note]

    ways = [f"with analysis={formula.text!r}"]
    if outcome.time.lookup and outcome.event.lookup:
        ways.insert(0, f"after declare(survival={(outcome.time.text, outcome.event.text)})")
    remedy = f"Impute again {', or '.join(ways)}."
    how = f"for {known[0].text}, not for" if known else "without the survival outcome"
    if imputed:
        raise DataError(f"Imputed {few(imputed)} {how} {outcome.text}, {_BIAS}. {remedy}")
    note = f"The rows were selected on values imputed {how} {outcome.text}, which may bias the fit."
    warn(f"{note} {remedy}")
    return [note]


def check_library_fit(completed: Completed, time: Floats, event: Floats) -> list[str]:
    """Warn of another library's fit to the first frame, whose estimates the imputations move."""
    if not completed.omissions.drawn:
        return []
    known = list(_known_outcomes(completed))
    if any(each.follow_up and _any_rows_agree(each.follow_up, time, event) for each in known):
        return []
    note = f"Imputed without the survival outcome, {_BIAS}."
    if known:
        note = f"Imputed for {known[0].text}. If this fit has another outcome, it is biased."
    warn(
        f"{note} Impute again after declare(survival=(time, event)), or with "
        'analysis="Surv(time, event) ~ ...".'
    )
    return [note]


def _known_outcomes(completed: Completed, rows: Ints | None = None) -> Iterator[_Known]:
    """In some rows of the first frame, or all."""
    declared = completed.schema.survival
    outcomes = [SurvivalOutcome.of_columns(*declared)] if declared else []
    for text in completed.omissions.analyses:
        left = text.partition("~")[0]
        outcomes += filter(None, [Formula(f"{left} ~ 1", allow_survival=True).survival])
    for outcome in outcomes:
        try:
            yield _Known(outcome.text, outcome.read(completed.table(0, outcome.names), rows))
        except (DataError, SchemaError):
            yield _Known(outcome.text, None)


def _same_rows_agree(known: FollowUp, fitted: FollowUp) -> bool:
    """The same outcome, though perhaps in other units of time, or censored at some horizon.

    Columns are compared by their values, since `pipe` or an expression may have renamed them.
    """
    both = ~np.isnan(known.time + known.event + fitted.time + fitted.event)
    horizon = known.time[both & (fitted.event == 1)].max(initial=-np.inf)
    # Rows that end just at the horizon may have been cut either way.
    early = both & ((known.time < horizon) | (fitted.event == 1))
    if not early.any() or (known.event[early] != fitted.event[early]).any():
        return False
    order = np.lexsort((fitted.time[both], known.time[both]))
    return bool((np.diff(fitted.time[both][order]) >= 0).all())


def _any_rows_agree(known: FollowUp, time: Floats, event: Floats) -> bool:
    """The same for rows in any order: some of them as they are, or all in other units of time."""
    if np.isin(time + 1j * event, known.time + 1j * known.event).all():
        return True
    ours = known.event[np.lexsort((known.event, known.time))]
    return np.array_equal(ours, event[np.lexsort((event, time))])


def _imputed(
    completed: Completed, universe: Universe, needed: Sequence[str], covariates: Sequence[str]
) -> tuple[list[str], bool]:
    """The covariates with imputed values in the rows of the fit, and whether those rows are fixed.

    A column that differs between frames is imputed, whatever `pipe` has called it.
    """
    scenes = (scene.answering(needed) for scene in universe.scenes())
    first = next(scenes)
    size = len(first.table[needed[0]].values)
    differing: set[str] = set()
    same_rows = True
    for scene in scenes:
        same_rows &= np.array_equal(scene.rows, first.rows)
        if len(scene.table[needed[0]].values) != size:
            # `pipe` kept other rows in each frame, so only the record of the run can tell.
            same_rows = False
            drawn = set(completed.omissions.drawn)
            inputs = completed.omissions.inputs
            differing.update(name for name in covariates if drawn & {*inputs.get(name, [name])})
            continue
        for name in covariates:
            ours, theirs = (each.table[name].values[first.rows] for each in (first, scene))
            if not np.array_equal(ours, theirs):
                differing.add(name)
    return [name for name in dict.fromkeys(covariates) if name in differing], same_rows
