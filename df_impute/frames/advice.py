"""Look over a frame before it is modelled, for columns that would mislead the models."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from df_impute.binning import MAX_LEVELS
from df_impute.errors import few, warn
from df_impute.evaluation.skip_rules import CLEAR, skip_rules
from df_impute.frames import pasting, stops, text, undeclared
from df_impute.frames.encoding import encode
from df_impute.frames.filters import Filters
from df_impute.frames.libraries import Labels, library_of
from df_impute.frames.pasting import SHOWN
from df_impute.frames.validation import Validated
from df_impute.imputation.request import Request
from df_impute.schema.declarations import Declarations
from df_impute.schema.evaluation import YES
from df_impute.schema.wording import NOT_ASKED
from df_impute.table import Kind, Label, Table

_MOST_FILTERS = 25
_FEW_DONORS = 20


def left_out(validated: Validated) -> dict[str, str]:
    """The columns that cannot be modelled, with the reason."""
    reading, schema = validated.reading, validated.questionnaire.schema
    reasons = dict.fromkeys(reading.unreadable, "carried along: it holds lists or objects")
    for name, column in reading.table.items():
        if column.kind is not Kind.NOMINAL or name in (*schema.design_columns, *schema.order):
            continue
        answers = int(np.count_nonzero(column.observed))
        distinct = len(column.support)
        mostly_unique = name not in schema.nominal and text.is_mostly_unique(distinct, answers)
        if mostly_unique or distinct > MAX_LEVELS:
            reasons[name] = f"carried along: an id or free text, with {distinct:,} different values"
    return reasons


def questions(validated: Validated) -> list[str]:
    """The columns that hold answers: all but the ids, replicate weights, brackets and flags."""
    schema = validated.questionnaire.schema
    others = {*schema.ids, *(name for names in schema.companions.values() for name in names)}
    others.update(schema.replicates.columns if schema.replicates else ())
    return [name for name in validated.reading.table if name not in others]


def unfiltered(validated: Validated, ignored: Collection[str]) -> tuple[list[str], list[str]]:
    """The columns that might have an undeclared filter, and those that might steer one."""
    schema = validated.questionnaire.schema
    barred = {*ignored, schema.weights, *schema.nesting}  # whole schools may fail to answer
    steering = [name for name in questions(validated) if name not in barred]
    settled = {*schema.parents, *schema.design_columns}
    return [name for name in steering if name not in settled], steering


def advise(validated: Validated, request: Request) -> None:
    """Refuse or warn of whatever looks as if it should have been declared."""
    schema, table = validated.questionnaire.schema, validated.questionnaire.table
    used = [name for name in questions(validated) if name not in request.exclude]
    stops.check_blank_rows(validated)
    stops.check_waves(validated)
    doubtful = _check_values(validated, used, request.left_out)
    _warn_of_spellings(validated, {*request.left_out, *request.exclude})
    names = [name for name in _not_looked_at(used, schema) if name not in request.left_out]
    flags = list(undeclared.flag_columns(table, names))
    wanted = table if request.columns is None else schema.with_ancestors(request.columns)
    _warn_of_codes(table, names, doubtful, [flag for flag in flags if flag.of in wanted])
    flagged = [name for flag in flags for name in (flag.of, flag.name)]
    explained = {*flagged, *_warn_of_skips(validated, request, flagged), *request.left_out}
    _warn_of_few_donors(validated, [x for x in used if x in wanted and x not in explained])


def check_adjustment(validated: Validated, target: str, predictors: Sequence[str]) -> None:
    """The same for `adjusted_mean`, which needs no advice on what it does not fill."""
    used = [name for name in questions(validated) if name == target or name in predictors]
    stops.check_blank_rows(validated)
    doubtful = _check_values(validated, used, left_out(validated))
    schema, table = validated.questionnaire.schema, validated.questionnaire.table
    own = {name: codes for name, codes in doubtful.items() if name == target}
    _warn_of_codes(table, _not_looked_at([target], schema), own, [])


def check_supplied(frame: Any, schema: Declarations) -> None:
    """The same for a frame that was completed elsewhere. Any column may reach `pool`."""
    library = library_of(frame)
    companions = {name for names in schema.companions.values() for name in names}
    names = []
    for name, series in library.columns(frame).items():
        if name in companions or (name in schema.ids and name not in schema.design_columns):
            continue
        stored = library.read(series)
        # Objects and infinite values are refused only by an analysis that uses them.
        if isinstance(stored, Labels) or (stored and not np.isinf(stored.values).any()):
            names.append(name)
    table = encode(frame, schema, names)
    stops.check_units(table, schema)
    _warn_of_codes(table, [], stops.check_codes(table.values(), schema), [])


def _check_values(
    validated: Validated, names: Sequence[str], left_out: Collection[str]
) -> dict[str, list[Label]]:
    """Stop at numbers that were read as text, and at codes. Returns what merely may be codes."""
    schema, table = validated.questionnaire.schema, validated.questionnaire.resolved
    typed = {*schema.ordinal, *schema.nominal}
    _check_text(validated, [x for x in _not_looked_at(names, schema) if x not in typed], left_out)
    return stops.check_codes([table[name] for name in names], schema)


def _not_looked_at(names: Sequence[str], schema: Declarations) -> list[str]:
    """Whoever declared a column's kind or range has looked at its labels."""
    looked_at = {*schema.bounds, *schema.censored, *schema.design_columns, *schema.derived}
    looked_at.update(set(schema.nominal) - set(schema.labels))  # the others came from a file
    looked_at.update(schema.levels, (name for name, levels in schema.ordinal.items() if levels))
    return [name for name in names if name not in looked_at]


def warn_of_clusters(frame: Any, schema: Declarations) -> None:
    """R's survey package calls the sampling clusters `ids`. Here that would drop them silently."""
    if schema.nesting or schema.replicates or not (schema.weights or schema.strata):
        return
    library, repeated = library_of(frame), []
    for name, series in library.columns(frame, schema.ids).items():
        if (stored := library.read(series)) is not None:
            codes = stored.codes if isinstance(stored, Labels) else stored.values
            if len(np.unique(codes)) > 0.9 * len(codes):
                return  # it tells the rows apart, as our ids are meant to
            repeated += [name] * bool((codes >= 0).all())
    if repeated:
        warn(
            f"Many rows share a value of {few(repeated)}, but ids= only carries a column along, "
            "and standard errors will ignore it. If it names the sampling clusters, declare it in "
            "psu=. Otherwise pass it in exclude=."
        )


def _check_text(validated: Validated, names: list[str], left_out: Collection[str]) -> None:
    """Numbers and dates that could not be read as such."""
    refused: list[str] = []
    doubted: list[str] = []
    amounts = []
    for name in names:
        column, stored = validated.reading.table[name], validated.reading.stored[name]
        if not isinstance(stored, Labels) or not column.kind.has_levels:
            continue
        if found := undeclared.text_numbers(column):
            cause, words = found
            problem = f"{name!r} holds numbers, but is read as labels because of {cause}. "
            problem += _remedy(name, words)
            if not stored.categorical or name in left_out:
                refused.append(problem)
            elif not words or len(words) > sum(map(len, undeclared.label_codes(column))):
                doubted.append(problem)  # plain refusal codes are in the warning on codes
        elif undeclared.holds_unread_dates(column):
            (refused if name in left_out else doubted).append(
                f"{name!r} holds dates or times such as {few(column.levels[:1])}, but is read as "
                "labels: there is no one certain way to read them all. Convert it, with its format."
            )
        elif name in left_out and undeclared.is_mostly_numbers(column):
            doubted.append(
                f"{name!r} holds mostly numbers, but its other text keeps it out of the models. "
                "If they are amounts, convert it to numbers."
            )
        elif name not in left_out and undeclared.holds_amounts_as_labels(column, stored):
            amounts.append(name)
    if amounts:
        doubted.append(
            f"{few(amounts)}: numbers held as text or as a categorical are modelled as unordered "
            f"labels. If they are amounts, declare numeric={amounts}."
        )
    ending = "If the labels are only codes, declare the column in nominal= or ids=."
    if refused:
        lines = [*pasting.first_of(refused), ending, "Drop any rows of headings, units or totals."]
        stops.stop("\n".join(lines), validated.questionnaire.schema)
    if doubted:
        warn("\n".join([*pasting.first_of(doubted), ending]))


def _remedy(name: str, words: list[Label]) -> str:
    if not words:
        return "Convert it to numbers; read_csv has options for decimal and thousands marks."
    amounts = {}
    for word in words:
        digits = re.search(r"\d+(\.\d+)?", str(word))
        if digits:
            amounts[word] = float(digits[0]) if digits[1] else int(digits[0])
    skips = [word for word in words if NOT_ASKED.fullmatch(str(word))]
    others = [word for word in words if word not in (*amounts, *skips)]
    given = {"missing_codes": others, "skip_codes": skips, "numeric": amounts}
    return f"Declare {', '.join(f'{key}={ {name: x} }' for key, x in given.items() if x)}."


def _warn_of_spellings(validated: Validated, ignored: Collection[str]) -> None:
    found = [
        f"{few(labels, 3)} in {name!r}"
        for name, labels in validated.reading.respelled.items()
        if name not in ignored
    ]
    if found:
        more = f"; and in {len(found) - SHOWN:,} more columns" * (len(found) > SHOWN)
        warn(
            "Labels that differ only in case or outer space are read as one answer: "
            f"{'; '.join(found[:SHOWN])}{more}. Observed cells keep their spelling. If these are "
            "different answers, rename them."
        )


def _warn_of_codes(
    table: Table,
    names: list[str],
    numbers: Mapping[str, Sequence[Label]],
    flags: list[undeclared.Flag],
) -> None:
    """One warning for all refusal labels, doubtful numbers and flag columns."""
    missing = dict(numbers)
    skipped: dict[str, Sequence[Label]] = {}
    for name in names:
        if table[name].kind.has_levels:  # a labelled refusal among amounts has stopped the call
            refusals, skipped[name] = undeclared.label_codes(table[name])
            missing[name] = list(dict.fromkeys((*refusals, *numbers.get(name, ()))))
    lines = pasting.code_lines(missing, skipped)
    if flags:
        marks = list(dict.fromkeys(mark for flag in flags for mark in flag.marks))
        meaning = "" if set(marks) <= set("ABC") else f", missing={marks}, skipped=[]"
        lines.append(f"flags=dfi.Flags({ {flag.of: flag.name for flag in flags} }{meaning}),")
    if lines:
        warn(
            "Some values look like codes for a missing answer, but are modelled as real answers. "
            f"Check them against the codebook, and then:\n{pasting.declaration(lines)}"
        )


def _warn_of_skips(validated: Validated, request: Request, flagged: list[str]) -> list[str]:
    """Returns the columns that it named."""
    questionnaire = validated.questionnaire
    targets, steering = unfiltered(validated, {*request.left_out, *flagged})
    wanted = set(targets if request.columns is None else request.columns) - set(request.exclude)
    targets = [n for n in targets if n in wanted and questionnaire.table[n].missing.any()]
    # Skip codes already keep the rows that were not asked from being filled.
    targets = [name for name in targets if not questionnaire.table[name].skipped.any()]
    found = Filters(islice(skip_rules(questionnaire, targets, steering, CLEAR), _MOST_FILTERS))
    if found:
        lines = f"filters={found!r},".splitlines()
        message = (
            f"{few(found)}: never observed in a large group of rows, and imputed there all the "
            "same. That is right if the answers are missing by plan. If the question did not "
            f"apply, declare its filter:\n{pasting.declaration(lines)}"
        )
        if len(found) == _MOST_FILTERS:
            message += "\nsuggest_filters() may find more."
        warn(message)
    return list(found)


def _warn_of_few_donors(validated: Validated, names: list[str]) -> None:
    questionnaire = validated.questionnaire
    found = []
    for name in names:
        column = questionnaire.resolved[name]
        answers = np.count_nonzero(column.answered)
        if not 0 < answers < _FEW_DONORS or name in questionnaire.schema.derived:
            continue
        # Rows whose filter is undetermined may never be asked, so they do not count.
        holes = np.count_nonzero(column.missing & (questionnaire.known[name].asked == YES))
        if holes > 2 * answers:
            found.append(f"{name!r} has {answers} for {holes:,} holes.")
    if found:
        advice = (
            "Estimates for such a column rest on those few, and their intervals may be too narrow. "
            "Name it in exclude=, or declare its filter if most rows were not asked."
        )
        warn("\n".join(["Too few answers to learn from:", *pasting.first_of(found), advice]))
