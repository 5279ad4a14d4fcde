"""Everything that an analyst can declare, checked as far as it can be without data."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, ClassVar, Literal, Self, TypeAlias

from df_impute._arrays.columns import Label
from df_impute._schema import coercion
from df_impute._schema.coercion import Frozen, by_column
from df_impute._schema.compound_declarations import Brackets, Flags, Replicates
from df_impute._schema.expressions import parse
from df_impute._schema.known_totals import Calibration
from df_impute.errors import SchemaError, described, suggestion

ALL_COLUMNS = "*"
_KINDS = ("ordinal", "nominal", "numeric")

Range: TypeAlias = tuple[Any, Any]
Code: TypeAlias = Label | Range


@dataclass(frozen=True, init=False, repr=False)
class SchemaFields:
    """The content of a schema, in one spelling. `df_impute.Schema` documents each field."""

    ids: tuple[str, ...]
    ordinal: Mapping[str, tuple[Label, ...]]  # no levels: the column's own order
    nominal: tuple[str, ...]
    numeric: Mapping[str, Mapping[Label, float]]
    levels: Mapping[str, tuple[Label, ...]]
    labels: Mapping[str, Mapping[Label, str]]
    variable_labels: Mapping[str, str]
    filters: Mapping[str, str]
    narrow: Mapping[str, Mapping[str, tuple[Label, ...] | Mapping[str, Any]]]
    brackets: Mapping[str, Brackets]
    coarse: Mapping[str, Mapping[Label, tuple[Label, ...]]]
    censored: Mapping[str, Range]
    bounds: Mapping[str, Range]
    rules: tuple[str, ...]
    derived: Mapping[str, str]
    skip_values: Mapping[str, Label | Mapping[str, Label]]
    missing_codes: Mapping[str, tuple[Code, ...]]
    skip_codes: Mapping[str, tuple[Code, ...]]
    flags: Flags | None
    invalid: Literal["raise", "blank"]
    weights: str | None
    strata: tuple[str, ...]
    psu: tuple[str, ...]
    fpc: tuple[str, ...]
    replicates: Replicates | None
    calibration: Calibration | None
    group: str | None
    panel: tuple[str, str] | None
    constant: Mapping[str, str]
    survival: tuple[str, str] | None


class Declarations(SchemaFields):
    """The fields of a schema, and what follows from them. The public `Schema` wraps one."""

    # Files from before 0.3.0 took every cell at face value: "NA" was a label, a date in text was
    # text, and float32 kept its noise. Their stored draws fit only that reading. `load` sets this,
    # and a further declaration drops it.
    verbatim: ClassVar[bool] = False

    def __init__(self, **declared: Any) -> None:
        for keyword in declared.keys() - _READERS.keys():
            raise SchemaError(
                f"There is no declaration {keyword}=. {suggestion(keyword, _READERS)}"
            )
        for keyword, read in _READERS.items():
            try:
                coercion.assign(self, **{keyword: read(declared.get(keyword))})
            except SchemaError as error:
                raise SchemaError(f"In {keyword}=: {error}") from None
        self._check_roles()
        _ = self.order

    def declared(self) -> dict[str, Any]:
        """The keywords that differ from their defaults."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {key: value for key, value in values.items() if value != _READERS[key](None)}

    def extended(self, other: "Declarations | None" = None, /, **declared: Any) -> Self:
        """Add declarations. A column's new entry or kind replaces the old one, but codes add up."""
        if isinstance(other, Declarations):
            return self.extended(**other.declared()).extended(**declared)
        if other is not None:
            raise SchemaError(
                f"Expected a dfi.Schema, or a pandera DataFrameSchema or DataFrameModel, and got "
                f"{type(other).__name__}. Pass declarations by keyword, as in "
                "declare(filters={...}), and the metadata of an SPSS or Stata file through "
                "dfi.Schema.from_metadata."
            )
        merged, added = self.declared(), type(self)(**declared)
        retyped = {name for kind in _KINDS for name in getattr(added, kind)}
        for kind in merged.keys() & _KINDS:
            stale, old = retyped - set(getattr(added, kind)), merged[kind]
            kept = [name for name in old if name not in stale]
            merged[kind] = {name: old[name] for name in kept} if kind != "nominal" else kept
        for keyword, new in added.declared().items():
            old = merged.get(keyword)
            if old and keyword.endswith("_codes"):
                new = {name: (*old.get(name, ()), *codes) for name, codes in new.items()}
            if old and isinstance(new, Mapping):
                new = {**old, **new}
            elif old and keyword in ("ids", "nominal", "rules"):
                new = (*old, *new)
            elif old and keyword == "flags" and replace(old, columns=new.columns) == new:
                new = replace(new, columns={**old.columns, **new.columns})
            merged[keyword] = new
        if "invalid" in declared:
            merged["invalid"] = declared["invalid"]
        return type(self)(**merged)

    def __repr__(self) -> str:
        lines = "".join(f"\n    {key}={value!r}," for key, value in self.declared().items())
        return f"Schema({lines}{lines[:1]})"

    def has_design_of(self, other: "Declarations") -> bool:
        """Whether both declare the same sample design."""
        keywords = (
            "weights",
            "strata",
            "psu",
            "fpc",
            "replicates",
            "calibration",
            "design_columns",
        )
        return all(getattr(self, keyword) == getattr(other, keyword) for keyword in keywords)

    @cached_property
    def parents(self) -> Mapping[str, tuple[str, ...]]:
        """The columns that decide whether a column has a value, or that compute it."""
        found: dict[str, tuple[str, ...]] = {}
        reasons = [
            (name, reason)
            for name, given in self.skip_values.items()
            if isinstance(given, Mapping)
            for reason in given
        ]
        for name, text in [*self.filters.items(), *self.derived.items(), *reasons]:
            found[name] = tuple(dict.fromkeys((*found.get(name, ()), *parse(text).names)))
        return found

    @cached_property
    def order(self) -> tuple[str, ...]:
        """The columns in `parents`, each after its own parents."""
        try:
            return tuple(TopologicalSorter(self.parents).static_order())
        except CycleError as error:
            raise SchemaError(
                f"These filters or derived columns form a cycle: {' -> '.join(error.args[1])}. "
                "A column cannot depend on itself; remove one of the links."
            ) from None

    def with_ancestors(self, names: Iterable[str]) -> list[str]:
        found = dict.fromkeys(names)
        for name in (pending := list(found)):
            new = [parent for parent in self.parents.get(name, ()) if parent not in found]
            found.update(dict.fromkeys(new))
            pending += new
        return pending

    @cached_property
    def nesting(self) -> tuple[str, ...]:
        """The columns that name the units in which rows are nested."""
        person = self.panel[0] if self.panel else None
        return tuple(dict.fromkeys(n for n in (*self.psu, self.group, person) if n is not None))

    @cached_property
    def design_columns(self) -> tuple[str, ...]:
        replicates = self.replicates.columns if self.replicates else ()
        listed = (self.weights, *self.strata, *self.nesting, *self.fpc, *replicates)
        return tuple(dict.fromkeys(n for n in (*listed, *(self.panel or ())) if n is not None))

    @cached_property
    def companions(self) -> Mapping[str, tuple[str, ...]]:
        """The bracket and flag columns that say more about a column."""
        found = {name: brackets.columns for name, brackets in self.brackets.items()}
        for name, flag in (self.flags.columns if self.flags else {}).items():
            found[name] = (*found.get(name, ()), flag)
        return found

    @cached_property
    def mentioned(self) -> Mapping[str, str]:
        """Every column that a declaration names, with the declaration that names it."""
        found: dict[str, str] = {}
        for keyword, value in self.declared().items():
            if keyword == "variable_labels":  # a label asks nothing of its column
                continue
            if isinstance(value, Mapping) or keyword in ("ids", "nominal"):
                found |= dict.fromkeys(value, f"{keyword}=")
        conditions = [condition for cases in self.narrow.values() for condition in cases]
        for keyword, names in {
            "a filter or formula": self.order,
            "a rule": [n for text in (*self.rules, *conditions) for n in parse(text).names],
            "bounds=": [e for ends in self.bounds.values() for e in ends if isinstance(e, str)],
            "a bracket or flag": [
                n for item in self.companions.items() for n in (item[0], *item[1])
            ],
            "the sample design": self.design_columns,
            "the calibration": self.calibration.columns if self.calibration else (),
            "survival=": self.survival or (),
        }.items():
            found = dict.fromkeys(names, keyword) | found
        found.pop(ALL_COLUMNS, None)
        return found

    def _check_roles(self) -> None:
        exclusive = [
            ("ordinal", "nominal"), ("ordinal", "numeric"), ("nominal", "numeric"),
            ("nominal", "brackets"), ("nominal", "censored"), ("nominal", "coarse"),
            ("derived", "brackets"), ("derived", "censored"), ("derived", "ids"),
        ]  # fmt: skip
        for first, second in exclusive:
            for name in set(getattr(self, first)) & set(getattr(self, second)):
                raise SchemaError(f"{name!r} is in both {first}= and {second}=. Keep one of them.")
        for name, codes in self.missing_codes.items():
            for code in set(codes) & set(self.skip_codes.get(name, ())):
                raise SchemaError(f"{code!r} is both a missing code and a skip code of {name!r}.")
        for name, unit in self.constant.items():
            if unit not in (self.group, self.panel and self.panel[0]):
                raise SchemaError(
                    f"{name!r} is constant within {unit!r}, which must be the group= or the "
                    "person of panel=."
                )
        if self.replicates and not self.weights:
            raise SchemaError("replicates= needs the main weight too: add weights=.")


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
    if not (levels := _levels(given)):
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
    def read(codes: Any) -> tuple[Code, ...]:
        found = (
            coercion.number_range(code) if isinstance(code, tuple | list) else coercion.label(code)
            for code in coercion.listed(codes)
        )
        return tuple(dict.fromkeys(found))

    for_all = given is not None and not isinstance(given, Mapping)
    return by_column({ALL_COLUMNS: given} if for_all else given, read)


def _names_or_dict(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda given: by_column(
        given if isinstance(given, Mapping) else dict.fromkeys(coercion.names(given)), convert
    )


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
    if isinstance(value := coercion.label(given), str):
        raise SchemaError(f"expected a number, and got {described(given)}.")
    return value


_READERS: dict[str, Callable[[Any], Any]] = {
    "ids": coercion.names,
    "ordinal": _names_or_dict(_levels),
    "nominal": coercion.names,
    "numeric": _names_or_dict(lambda labels: coercion.keyed(labels, _number)),
    "levels": _each_column(_allowed_levels),
    "labels": _each_column(lambda labels: coercion.keyed(labels, str)),
    "variable_labels": _each_column(str),
    "filters": _each_column(_condition),
    "narrow": _each_column(_narrow),
    "brackets": _each_column(lambda given: _instance(Brackets)(given or False)),
    "coarse": _each_column(lambda answers: coercion.keyed(answers, _levels)),
    "censored": _each_column(
        lambda at: coercion.number_range(at if isinstance(at, tuple | list) else (None, at))
    ),
    "bounds": _each_column(coercion.pair),
    "rules": lambda given: tuple(dict.fromkeys(map(_condition, coercion.listed(given)))),
    "derived": _each_column(_condition),
    "skip_values": _each_column(_skip_value),
    "missing_codes": _codes,
    "skip_codes": _codes,
    "flags": _instance(Flags),
    "invalid": _invalid,
    "weights": coercion.optional_name,
    "strata": lambda given: tuple(map(coercion.name, coercion.listed(given))),
    "psu": coercion.names,
    "fpc": lambda given: tuple(map(coercion.name, coercion.listed(given))),
    "replicates": _instance(Replicates),
    "calibration": _instance(Calibration),
    "group": coercion.optional_name,
    "panel": _two_columns("person, wave"),
    "constant": _each_column(coercion.name),
    "survival": _two_columns("time, event"),
}
