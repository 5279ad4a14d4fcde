"""Write the original and its imputations as one Stata or SPSS file."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._estimation.design.calibrated_frames import NEW_COLUMN, with_calibrated_weights
from df_impute._estimation.design.sample import Sample
from df_impute._files.archive import draft_of
from df_impute._files.long_format import validated_source
from df_impute._files.reading_files import import_pyreadstat
from df_impute._files.release_columns import Release, ReleaseColumn
from df_impute._files.spss_files import SpssFile
from df_impute._files.stata_files import StataFile
from df_impute._frames.encoding import check_names
from df_impute._imputation.completed_frames import Completed, require_room
from df_impute._schema import coercion
from df_impute._schema.coercion import Columns
from df_impute._schema.name_patterns import matching_names
from df_impute.errors import DataError, few, warn

_ROW = "mi_id"
_FLAG_SUFFIX = "_imp"


class Commands(str):
    """Lines for another program, which a notebook shows as they are to be pasted."""

    def __repr__(self) -> str:
        return str(self)


def write(
    path: str | os.PathLike[str],
    completed: Completed,
    sample: Sample,
    columns: Columns | None,
    rename: Mapping[str, str] | None,
    shorten_labels: bool,
) -> str:
    """See `MultiplyImputed.write`."""
    path = Path(path)
    if path.suffix.lower() not in (".dta", ".sav"):
        raise ValueError(
            f"write makes a .dta or a .sav file, and not {path.name!r}. Use save to keep the "
            "imputations for df_impute, or to_long for a frame."
        )
    pyreadstat = import_pyreadstat()
    file = StataFile() if path.suffix.lower() == ".dta" else SpssFile()
    validated = validated_source(completed)
    require_room("write", 3 * (len(completed) + 1), completed.frame(0))
    release = Release(completed, with_calibrated_weights(completed, sample), validated)
    names = _names_in_file(release, columns, rename)
    file.limits.check_names([file.imputation, _ROW, *names.values()])

    imputation, row = np.indices(release.shape, dtype=np.float64)
    file.add(file.imputation, ReleaseColumn("", "Imputation (0 is the original)", imputation))
    file.add(_ROW, ReleaseColumn("", "Row of the original", row + 1))
    filled = {}
    unordered = []
    for name in names:
        column = release.column(name)
        file.limits.fit_labels(column, shorten_labels)
        file.add(names[name], column)
        if column.filled is not None and column.filled.any():
            filled[name] = column.filled
        if column.loses_order:
            unordered.append(name)
    for name, cells in filled.items():
        flag = file.limits.free_name(names[name], _FLAG_SUFFIX, file.columns)
        title = file.limits.cut(f"Imputation flag of {names[name]}", file.limits.longest_title)
        labels: dict[str | int | float, str] = {0: "Not imputed", 1: "Imputed"}
        file.add(flag, ReleaseColumn(flag, title, _flags(cells), "nominal", labels))

    commands = file.commands(path, release, sample, names, list(filled))
    with draft_of(path) as draft:
        try:
            file.write(draft)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise DataError(f"{str(path)!r} was not written: {error}") from error
    if unordered:
        warn(
            f"{few(unordered)} keeps its codes, which do not run in the declared order. "
            f"{file.limits.program} and R order levels by their codes, so reorder them there."
        )
    return Commands("\n".join(commands))


def _flags(filled: Mask) -> Floats:
    """(m + 1, n) 0 or 1. The original has no flag where only some imputations open the question.

    Other programs copy whatever the original holds into every imputation.
    """
    flags = filled.astype(np.float64)
    flags[0, (filled != filled[0]).any(axis=0)] = np.nan
    return flags


def _names_in_file(
    release: Release, columns: Columns | None, rename: Mapping[str, str] | None
) -> dict[str, str]:
    """The columns to write, each with its name in the file. The design is always among them."""
    wanted = release.names
    if columns is not None:
        wanted = matching_names(coercion.names(columns), release.names)
        check_names(wanted, release.names)
        design = list(release.schema.design_columns)
        if release.schema.calibration and not release.schema.weights:
            design.append(NEW_COLUMN)
        wanted += [name for name in design if name in release.names and name not in wanted]
    new_names = coercion.by_column(rename, coercion.name)
    check_names(new_names, release.names)
    return {name: new_names.get(name, name) for name in wanted}
