"""Look over a frame before it is modelled, for columns that would mislead the models."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from df_impute._arrays.columns import ArrayTable, Label
from df_impute._data_checks import code_account, fatal_checks, undeclared_codes
from df_impute._data_checks.suggested_declarations import SHOWN, code_lines, declaration, first_of
from df_impute._frames.encoding import encode
from df_impute._frames.libraries import Labels, library_of
from df_impute._schema.declarations import Declarations
from df_impute._schema.nonresponse_labels import NOT_ASKED
from df_impute._schema.three_valued_logic import YES
from df_impute._skip_rules.rule_search import CLEAR, skip_rules
from df_impute._skip_rules.suggest_filters import Filters, unfiltered
from df_impute._validation.answer_columns import Flag, flag_columns, questions, unmodelled_columns
from df_impute._validation.validation import Validated
from df_impute.errors import few, warn

_MOST_FILTERS = 25
_FEW_DONORS = 20


def advise(
    validated: Validated,
    columns: Sequence[str] | None,
    exclude: Sequence[str],
    left_out: Collection[str],
) -> None:
    """Refuse or warn of whatever looks as if it should have been declared.

    `columns` and `exclude` are those of `impute`. The columns in `left_out` cannot be modelled.
    """
    schema = validated.schema
    table = validated.questionnaire.table
    used = [name for name in questions(validated) if name not in exclude]
    fatal_checks.check_blank_rows(validated)
    fatal_checks.check_waves(validated)
    doubtful = _check_values(validated, used, left_out)
    _warn_of_spellings(validated, {*left_out, *exclude})
    names = [name for name in _not_looked_at(used, schema) if name not in left_out]
    flags = list(flag_columns(table, names))
    wanted = table if columns is None else schema.with_ancestors(columns)
    code_account.warn_of_lost_tags(validated.reading)
    code_account.warn_of_unclear_codes(validated.reading, [x for x in used if x in wanted])
    _warn_of_codes(table, names, doubtful, [flag for flag in flags if flag.of in wanted])
    flagged = [name for flag in flags for name in (flag.of, flag.name)]
    skipping = _warn_of_skips(validated, columns, exclude, {*left_out, *flagged})
    explained = {*flagged, *skipping, *left_out}
    _warn_of_few_donors(validated, [x for x in used if x in wanted and x not in explained])


def check_adjustment(validated: Validated, target: str, predictors: Sequence[str]) -> None:
    """The same for `adjusted_mean`, which needs no advice on what it does not fill."""
    used = [name for name in questions(validated) if name == target or name in predictors]
    fatal_checks.check_blank_rows(validated)
    doubtful = _check_values(validated, used, unmodelled_columns(validated))
    schema = validated.schema
    table = validated.questionnaire.table
    code_account.warn_of_unclear_codes(validated.reading, [target])
    own = {name: codes for name, codes in doubtful.items() if name == target}
    _warn_of_codes(table, _not_looked_at([target], schema), own, [])


def check_analysis(validated: Validated, names: Collection[str]) -> None:
    """The same for these columns of an estimator that runs on data which were not imputed."""
    used = [name for name in questions(validated) if name in names]
    doubtful = _check_values(validated, used, ())
    schema = validated.schema
    table = validated.questionnaire.table
    code_account.warn_of_unclear_codes(validated.reading, used)
    _warn_of_codes(table, _not_looked_at(used, schema), doubtful, [])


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
    fatal_checks.check_units(table, schema)
    _warn_of_codes(table, [], fatal_checks.check_codes(table.values(), schema), [])


def _check_values(
    validated: Validated, names: Sequence[str], left_out: Collection[str]
) -> dict[str, list[Label]]:
    """Stop at numbers that were read as text, and at codes. Returns what merely may be codes."""
    schema = validated.schema
    table = validated.questionnaire.resolved
    typed = {*schema.ordinal, *schema.nominal}
    _check_text(validated, [x for x in _not_looked_at(names, schema) if x not in typed], left_out)
    return fatal_checks.check_codes([table[name] for name in names], schema)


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
    library = library_of(frame)
    repeated = []
    for name, series in library.columns(frame, schema.ids).items():
        stored = library.read(series)
        if stored is not None:
            codes = stored.codes if isinstance(stored, Labels) else stored.values
            if len(np.unique(codes)) > 0.9 * len(codes):
                return  # it tells the rows apart, as our ids are meant to
            if (codes >= 0).all():
                repeated.append(name)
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
        column = validated.reading.table[name]
        stored = validated.reading.stored[name]
        if not isinstance(stored, Labels) or not column.kind.has_levels:
            continue
        found = undeclared_codes.text_numbers(column)
        if found:
            cause, words = found
            problem = f"{name!r} holds numbers, but is read as labels because of {cause}. "
            problem += _remedy(name, words)
            if not stored.categorical or name in left_out:
                refused.append(problem)
            elif not words or len(words) > sum(map(len, undeclared_codes.label_codes(column))):
                doubted.append(problem)  # plain refusal codes are in the warning on codes
        elif undeclared_codes.holds_unread_dates(column):
            (refused if name in left_out else doubted).append(
                f"{name!r} holds dates or times such as {few(column.levels[:1])}, but is read as "
                "labels: there is no one certain way to read them all. Convert it, with its format."
            )
        elif name in left_out and undeclared_codes.is_mostly_numbers(column):
            doubted.append(
                f"{name!r} holds mostly numbers, but its other text keeps it out of the models. "
                "If they are amounts, convert it to numbers."
            )
        elif name not in left_out and undeclared_codes.holds_amounts_as_labels(column, stored):
            amounts.append(name)
    if amounts:
        doubted.append(
            f"{few(amounts)}: numbers held as text or as a categorical are modelled as unordered "
            f"labels. If they are amounts, declare numeric={amounts}."
        )
    ending = "If the labels are only codes, declare the column in nominal= or ids=."
    if refused:
        lines = [
            *first_of(refused),
            ending,
            "Drop any rows of headings, units or totals.",
        ]
        fatal_checks.stop("\n".join(lines), validated.schema)
    if doubted:
        warn("\n".join([*first_of(doubted), ending]))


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
        more = f"; and in {len(found) - SHOWN:,} more columns" if len(found) > SHOWN else ""
        warn(
            "Labels that differ only in case or outer space are read as one answer: "
            f"{'; '.join(found[:SHOWN])}{more}. Observed cells keep their spelling. If these are "
            "different answers, rename them."
        )


def _warn_of_codes(
    table: ArrayTable,
    names: list[str],
    numbers: Mapping[str, Sequence[Label]],
    flags: list[Flag],
) -> None:
    """One warning for all refusal labels, doubtful numbers and flag columns."""
    missing = dict(numbers)
    skipped: dict[str, Sequence[Label]] = {}
    for name in names:
        if table[name].kind.has_levels:  # a labelled refusal among amounts has stopped the call
            refusals, skipped[name] = undeclared_codes.label_codes(table[name])
            missing[name] = list(dict.fromkeys((*refusals, *numbers.get(name, ()))))
    lines = code_lines(missing, skipped)
    if flags:
        marks = list(dict.fromkeys(mark for flag in flags for mark in flag.marks))
        meaning = "" if set(marks) <= set("ABC") else f", missing={marks}, skipped=[]"
        lines.append(f"flags=dfi.Flags({ {flag.of: flag.name for flag in flags} }{meaning}),")
    if lines:
        warn(
            "Some values look like codes for a missing answer, but are modelled as real answers. "
            f"Check them against the codebook, and then:\n{declaration(lines)}"
        )


def _warn_of_skips(
    validated: Validated,
    columns: Sequence[str] | None,
    exclude: Sequence[str],
    ignored: Collection[str],
) -> list[str]:
    """Returns the columns that it named."""
    questionnaire = validated.questionnaire
    targets, steering = unfiltered(validated, ignored)
    wanted = set(targets if columns is None else columns) - set(exclude)
    targets = [n for n in targets if n in wanted and questionnaire.table[n].missing.any()]
    # A question that was asked in one wave is meant to be filled in the others.
    targets = [name for name in targets if name not in validated.schema.constant]
    # Skip codes already keep the rows that were not asked from being filled.
    targets = [name for name in targets if not questionnaire.table[name].skipped.any()]
    found = Filters(islice(skip_rules(questionnaire, targets, steering, CLEAR), _MOST_FILTERS))
    if found:
        lines = f"filters={found!r},".splitlines()
        message = (
            f"{few(found)}: never observed in a large group of rows, and imputed there all the "
            "same. That is right if the answers are missing by plan. If the question did not "
            f"apply, declare its filter:\n{declaration(lines)}"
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
        warn("\n".join(["Too few answers to learn from:", *first_of(found), advice]))
