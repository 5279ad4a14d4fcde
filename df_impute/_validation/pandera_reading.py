"""Take the levels and bounds from a user's own pandera schema, and run the rest of it.

What becomes a declaration is checked like any other: after missing codes are applied, subject to
invalid="blank", and for every imputed value.
"""

import copy
import datetime
import re
from collections import defaultdict
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute._arrays.columns import Label
from df_impute._frames.converting import converted
from df_impute._frames.libraries import library_of, names_of
from df_impute._schema import json_format
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import quote
from df_impute._validation.pandera_schemas import METADATA_KEY, switched_on
from df_impute._validation.schema_checks import checks
from df_impute.errors import DataError, SchemaError, few, warn

# pandera's built-in limits, as the comparison that each argument stands for.
_LIMITS = {
    "greater_than_or_equal_to": {"min_value": ">="},
    "greater_than": {"min_value": ">"},
    "less_than_or_equal_to": {"max_value": "<="},
    "less_than": {"max_value": "<"},
    "in_range": {"min_value": ">=", "max_value": "<="},
}
_SHOWN_ERRORS = 20


def is_pandera(given: object) -> bool:
    """A pandera object or model class. Asking so does not import pandera."""
    kind = given if isinstance(given, type) else type(given)
    return any(base.__module__.startswith("pandera.") for base in kind.__mro__)


def adopt(given: Any, frame: Any) -> tuple[Any, Declarations]:
    """The frame as the pandera schema parses it, and the declarations that the schema makes."""
    theirs, library = _as_schema(given)
    found = _Found(theirs)
    rest = copy.deepcopy(theirs)
    rest.checks = [check for check in rest.checks if check.name not in found.ours]
    unheeded = [_name_of(check) for check in rest.checks]
    for key, column in rest.columns.items():
        names = _matching(key, column, frame)
        for name in names:
            found.take_dtype(name, column.dtype)
        left = [check for check in column.checks if not found.take_check(names, check)]
        # Imputed text repeats observed text, so it meets any check on its spelling.
        open_checks = [check for check in left if not str(_builtin(check)).startswith("str_")]
        unheeded += [f"{_name_of(check)} on {key}" for check in open_checks if names]
        if not rest.drop_invalid_rows and not getattr(column, "drop_invalid_rows", False):
            column.checks = left
    parsed = _run(rest, frame, library)
    if unheeded:
        warn(
            f"The pandera checks {few(unheeded)} were run on this frame, but imputed values may "
            "break them. Restate them in rules=, or validate the completed frames as well."
        )
    return parsed, found.declarations()


def _as_schema(given: Any) -> tuple[Any, str]:
    """A DataFrameSchema, and the frame library that it is written for."""
    schema = given.to_schema() if hasattr(given, "to_schema") else given
    homes = [base.__module__ for base in type(schema).__mro__]
    for library in ("pandas", "polars"):
        if f"pandera.api.{library}.container" in homes:
            return schema, library
    raise SchemaError(
        "Expected a DataFrameSchema or DataFrameModel of pandera.pandas or pandera.polars, and got "
        f"{type(schema).__name__}."
    )


def _matching(key: Any, column: Any, frame: Any) -> list[str]:
    """The frame's columns that an entry describes: several for a pattern, none if it is absent."""
    present = names_of(frame)
    if not column.regex:
        return [str(key)] if str(key) in present else []
    if hasattr(column, "selector"):  # polars anchors the pattern at both ends
        return [name for name in present if re.search(column.selector, name)]
    return [name for name in present if re.match(str(key), name)]


class _Found:
    """The declarations in a pandera schema, collected column by column."""

    def __init__(self, theirs: Any) -> None:
        text = (theirs.metadata or {}).get(METADATA_KEY)
        # A schema from `to_pandera` carries its declarations whole.
        self.carried = Declarations(**json_format.from_json(text)) if text else Declarations()
        self.ours = {check.description for check in checks(self.carried)}
        self.ordinal: dict[str, list[Label]] = {}
        self.levels: dict[str, list[Label]] = {}
        self.lows: dict[str, list[float]] = defaultdict(list)
        self.highs: dict[str, list[float]] = defaultdict(list)
        self.rules: list[str] = []

    def take_dtype(self, name: str, dtype: Any) -> None:
        native = getattr(dtype, "type", None)
        categories = getattr(native, "categories", None)
        is_enum = isinstance(native, pl.Enum)
        if not (is_enum or isinstance(native, pd.CategoricalDtype)) or categories is None:
            return
        levels = _labels(categories)
        if not levels:
            return
        if is_enum or getattr(native, "ordered", False):
            self.ordinal[name] = levels
        else:
            self._restrict(name, levels)

    def take_check(self, names: list[str], check: Any) -> bool:
        """Make a check on these columns a declaration, if one can say the same."""
        if check.name in self.ours:
            return True
        if check.raise_warning or check.groupby is not None:
            return False
        kind = _builtin(check)
        arguments = check.statistics
        if kind in ("isin", "equal_to"):
            levels = _labels(arguments["allowed_values"] if kind == "isin" else arguments.values())
            for name in names if levels else ():
                self._restrict(name, levels)
            return bool(levels)
        if kind not in _LIMITS or any("`" in name for name in names):
            return False
        limits = {}
        for argument, op in _LIMITS[kind].items():
            included = arguments.get(f"include_{argument[:3]}", True)
            limits[op if included else op[0]] = _limit(arguments[argument])
        if None in limits.values():
            return False
        for name in names:
            for op, end in limits.items():
                self._bound(name, op, end)
        return True

    def declarations(self) -> Declarations:
        bounds = {}
        for name in dict.fromkeys((*self.lows, *self.highs)):
            bounds[name] = (max(self.lows[name], default=None), min(self.highs[name], default=None))
        # Bounds that the schema carries must hold too, so further ones become rules.
        for name in bounds.keys() & self.carried.bounds.keys():
            ends = zip((">=", "<="), bounds.pop(name), strict=True)
            self.rules += [f"{quote(name)} {op} {end!r}" for op, end in ends if end is not None]
        return self.carried.extended(
            ordinal=self.ordinal, levels=self.levels, bounds=bounds, rules=self.rules
        )

    def _restrict(self, name: str, levels: list[Label]) -> None:
        earlier = self.levels.get(name, self.carried.levels.get(name, levels))
        self.levels[name] = [level for level in earlier if level in levels]

    def _bound(self, name: str, op: str, end: Any) -> None:
        is_date = isinstance(end, str)
        if not is_date:
            if np.isinf(end):
                return
            (self.lows if op[0] == ">" else self.highs)[name].append(end)
        if is_date or op in ("<", ">"):  # bounds are numbers, and include their ends
            self.rules.append(f"{quote(name)} {op} {end!r}")


def _builtin(check: Any) -> str | None:
    """Which of pandera's own checks this is, even if the user has renamed it."""
    function = check._check_fn
    is_builtin = type(function).__module__.startswith("pandera.")
    return getattr(function, "__name__", check.name) if is_builtin else None


def _name_of(check: Any) -> str:
    return str(check.error or check.name)


def _labels(values: Any) -> list[Label]:
    """The values as levels, without nulls. Empty if some are neither text nor numbers."""
    ordered = sorted(values, key=str) if isinstance(values, set | frozenset) else values
    plain = [value.item() if isinstance(value, np.generic) else value for value in ordered]
    plain = [value for value in plain if pd.isna(value) is not True]
    if not all(type(value) in (str, int, float, bool) for value in plain):
        return []
    return list(dict.fromkeys(plain))


def _limit(value: Any) -> float | str | None:
    """A number, or a date as conditions write it. None for what a declaration cannot hold."""
    if isinstance(value, datetime.date | np.datetime64):
        moment = pd.Timestamp(value)
        return str((moment.tz_convert(None) if moment.tzinfo else moment).isoformat())
    if isinstance(value, int | np.integer):
        return int(value)
    return float(value) if isinstance(value, Real | Decimal) else None


def _run(schema: Any, frame: Any, library: str) -> Any:
    """Validate, and give the frame as the schema parses it. pandera's report becomes ours."""
    from pandera.errors import SchemaErrors

    own_library = library_of(frame).name
    given = converted(frame, library)
    try:
        with switched_on():
            parsed = schema.validate(given, lazy=True)
    except SchemaErrors as report:
        errors = report.schema_errors
        lines = [f"The data breaks {len(errors):,} of the pandera schema's checks:"]
        lines += [f"- {' '.join(str(error)[:300].split())}" for error in errors[:_SHOWN_ERRORS]]
        lines.append(
            "Correct the data or the schema. A column with holes needs nullable=True. "
            'invalid="blank" applies only to levels and bounds.'
        )
        raise DataError("\n".join(lines)) from report
    if library == own_library:
        return parsed
    if parsed.equals(given):
        return frame
    raise SchemaError(
        f"This pandera schema is written for {library}, and changes the frame, which is a "
        f"{own_library} one. Write it with pandera.{own_library}, or convert the frame first."
    )
