"""Everything that an analyst can declare, checked as far as it can be without data."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, ClassVar, Literal, Self

from df_impute._arrays.columns import Label
from df_impute._schema import coercion
from df_impute._schema.compound_declarations import Brackets, Flags, Replicates
from df_impute._schema.expressions import parse
from df_impute._schema.keywords import ALL_COLUMNS, CODE_KEYWORDS, KINDS, READERS, Code, Range
from df_impute._schema.known_totals import Calibration
from df_impute._schema.merging import merged
from df_impute.errors import SchemaError, suggestion

_DESCRIPTIONS = ("levels", "labels", "variable_labels", "file_codes")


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
    file_codes: Mapping[str, Mapping[Label, str]]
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
        for keyword in declared.keys() - READERS.keys():
            raise SchemaError(f"There is no declaration {keyword}=. {suggestion(keyword, READERS)}")
        for keyword, read in READERS.items():
            try:
                coercion.assign(self, **{keyword: read(declared.get(keyword))})
            except SchemaError as error:
                raise SchemaError(f"In {keyword}=: {error}") from None
        self._check_roles()
        _ = self.order

    def declared(self) -> dict[str, Any]:
        """The keywords that differ from their defaults."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {key: value for key, value in values.items() if value != READERS[key](None)}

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
        keywords = merged(self.declared(), type(self)(**declared).declared())
        if "invalid" in declared:  # which may go back to its default
            keywords["invalid"] = declared["invalid"]
        return type(self)(**keywords)

    def without(self, names: Collection[str]) -> Self:
        """Forget the kinds, labels and codes of these columns. Rules that name them stay."""
        declared = self.declared()
        for keyword in declared.keys() & {*KINDS, *CODE_KEYWORDS, *_DESCRIPTIONS}:
            entries = declared[keyword]
            kept = [name for name in entries if name not in names]
            declared[keyword] = kept if keyword == "nominal" else {x: entries[x] for x in kept}
        return type(self)(**declared)

    def __repr__(self) -> str:
        lines = [f"    {key}={value!r}," for key, value in self.declared().items()]
        return "\n".join(["Schema(", *lines, ")"]) if lines else "Schema()"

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
        """These columns, and all that steer or compute them, directly or not."""
        found = dict.fromkeys(names)
        pending = list(found)
        for name in pending:  # which grows as parents are found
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
            if keyword in ("variable_labels", "file_codes"):  # these ask nothing of a column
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
