"""Schemas as JSON."""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from df_impute._schema.compound_declarations import Brackets, Flags, Replicates
from df_impute._schema.declarations import Declarations
from df_impute._schema.known_totals import Calibration
from df_impute.errors import SchemaError

FORMAT = 1

# JSON keys are text, and an answer may be a number. These dicts are saved as lists of pairs.
_KEYED_BY_ANSWER = ("numeric", "labels", "coarse")


def to_json(schema: Declarations) -> str:
    declared = schema.declared()
    for keyword in declared.keys() & _KEYED_BY_ANSWER:
        declared[keyword] = {name: list(x.items()) for name, x in declared[keyword].items()}
    document = {"format": FORMAT, "schema": declared}
    text = json.dumps(document, default=_plain, indent=2, ensure_ascii=False)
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
    return parts | {"ranges": list(value.ranges.items())} if isinstance(value, Brackets) else parts


def from_json(text: str | bytes) -> dict[str, Any]:
    """The keywords of the schema that `text` holds."""
    try:
        document = json.loads(text)
        if document["format"] > FORMAT:
            raise SchemaError(
                f"This schema has format {document['format']}, and this release reads up to "
                f"{FORMAT}. Upgrade df_impute."
            )
        declared: dict[str, Any] = dict(document["schema"])
        for keyword in declared.keys() & _KEYED_BY_ANSWER:
            declared[keyword] = {name: dict(x) for name, x in declared[keyword].items()}
        for name, parts in declared.get("brackets", {}).items():
            declared["brackets"][name] = Brackets(**parts | {"ranges": dict(parts["ranges"])})
        for keyword, kind in (("flags", Flags), ("replicates", Replicates)):
            if keyword in declared:
                declared[keyword] = kind(**declared[keyword])
        if "calibration" in declared:
            declared["calibration"] = Calibration.from_plain(declared["calibration"])
    except SchemaError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SchemaError(
            f"This is not the whole text that Schema.to_json wrote ({error!r:.200}). For a file, "
            "pass its content: Schema.from_json(path.read_text())."
        ) from None
    return declared
