"""Declarations from the metadata that pyreadstat gives for SPSS and Stata files."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from df_impute._schema.nonresponse_labels import NO_ANSWER, NOT_ASKED
from df_impute.errors import SchemaError


def declarations_from_metadata(metadata: Any) -> dict[str, Any]:
    if not hasattr(metadata, "variable_value_labels"):
        raise SchemaError("Pass the second value that pyreadstat.read_sav or read_dta returns.")
    declared: dict[str, Any] = defaultdict(dict, nominal=[], ordinal=[])
    for name in metadata.column_names:
        labels = metadata.variable_value_labels.get(name, {})
        ranges = [(r["lo"], r["hi"]) for r in metadata.missing_ranges.get(name, [])]
        ranges += [(code, code) for code in metadata.missing_user_values.get(name, [])]
        if metadata.readstat_variable_types.get(name) != "string":  # Stata's .a to .z
            ranges += [(code, code) for code in labels if isinstance(code, str)]
        coded = {code: text for code, text in labels.items() if _is_missing(code, ranges)}
        skips = {code: text for code, text in coded.items() if NOT_ASKED.search(text)}
        # The labels count as codes too, for a frame that was read with its labels applied.
        if skips:
            declared["skip_codes"][name] = [*skips, *skips.values()]
        missing = [low if low == high else (low, high) for low, high in ranges]
        if missing := [
            x for x in (*missing, *coded.values()) if x not in (*skips, *skips.values())
        ]:
            declared["missing_codes"][name] = missing
        if answers := {code: text for code, text in labels.items() if code not in coded}:
            declared["labels"][name] = answers
            if kind := _kind(_real(answers), metadata.variable_measure.get(name)):
                declared[kind].append(name)
            elif not any(isinstance(code, str) for code in answers):
                declared["numeric"][name] = {text: code for code, text in answers.items()}
    return dict(declared)


def _is_missing(code: Any, ranges: list[tuple[Any, Any]]) -> bool:
    return any(
        isinstance(code, str) == isinstance(low, str) and low <= code <= high
        for low, high in ranges
    )


def _real(answers: dict[Any, str]) -> dict[Any, str]:
    """Without the refusals that the file labels, but does not mark as missing."""
    return {
        code: text
        for code, text in answers.items()
        if not NO_ANSWER.fullmatch(text.strip()) and not NOT_ASKED.fullmatch(text.strip())
    }


def _kind(answers: dict[Any, str], measure: str | None) -> str | None:
    """Labels on a few values alone, such as "89 or older", leave a column numeric."""
    if measure == "ordinal":
        return "ordinal"
    codes = sorted(code for code in answers if not isinstance(code, str))
    neighbours = any(high - low == 1 for low, high in pairwise(codes))
    return "nominal" if measure != "scale" and (neighbours or len(answers) > 2) else None
