"""Look over a frame before it is modelled, for columns that would mislead the models."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from df_impute.binning import MAX_LEVELS
from df_impute.errors import DataError, few, warn
from df_impute.evaluation.skip_rules import CLEAR, skip_rules
from df_impute.frames import undeclared
from df_impute.frames.libraries import Labels, library_of
from df_impute.frames.validation import Validated
from df_impute.imputation.request import Request
from df_impute.schema.declarations import ALL_COLUMNS, Declarations
from df_impute.schema.wording import NOT_ASKED
from df_impute.table import Kind, Label, Table

_SHOWN, _MOST_FILTERS = 5, 25


def left_out(validated: Validated) -> dict[str, str]:
    """The columns that cannot be modelled, with the reason."""
    reading, schema = validated.reading, validated.questionnaire.schema
    reasons = dict.fromkeys(reading.unreadable, "carried along: it holds lists or objects")
    for name, column in reading.table.items():
        if column.kind is not Kind.NOMINAL or name in (*schema.design_columns, *schema.order):
            continue
        answers, distinct = np.count_nonzero(column.observed), len(column.support)
        mostly_unique = name not in schema.nominal and distinct > max(0.6 * answers, 20)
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
    # Whoever declared a column's kind or range has looked at its values.
    looked_at = {*schema.bounds, *schema.censored, *schema.design_columns}
    looked_at.update(set(schema.nominal) - set(schema.labels))  # the others came from a file
    looked_at.update((n for n, levels in schema.ordinal.items() if levels), schema.derived)
    names = [n for n in questions(validated) if n not in looked_at and n not in request.exclude]
    typed = {*schema.ordinal, *schema.nominal}
    _check_text_numbers(validated, [name for name in names if name not in typed])
    _warn_of_blank_rows(validated)
    _warn_of_spellings(validated, {*request.left_out, *request.exclude})
    names = [name for name in names if name not in request.left_out]
    flags = list(undeclared.flag_columns(table, names))
    wanted = table if request.columns is None else schema.with_ancestors(request.columns)
    _warn_of_codes(table, names, [flag for flag in flags if flag.of in wanted])
    _warn_of_skips(validated, request, [name for flag in flags for name in (flag.of, flag.name)])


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


def _check_text_numbers(validated: Validated, names: list[str]) -> None:
    refused, doubted, amounts = [], [], []
    for name in names:
        column, stored = validated.reading.table[name], validated.reading.stored[name]
        if not isinstance(stored, Labels):
            continue
        if undeclared.is_categorical_of_amounts(column, stored):
            amounts.append(name)
        if not (found := undeclared.text_numbers(column)):
            continue
        cause, words = found
        problem = f"{name!r} holds numbers, but is read as labels because of {cause}. "
        problem += _remedy(name, words)
        if not stored.categorical:
            refused.append(problem)
        elif not words or len(words) > sum(map(len, undeclared.label_codes(column))):
            doubted.append(problem)  # plain refusal codes are in the warning on codes
    if amounts:
        doubted.append(
            f"{few(amounts)}: a categorical of numbers is modelled as unordered labels. If they "
            f"are amounts, declare numeric={amounts}."
        )
    if problems := refused or doubted:
        more = [f"{len(problems) - _SHOWN:,} more columns are alike."] * (len(problems) > _SHOWN)
        ending = "If the labels are only codes, declare the column in nominal= or ids=."
        message = "\n".join([*problems[:_SHOWN], *more, ending])
        if refused:
            raise DataError(message)
        warn(message)


def _remedy(name: str, words: list[Label]) -> str:
    if not words:
        return "Convert it to numbers; read_csv has options for decimal and thousands marks."
    amounts = {word: int(found[0]) for word in words if (found := re.search(r"\d+", str(word)))}
    skips = [word for word in words if NOT_ASKED.fullmatch(str(word))]
    others = [word for word in words if word not in (*amounts, *skips)]
    given = {"missing_codes": others, "skip_codes": skips, "numeric": amounts}
    return f"Declare {', '.join(f'{key}={ {name: x} }' for key, x in given.items() if x)}."


def _warn_of_blank_rows(validated: Validated) -> None:
    """Spreadsheets leave such rows between blocks and at the end."""
    table, derived = validated.questionnaire.table, validated.questionnaire.formulas
    columns = [column for name, column in table.items() if name not in derived]
    blank = np.ones(len(columns[0].values) if len(columns) > 2 else 0, dtype=bool)
    for column in columns:
        if not blank.any():
            return
        blank &= column.missing & ~column.bracketed
    # Where every column has other holes too, some rows are empty by chance.
    if blank.any() and any(np.array_equal(column.missing, blank) for column in columns):
        warn(
            f"Rows {few(np.flatnonzero(blank))} hold no answer at all, and would be made up whole. "
            "If they are blank lines of a file, drop them."
        )


def _warn_of_spellings(validated: Validated, ignored: Collection[str]) -> None:
    found = [
        f"{few(labels, 3)} in {name!r}"
        for name, labels in validated.reading.respelled.items()
        if name not in ignored
    ]
    if found:
        more = f"; and in {len(found) - _SHOWN:,} more columns" * (len(found) > _SHOWN)
        warn(
            "Labels that differ only in case or outer space are read as one answer: "
            f"{'; '.join(found[:_SHOWN])}{more}. Observed cells keep their spelling. If these are "
            "different answers, rename them."
        )


def _warn_of_codes(table: Table, names: list[str], flags: list[undeclared.Flag]) -> None:
    """One warning for all refusal codes and flag columns."""
    missing: dict[str, Sequence[Label]] = {}
    skipped: dict[str, Sequence[Label]] = {}
    for name in names:
        refusals, skipped[name] = undeclared.label_codes(table[name])
        numbers = [x for x in undeclared.number_codes(table[name]) if x not in skipped[name]]
        missing[name] = list(dict.fromkeys((*refusals, *numbers)))
    lines = [
        f"{keyword}={_grouped(codes)},"
        for keyword, codes in (("missing_codes", missing), ("skip_codes", skipped))
        if any(codes.values())
    ]
    if flags:
        marks = list(dict.fromkeys(mark for flag in flags for mark in flag.marks))
        meaning = "" if set(marks) <= set("ABC") else f", missing={marks}, skipped=[]"
        lines.append(f"flags=dfi.Flags({ {flag.of: flag.name for flag in flags} }{meaning}),")
    if lines:
        warn(
            "Some values look like codes for a missing answer, but are modelled as real answers. "
            f"Check them against the codebook, and then:\n{_declaration(lines)}"
        )


def _grouped(codes: Mapping[str, Sequence[Label]]) -> dict[Any, Any]:
    """Words that recur are given for all columns."""
    uses = Counter(code for found in codes.values() for code in found if isinstance(code, str))
    common: list[Label] = list(uses) if max(uses.values(), default=0) > _SHOWN else []
    own = {name: [code for code in found if code not in common] for name, found in codes.items()}
    for_all = {ALL_COLUMNS: common} if common else {}
    return {**for_all, **_shared({name: found for name, found in own.items() if found})}


def _shared(entries: Mapping[str, Any]) -> dict[Any, Any]:
    """Columns with the same entry share it, under a tuple of their names."""
    columns = defaultdict(list)
    for name, entry in entries.items():
        columns[repr(entry)].append(name)
    return {x[0] if len(x) == 1 else tuple(x): entries[x[0]] for x in columns.values()}


def _warn_of_skips(validated: Validated, request: Request, flagged: list[str]) -> None:
    questionnaire = validated.questionnaire
    targets, steering = unfiltered(validated, {*request.left_out, *flagged})
    wanted = set(targets if request.columns is None else request.columns) - set(request.exclude)
    targets = [n for n in targets if n in wanted and questionnaire.table[n].missing.any()]
    # Skip codes already keep the rows that were not asked from being filled.
    targets = [name for name in targets if not questionnaire.table[name].skipped.any()]
    if found := dict(islice(skip_rules(questionnaire, targets, steering, CLEAR), _MOST_FILTERS)):
        more = "\nsuggest_filters() may find more." * (len(found) >= _SHOWN)
        warn(
            f"{few(found)}: never observed in a large group of rows, and imputed there all the "
            "same. That is right if the answers are missing by plan. If the question did not "
            f"apply, declare its filter:\n{_declaration([f'filters={_shared(found)},'])}{more}"
        )


def _declaration(lines: list[str]) -> str:
    return "".join([".mi.declare(\n", *(f"    {line}\n" for line in lines), ")"])
