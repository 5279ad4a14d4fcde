"""How each keyword of a schema is read, from the spellings that users write to the one we hold."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from df_impute._arrays.columns import Label
from df_impute._schema import coercion
from df_impute._schema.coercion import Frozen, by_column
from df_impute._schema.compound_declarations import Brackets, Flags, Replicates
from df_impute._schema.expressions import parse
from df_impute._schema.known_totals import Calibration
from df_impute.errors import SchemaError, described

ALL_COLUMNS = "*"
KINDS = ("ordinal", "nominal", "numeric")
CODE_KEYWORDS = ("missing_codes", "skip_codes")

Range: TypeAlias = tuple[Any, Any]
Code: TypeAlias = Label | Range


def _condition(text: Any) -> str:
    if not parse(text).names:
        raise SchemaError(f"{text[:80]!r} mentions no column.")
    return str(text)


def _levels(given: Any) -> tuple[Label, ...]:
    levels = coercion.labels(given)
    if len(set(levels)) < len(levels):
        raise SchemaError("a level is listed twice.")
    return levels


def _allowed_levels(given: Any) -> tuple[Label, ...]:
    levels = _levels(given)
    if not levels:
        raise SchemaError("list at least one level.")
    return levels


def _allowed(given: Any) -> tuple[Label, ...] | Mapping[str, Any]:
    """Levels, or a range. Users write a range as a tuple; it is stored with named ends."""
    if isinstance(given, Mapping):
        given = (given.get("low"), given.get("high"))
    if isinstance(given, tuple):
        return Frozen(zip(("low", "high"), coercion.pair(given), strict=True))
    return _levels(given)


def _narrow(cases: Any) -> Mapping[Any, Any]:
    # Stored levels are tuples too, and must not be taken for a range when a schema is extended.
    read = coercion.keyed(cases, (lambda kept: kept) if isinstance(cases, Frozen) else _allowed)
    return Frozen((_condition(condition), allowed) for condition, allowed in read.items())


def _skip_value(given: Any) -> Label | Mapping[str, Label]:
    if not isinstance(given, Mapping):
        return coercion.label(given)
    return Frozen((_condition(reason), coercion.label(value)) for reason, value in given.items())


def _codes(given: Any) -> Mapping[str, tuple[Code, ...]]:
    if given is not None and not isinstance(given, Mapping):
        given = {ALL_COLUMNS: given}
    return by_column(given, lambda codes: tuple(dict.fromkeys(map(_code, coercion.listed(codes)))))


def _code(given: Any) -> Code:
    if isinstance(given, tuple | list):
        return coercion.number_range(given)
    return coercion.label(given)


def _censored(given: Any) -> Range:
    """A single number is a top code."""
    return coercion.number_range(given if isinstance(given, tuple | list) else (None, given))


def _by_stage(given: Any) -> tuple[str, ...]:
    """One column may serve several stages of sampling."""
    return tuple(map(coercion.name, coercion.listed(given)))


def _names_or_dict(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def read(given: Any) -> Any:
        if not isinstance(given, Mapping):
            given = dict.fromkeys(coercion.names(given))
        return by_column(given, convert)

    return read


def _ordinal(given: Any) -> Any:
    """Lists of levels that name no column are for every column that has those levels."""
    entries = () if isinstance(given, Mapping) else coercion.listed(given)
    if any(isinstance(entry, list | tuple) for entry in entries):
        given = {}
        pattern = ""
        for entry in entries:
            if isinstance(entry, list | tuple):
                pattern += ALL_COLUMNS  # "*", "**" and so on, as the keys must differ
                given[pattern] = entry
            else:
                given[entry] = None
    return _names_or_dict(_levels)(given)


def _each_column(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda given: by_column(given, convert)


def _instance(kind: type) -> Callable[[Any], Any]:
    def check(given: Any) -> Any:
        if given is not None and not isinstance(given, kind):
            raise SchemaError(f"expected dfi.{kind.__name__}(...), and got {described(given)}.")
        return given

    return check


def _two_columns(roles: str) -> Callable[[Any], tuple[str, ...] | None]:
    def read(given: Any) -> tuple[str, ...] | None:
        if given is not None and len(set(coercion.names(given))) != 2:
            raise SchemaError(f"expected two columns, ({roles}), and got {described(given)}.")
        return coercion.names(given) or None

    return read


def _invalid(given: Any) -> str:
    if given not in (None, "raise", "blank"):
        raise SchemaError(f'expected "raise" or "blank", and got {described(given)}.')
    return str(given or "raise")


def _number(given: Any) -> float:
    value = coercion.label(given)
    if isinstance(value, str):
        raise SchemaError(f"expected a number, and got {described(given)}.")
    return value


READERS: dict[str, Callable[[Any], Any]] = {
    "ids": coercion.names,
    "ordinal": _ordinal,
    "nominal": coercion.names,
    "numeric": _names_or_dict(lambda labels: coercion.keyed(labels, _number)),
    "levels": _each_column(_allowed_levels),
    "labels": _each_column(lambda labels: coercion.keyed(labels, str)),
    "variable_labels": _each_column(str),
    "filters": _each_column(_condition),
    "narrow": _each_column(_narrow),
    "brackets": _each_column(lambda given: _instance(Brackets)(given or False)),
    "coarse": _each_column(lambda answers: coercion.keyed(answers, _levels)),
    "censored": _each_column(_censored),
    "bounds": _each_column(coercion.pair),
    "rules": lambda given: tuple(dict.fromkeys(map(_condition, coercion.listed(given)))),
    "derived": _each_column(_condition),
    "skip_values": _each_column(_skip_value),
    "missing_codes": _codes,
    "skip_codes": _codes,
    "file_codes": _each_column(lambda labels: coercion.keyed(labels, str)),
    "flags": _instance(Flags),
    "invalid": _invalid,
    "weights": coercion.optional_name,
    "strata": _by_stage,
    "psu": coercion.names,
    "fpc": _by_stage,
    "replicates": _instance(Replicates),
    "calibration": _instance(Calibration),
    "group": coercion.optional_name,
    "panel": _two_columns("person, wave"),
    "constant": _each_column(coercion.name),
    "survival": _two_columns("time, event"),
}
