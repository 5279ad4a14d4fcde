"""Calibrated weights in the frames that users see.

The frames that we store keep their start weights, because every calibration begins from those.
Each frame that goes out to a user gets its calibrated weights in their place, and what comes back
from `pipe` has that undone.
"""

from collections.abc import Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._arrays.grouping import numbers_of
from df_impute._estimation.design.matching_rows import positions_among
from df_impute._estimation.design.sample import Sample, same_column
from df_impute._estimation.design.strata import row_count
from df_impute._estimation.unimputed import Unimputed
from df_impute._frames.encoding import check_names, encode
from df_impute._frames.libraries import library_of, names_of
from df_impute._imputation import completed_frames
from df_impute._imputation.completed_frames import Completed, Drawn, Listed
from df_impute._imputation.omitted_predictors import Omissions
from df_impute._schema import coercion
from df_impute._schema.declarations import Declarations
from df_impute._schema.known_totals import Calibration, margin_name
from df_impute._validation.validation import Validated, validate
from df_impute.errors import DataError, few, warn

NEW_COLUMN = "calibrated_weight"  # for a sample that declares no weights


class CalibratedFrames:
    """Completed frames that show their calibrated weights and replicates."""

    def __init__(self, stored: Completed, sample: Sample) -> None:
        self.stored = stored
        self.sample = sample
        self.schema = stored.schema

    @property
    def best_guesses(self) -> bool:
        return self.stored.best_guesses

    @property
    def omissions(self) -> Omissions:
        return self.stored.omissions

    @cached_property
    def source(self) -> Any:
        """The frame with its holes. Its weights are null unless all the frames share them."""
        if self.stored.source is None:
            return None
        first = self.weights(0)
        main = next(iter(first), None)
        others = (self.weights(i) for i in range(1, len(self)))
        if main and any(not np.array_equal(first[main], other[main]) for other in others):
            first = {name: np.full(len(values), np.nan) for name, values in first.items()}
        stored = self.stored
        source = stored.stackable_source() if isinstance(stored, Drawn) else stored.source
        return _with_columns(source, first)

    @cached_property
    def validated(self) -> Validated:
        """The frame with its holes as it was read, with its start weights."""
        if isinstance(self.stored, Drawn):
            return self.stored.validated
        return validate(self.stored.source, self.schema)

    def __len__(self) -> int:
        return len(self.stored)

    def frame(self, i: int) -> Any:
        return _with_columns(self.stored.frame(i), self.weights(i))

    def table(self, i: int, names: Iterable[str]) -> ArrayTable:
        """As stored, which is what `Sample` reads."""
        return self.stored.table(i, names)

    def weights(self, i: int) -> dict[str, Floats]:
        """Frame i's calibrated weights by column, the main one first."""
        sample = self.sample
        table = self.stored.table(i, sample.columns)
        holes = sample.margins_with_holes(table)
        if holes and not sample.omits_holes:
            warn(
                f"This frame has its uncalibrated weights, because {few(holes)} has missing "
                "values. Impute it: each completed frame then has its calibrated weights."
            )
            return {}
        design = sample.design(table, i)
        columns = {sample.weights or NEW_COLUMN: design.weights}
        if sample.replicates is not None and design.replicates is not None:
            replicates = design.replicates.weights
            if sample.replicates.factors:
                replicates = replicates / np.where(design.weights > 0, design.weights, 1)
            columns.update(zip(sample.replicates.columns, replicates, strict=True))
        return columns


class AsGiven(Unimputed):
    """A survey's frame with its codes untouched, as `data` and `pipe` hand it out."""

    def frame(self, i: int) -> Any:
        return library_of(self.source).own(self.source)


def with_calibrated_weights(completed: Completed, sample: Sample) -> Completed:
    """The frames as a user should see them."""
    if sample.calibration is None or isinstance(completed, CalibratedFrames):
        return completed
    return cast(Completed, CalibratedFrames(completed, sample))


def calibrate(completed: Completed, sample: Sample, calibration: Calibration) -> Sample:
    """The sample of these frames, with its weights calibrated. See `Survey.calibrate`."""
    names = names_of(completed.frame(0))
    check_names(calibration.columns, [*names, *completed.schema.derived])
    if sample.weights is None and sample.calibration is None and NEW_COLUMN in names:
        raise DataError(
            f"The new weights would replace the column {NEW_COLUMN!r}. Rename it, or declare it "
            "as weights= to start from it."
        )
    if sample.calibration is not None:
        _warn_of_lost_margins(sample.calibration, calibration)
    rows = row_count(completed.table(0, calibration.columns))
    sample = sample.calibrated(calibration, rows)
    check_totals(completed, sample)
    return sample


def check_totals(completed: Completed, sample: Sample) -> None:
    """Fail now, and not in some later estimate, if the first frame cannot meet the totals."""
    if sample.calibration is None:
        return
    first = completed.table(0, sample.columns)
    if sample.margins_with_holes(first):
        sample.check_margins(first)
    else:
        sample.design(first)


def redeclared(completed: Completed, calibration: Calibration | None) -> Completed:
    """The same frames, with this calibration in their schema."""
    if completed.schema.calibration == calibration:
        return completed
    changed = copy(completed)
    changed.schema = completed.schema.extended(calibration=calibration)
    # The draws of an old file still need its way of reading cells.
    coercion.assign(changed.schema, verbatim=completed.schema.verbatim)
    return changed


def check_new_design(earlier: Sample, completed: Completed, sample: Sample) -> None:
    """Another design is calibrated anew, which takes all the rows."""
    if earlier.calibrated_rows:
        raise DataError(
            "pipe has dropped rows of this calibrated sample, so its design can no longer change. "
            "Declare the design before calibrating."
        )
    check_totals(completed, sample)


def piped(
    completed: Completed, sample: Sample, function: Callable[[Any], Any]
) -> tuple[Completed, Sample]:
    """Each frame after a function of the user's, and their sample.

    If it drops rows, the sample keeps the frames that were calibrated: the rest is a domain.
    """
    if sample.calibration is None:
        return completed_frames.piped(completed, function, sample.columns), sample
    has_holes = sample.margins_with_holes(completed.table(0, sample.columns))
    shown = completed if has_holes else with_calibrated_weights(completed, sample)
    results = completed_frames.piped(shown, function, sample.columns)
    frames = []
    dropped_rows = False
    for i in range(len(completed)):
        given = shown.frame(i)
        result = results.frame(i)
        dropped_rows |= len(result) < len(given)
        if not has_holes:
            position = _kept_rows(given, result, completed.schema, sample)
            start = completed.table(i, sample.weight_columns)
            result = _with_start_weights(result, start, position)
        frames.append(result)

    if dropped_rows and has_holes:
        raise DataError(
            f"pipe dropped rows, but all rows are needed to calibrate once {few(has_holes)} is "
            "imputed. Impute first, or use where=. To calibrate only the rows that are kept, "
            "drop the others before calibrating."
        )
    if dropped_rows and not sample.calibrated_rows:
        sample = replace(sample, calibrated_rows=_design_columns(completed, sample))
    stored = Listed(frames, completed.schema, completed.best_guesses)
    stored.omissions = completed.omissions
    return stored, sample


def _design_columns(completed: Completed, sample: Sample) -> tuple[ArrayTable, ...]:
    """Of each frame. A column that is the same as in the first frame is held only once."""
    first = completed.table(0, sample.columns)
    tables = [first]
    for i in range(1, len(completed)):
        table = completed.table(i, sample.columns)
        shared = {name: first[name] for name in first if same_column(first[name], table[name])}
        tables.append(table | shared)
    return tuple(tables)


def _kept_rows(given: Any, result: Any, schema: Declarations, sample: Sample) -> Ints:
    """Where each row of the function's `result` lay in the frame that it was `given`."""
    weights = sample.weight_columns or [name for name in names_of(result) if name == NEW_COLUMN]
    names = list(dict.fromkeys([*sample.columns, *weights]))
    before = encode(given, schema, names)
    after = encode(result, schema, names)
    position = positions_among(after, before, names)
    if position is not None:
        return position
    # With all the rows still there, a margin may have been recoded, and is then met anew.
    is_whole = len(result) == len(given) and not sample.calibrated_rows
    if is_whole and all(
        np.array_equal(before[name].values, after[name].values) for name in weights
    ):
        return np.arange(len(given))
    raise DataError(
        "pipe added rows, or changed the weights, the design or the margins of a calibrated "
        "sample, so its weights would no longer meet their totals. Do that before calibrating."
    )


def _with_start_weights(frame: Any, start: ArrayTable, position: Ints) -> Any:
    if not start:
        return frame[[name for name in frame.columns if name != NEW_COLUMN]]
    numbers: dict[str, Any] = {name: numbers_of(column) for name, column in start.items()}
    return _with_columns(frame, {name: values[position] for name, values in numbers.items()})


def _with_columns(frame: Any, columns: Mapping[str, Floats]) -> Any:
    return library_of(frame).assemble(frame, columns)


def _warn_of_lost_margins(earlier: Calibration, later: Calibration) -> None:
    lost = [names for names in earlier.totals if not set(names) <= set(later.columns)]
    if lost:
        warn(
            "Calibrating again starts from the uncalibrated weights, so the totals of "
            f"{', '.join(map(margin_name, lost))} are no longer met. To keep them, give all the "
            "margins in one call."
        )
