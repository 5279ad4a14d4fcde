"""Which columns get filled, which predict, and why the others do neither."""

from dataclasses import dataclass

from df_impute._imputation.request import Request
from df_impute._imputation.run import Exclusion
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import parse
from df_impute._schema.questionnaire import Questionnaire
from df_impute.errors import SchemaError


@dataclass(frozen=True)
class Roles:
    """The part that each column plays in a run.

    Attributes
    ----------
    changing : the drawn columns, and whatever they steer or compute.
    exclusions : the columns that are not both filled and used as predictors.
    notes : the same in words.
    """

    drawn: list[str]
    predicting: list[str]
    changing: list[str]
    exclusions: dict[str, Exclusion]
    notes: dict[str, str]


def assign_roles(questionnaire: Questionnaire, request: Request) -> Roles:
    schema = questionnaire.schema
    table = questionnaire.resolved
    # Design columns that say something about the answers, and so predict.
    informative = {schema.weights, *schema.strata, *schema.nesting, *(schema.panel or ())}
    notes = _carried_along(schema, request, informative)
    for name in set(request.columns or ()) & notes.keys():
        raise SchemaError(f"columns= names {name!r}, but it is {notes[name]}.")
    exclusions = dict.fromkeys(notes, Exclusion.CARRIED)

    for name, column in table.items():
        answered = column.answered
        if request.teaches is not None:
            answered = answered & request.teaches
        if name in exclusions or name in schema.derived or answered.any():
            continue
        if column.missing.any():
            exclusions[name] = Exclusion.NEVER_OBSERVED
            notes[name] = "left empty: it has no observed value"
        else:
            exclusions[name] = Exclusion.NEVER_ASKED
            notes[name] = "skipped in every row"

    usable = [name for name in table if name not in exclusions]
    asked_for = usable if request.columns is None else request.columns
    # A column that steers a wanted one is drawn too, even if it was excluded.
    wanted = set(_with_steering([n for n in asked_for if n not in request.exclude], questionnaire))
    fixed = {*schema.derived, *schema.design_columns}
    drawn = [n for n in usable if n in wanted and n not in fixed and table[n].missing.any()]
    for name in usable:
        if name in request.exclude:
            exclusions[name] = Exclusion.EXCLUDED
            notes[name] = "drawn only because it steers" if name in drawn else "left out: excluded"
        elif name not in wanted and table[name].missing.any():
            exclusions[name] = Exclusion.NOT_REQUESTED
            notes[name] = "left as it is: not in columns="

    predicting = [n for n in usable if n not in request.exclude]
    if schema.panel:  # a person's other waves say more than a person effect could
        predicting = [name for name in predicting if name != schema.panel[0]]
    predicting += [n for n in informative if n in schema.ids and n not in (schema.panel or ())[:1]]
    changing = list(dict.fromkeys((*drawn, *questionnaire.descendants(drawn))))
    return Roles(drawn, sorted(predicting, key=list(table).index), changing, exclusions, notes)


def _carried_along(
    schema: Declarations, request: Request, informative: set[str | None]
) -> dict[str, str]:
    """The columns that are never modelled, each with a note."""
    notes = dict.fromkeys(schema.ids, "carried along: an id") | dict(request.left_out)
    for name, companions in schema.companions.items():
        notes |= dict.fromkeys(companions, f"carried along: it describes {name!r}")
    replicates = schema.replicates.columns if schema.replicates else ()
    for name in (*schema.fpc, *replicates):
        if name not in informative:
            notes[name] = "carried along: part of the sample design"
    return notes


def _with_steering(names: list[str], questionnaire: Questionnaire) -> list[str]:
    """These columns, and all that their filters, formulas and limits depend on."""
    schema = questionnaire.schema
    found = dict.fromkeys(names)
    pending = list(found)
    for name in pending:  # which grows as it is read
        limits = [end for end in schema.bounds.get(name, ()) if isinstance(end, str)]
        limits += [n for condition in schema.narrow.get(name, ()) for n in parse(condition).names]
        for other in (*schema.parents.get(name, ()), *limits):
            if other not in found:
                found[other] = None
                pending.append(other)
    return list(found)
