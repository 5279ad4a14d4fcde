"""Which format a saved file carries. It is 1 only if release 0.2.0 would read all of it rightly."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from df_impute._arrays.columns import Column, label_key
from df_impute._files.from_frames import differing_weights
from df_impute._frames.encoding import Reading
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._schema import coercion, json_format
from df_impute._schema.declarations import Declarations
from df_impute.errors import DataError, SchemaError

LATEST = 2

_SETTINGS_OF_FORMAT_1 = frozenset(
    ["method", "columns", "exclude", "predictors", "seed", "analysis", "family", "shifts"]
)


def format_needed(completed: Completed, manifest: Mapping[str, Any]) -> int:
    described = list(manifest.get("frames", ()))
    if "data" in manifest:
        described.append(manifest["data"])
    if json_format.format_of(completed.schema) > 1 or not all(map(_is_plain_frame, described)):
        return LATEST
    if isinstance(completed, Drawn):
        frames = [completed.source]
        if not _is_plain_run(completed.run.settings):
            return LATEST
    else:
        frames = [completed.frame(i) for i in range(len(completed))]
        if differing_weights(frames, completed.schema):
            return LATEST
    schema = completed.schema
    if schema.replicates and _has_odd_replicates(completed, schema):
        return LATEST
    is_read_alike = schema.verbatim or all(_is_read_alike(frame, schema) for frame in frames)
    return 1 if is_read_alike else LATEST


def _is_plain_frame(about: Mapping[str, Any]) -> bool:
    """It has no tags, and no tuples or sets, which 0.2.0 would give back as lists."""
    has_containers = any("container" in dtype for dtype in about.get("dtypes", ()))
    return "tags" not in about and not has_containers


def _is_plain_run(settings: Mapping[str, Any]) -> bool:
    shifts_some_rows = any(shift.get("where") for shift in settings.get("shifts", ()))
    has_several_models = isinstance(settings["analysis"], list | tuple)
    # The terms that the models kept are only for people to read. No figure depends on them.
    later = settings.keys() - _SETTINGS_OF_FORMAT_1 - {"kept_terms"}
    return not (later or shifts_some_rows or has_several_models)


def _has_odd_replicates(completed: Completed, schema: Declarations) -> bool:
    """Release 0.2.0 took no blank or negative replicate weights."""
    assert schema.replicates is not None
    table = completed.table(0, schema.replicates.columns)
    return not all((column.values >= 0).all() for column in table.values())


def _is_read_alike(frame: Any, schema: Declarations) -> bool:
    """No cell means something else today, as "NA", a date in text or a float32 may."""
    verbatim = schema.extended()
    coercion.assign(verbatim, verbatim=True)
    try:
        today = Reading(frame, schema).table
        then = Reading(frame, verbatim).table
    except (DataError, SchemaError):
        return False
    return all(_is_same(today[name], then[name]) for name in today)


def _is_same(first: Column, second: Column) -> bool:
    return (
        first.kind is second.kind
        and first.replaces_text == second.replaces_text
        and list(map(label_key, first.levels)) == list(map(label_key, second.levels))
        and np.array_equal(first.values, second.values, equal_nan=True)
    )
