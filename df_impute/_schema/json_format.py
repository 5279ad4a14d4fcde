"""Schemas as JSON."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from df_impute._schema.compound_declarations import Brackets, Flags, Replicates
from df_impute._schema.declarations import Declarations
from df_impute._schema.known_totals import Calibration
from df_impute._schema.name_patterns import open_patterns
from df_impute.errors import SchemaError

FORMAT = 2

# What release 0.2.0 knew. A schema that needs no more is written as format 1.
_KEYWORDS_OF_FORMAT_1 = frozenset(
    [
        "ids",
        "ordinal",
        "nominal",
        "numeric",
        "labels",
        "filters",
        "narrow",
        "brackets",
        "coarse",
        "censored",
        "bounds",
        "rules",
        "derived",
        "skip_values",
        "missing_codes",
        "skip_codes",
        "flags",
        "invalid",
        "weights",
        "strata",
        "psu",
        "fpc",
        "replicates",
        "group",
        "panel",
        "constant",
    ]
)
# Format 2 added these to Replicates and Flags. They are left out while they have their defaults.
_LATER_DEFAULTS = {"factors": False, "imputed": None}

# JSON keys are text, and an answer may be a number. These dicts are saved as lists of pairs.
_KEYED_BY_ANSWER = ("numeric", "labels", "coarse", "file_codes")


def format_of(schema: Declarations) -> int:
    """The earliest format that holds the whole schema."""
    replicates = schema.replicates
    needs_more = (
        schema.declared().keys() - _KEYWORDS_OF_FORMAT_1
        or (replicates and (replicates.factors or replicates.kind == "sdr"))
        or (schema.flags and schema.flags.imputed is not None)
        or open_patterns(schema)
    )
    return 2 if needs_more else 1


def to_plain(schema: Declarations) -> dict[str, Any]:
    """The declared keywords, as the dicts, lists, text and numbers that JSON has."""
    declared = schema.declared()
    for keyword in declared.keys() & _KEYED_BY_ANSWER:
        declared[keyword] = {name: list(x.items()) for name, x in declared[keyword].items()}
    return dict(json.loads(json.dumps(declared, default=_plain)))


def to_json(schema: Declarations) -> str:
    document = {"format": format_of(schema), "schema": to_plain(schema)}
    text = json.dumps(document, indent=2, ensure_ascii=False)
    # Text that was read in the wrong encoding may hold surrogates, which only an escape can write.
    return text.encode(errors="backslashreplace").decode()


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Calibration):
        return value.to_plain()
    if not is_dataclass(value):  # a number of numpy's, a Fraction or the like
        return float(value)
    parts = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Brackets):
        parts["ranges"] = list(value.ranges.items())
    for name, default in _LATER_DEFAULTS.items():
        if name in parts and parts[name] is default:
            del parts[name]
    return parts


def from_json(text: str | bytes) -> dict[str, Any]:
    """The keywords of the schema that `text` holds."""
    try:
        document = json.loads(text)
        if document["format"] > FORMAT:
            raise SchemaError(
                f"This schema has format {document['format']}, and this release reads up to "
                f"{FORMAT}. Upgrade df_impute."
            )
        return from_plain(document["schema"])
    except SchemaError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SchemaError(
            f"This is not the whole text that Schema.to_json wrote ({error!r:.200}). For a file, "
            "pass its content: Schema.from_json(path.read_text())."
        ) from None


def from_plain(plain: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a schema, from what `to_plain` gave."""
    declared: dict[str, Any] = dict(plain)
    for keyword in declared.keys() & _KEYED_BY_ANSWER:
        declared[keyword] = {name: dict(x) for name, x in declared[keyword].items()}
    for name, parts in declared.get("brackets", {}).items():
        declared["brackets"][name] = Brackets(**parts | {"ranges": dict(parts["ranges"])})
    for keyword, kind in (("flags", Flags), ("replicates", Replicates)):
        if keyword in declared:
            declared[keyword] = kind(**declared[keyword])
    if "calibration" in declared:
        declared["calibration"] = Calibration.from_plain(declared["calibration"])
    return declared
