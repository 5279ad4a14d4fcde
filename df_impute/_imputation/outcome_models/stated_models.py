"""The outcome models that the user named, in analysis= or in survival=."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._arrays.grouping import cross
from df_impute._formulas.model_columns import ModelColumns, Piece, StatedModel
from df_impute._formulas.random_terms import split_random_terms
from df_impute._imputation.outcome_models.model_building import Blueprint
from df_impute._imputation.outcome_models.responses import (
    FAMILIES,
    WITH_RANDOM_EFFECTS,
    Response,
    StatedResponse,
    SurvivalResponse,
)
from df_impute._imputation.plan.linked_columns import Links
from df_impute._imputation.plan.nesting import Units
from df_impute._numerics.binning import NO_FENCES
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import Node, call
from df_impute._schema.questionnaire import Questionnaire
from df_impute.errors import DataError, SchemaError, few, suggestion, warn

if TYPE_CHECKING:
    from df_impute._formulas.survival_outcome import SurvivalOutcome

_MOST_SLOPES = 8


def read_analysis(
    analysis: str | Sequence[str] | None, family: str | None, questionnaire: Questionnaire
) -> tuple[StatedModel, ...]:
    """The models of `analysis=`, which is one formula or one for each outcome."""
    if family is not None and not analysis:
        raise ValueError('family= describes the model of analysis=, as in analysis="y ~ x".')
    if family is not None and family not in FAMILIES:
        raise SchemaError(f"analysis= takes no family {family!r}. {suggestion(family, FAMILIES)}")
    if not (formulas := _formulas(analysis)):
        return ()
    from df_impute._formulas.analysis_formula import read_model  # loads formulaic

    return tuple(read_model(text, family, questionnaire) for text in formulas)


def undeclared_group(analysis: str | Sequence[str] | None, schema: Declarations) -> str | None:
    """The column in ``(x | school)``, if it has yet to be declared as group=."""
    groups = (split_random_terms(text).group for text in _formulas(analysis))
    person = schema.panel[0] if schema.panel else None
    return None if schema.group else next((g for g in groups if g and g != person), None)


def stated_blueprints(models: Sequence[StatedModel], links: Links) -> list[Blueprint]:
    """The formulas, after a Cox model on all columns for a declared outcome that has none."""
    blueprints = [_blueprint(model, links) for model in models]
    outcomes = [name for each in blueprints for name in each.response.names]
    for name in outcomes:
        if outcomes.count(name) > 1:
            raise SchemaError(f"analysis= has two models of {name!r}. Join their terms in one.")

    declared = links.layout.schema.survival
    is_free = declared and set(declared).isdisjoint(outcomes)
    if declared and is_free and set(declared) <= set(links.layout.roles.predicting):
        from df_impute._formulas.survival_outcome import SurvivalOutcome  # loads formulaic

        response = _survival(SurvivalOutcome.of_columns(*declared), (), links)
        note = {declared[0]: "the other columns were drawn to fit a Cox model of it"}
        blueprints.insert(0, Blueprint(response, None, is_stated=True, note=note))
    return blueprints


def _formulas(analysis: str | Sequence[str] | None) -> Sequence[str]:
    formulas = [analysis] if isinstance(analysis, str) else analysis
    if formulas is None:
        return []
    if not isinstance(formulas, list | tuple) or not all(isinstance(f, str) for f in formulas):
        raise SchemaError('analysis= is a formula such as "y ~ x * z", or a list of them.')
    return formulas


def _blueprint(model: StatedModel, links: Links) -> Blueprint:
    outcome = model.outcome
    response: Response
    if hasattr(outcome, "event"):
        response = _survival(outcome, model.strata, links)  # type: ignore[arg-type]
    else:
        response = _number_or_event(outcome, model.family, links)
    names = {name for term in model.terms for piece in term for name in piece.names}
    units = None if model.group is None else _units(model, response, links)
    return Blueprint(response, names, True, model.terms, model.slopes, units=units)


def _number_or_event(outcome: Piece, family: str | None, links: Links) -> StatedResponse:
    layout, binder = links.layout, links.questionnaire.binder
    if len(outcome.names) != 1:
        raise SchemaError("The outcome of analysis= must be one column, or a function of one.")
    [name] = outcome.names
    column = binder.column(name)
    if isinstance(outcome, Node) and outcome.op in ("column", "category"):
        if len(column.support) == 2:
            outcome = call("category", outcome) if outcome.op == "column" else outcome
        elif column.kind.has_levels or outcome.op == "category":
            raise SchemaError(
                f"The outcome {name!r} of analysis= has {len(column.levels or column.support)} "
                "levels. It must be a number or binary; name one event, as in "
                "I(health == 'good') ~ ..."
            )
    values = ModelColumns([(outcome,)], binder)
    if len(values) != 1:
        raise SchemaError("The outcome of analysis= must be one number, or one event.")

    fences = layout.list[layout.place[name]].binning.fences if name in layout.place else NO_FENCES
    response = StatedResponse((name,), values, "gaussian", fences)
    [y] = response.read(links.questionnaire.known, layout.observed)
    y = y[np.isfinite(y)]
    is_binary = bool(np.isin(y, (0, 1)).all())
    response.family = family or ("logit" if is_binary else "gaussian")
    needs_binary = response.family in ("logit", "probit")
    needs_counts = response.family in ("poisson", "negative_binomial")
    if (needs_binary and not is_binary) or (needs_counts and (y < 0).any()):
        raise DataError(f"{name!r} does not suit family={family!r}. Choose another.")
    return response


def _survival(
    outcome: "SurvivalOutcome", strata: Sequence[Piece], links: Links
) -> SurvivalResponse:
    table = {name: links.layout.table[name] for name in outcome.names}
    follow_up = outcome.read(table)
    if follow_up.doubt:
        warn(follow_up.doubt)
    if not (follow_up.event[~np.isnan(follow_up.time)] == 1).any():
        raise DataError(
            f"No row has an observed event in {outcome.text}, so no Cox model can be fitted. "
            "Check which value marks the event."
        )
    return SurvivalResponse(tuple(outcome.names), outcome, table, _strata(strata, links))


def _strata(pieces: Sequence[Piece], links: Links) -> Ints | None:
    if not pieces:
        return None
    questionnaire = links.questionnaire
    columns = ModelColumns([(piece,) for piece in pieces], questionnaire.binder)
    names = [name for piece in pieces for name in piece.names]
    if incomplete := [name for name in names if np.isnan(questionnaire.known[name].values).any()]:
        raise DataError(
            f"strata() in analysis= needs a value in every row, but {few(incomplete)} has holes. "
            f"Make it a term of the formula instead, as in C({incomplete[0]})."
        )
    n_rows = len(links.layout.observed.bins)
    return cross(columns.values(questionnaire.known, n_rows), n_rows)[0]


def _units(model: StatedModel, response: Response, links: Links) -> Units:
    if response.family not in WITH_RANDOM_EFFECTS:
        raise SchemaError(
            f"analysis= takes (... | {model.group}) for the families {few(WITH_RANDOM_EFFECTS)}, "
            f"and not for {response.family!r}. Leave the term out, or make {model.group!r} a "
            "fixed term."
        )
    if len(ModelColumns(model.slopes, links.questionnaire.binder)) > _MOST_SLOPES:
        raise SchemaError(f"analysis= takes up to {_MOST_SLOPES} random slopes. Let fewer vary.")
    for units in links.layout.units:
        if units.name == model.group:
            return units
    raise SchemaError(
        f"analysis= has random effects of {model.group!r}, which is not the declared group or "
        f"person. Declare group={model.group!r}."
    )
