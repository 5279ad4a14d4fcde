"""Read an SPSS, Stata or SAS file into a frame, with the declarations that its metadata gives."""

import datetime
import mmap
import os
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute._arrays.columns import LARGEST_EXACT, as_typed
from df_impute._frames import tagged_nulls
from df_impute._frames.converting import check_library, converted
from df_impute._frames.encoding import check_names
from df_impute._schema import coercion, file_metadata
from df_impute._schema.coercion import Columns
from df_impute._schema.file_metadata import FileVariable, whole
from df_impute._schema.label_meanings import Meaning, Verdict
from df_impute._schema.name_patterns import matching_names
from df_impute.errors import DataError, warn

_READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_SAS_TAGS = list(f"{string.ascii_uppercase}_".encode())
_OLD_ENCODING = "windows-1252"  # Latin-1, with the curly quotes of Windows


def import_pyreadstat() -> Any:
    try:
        import pyreadstat
    except ImportError as error:
        raise ImportError(
            "SPSS, Stata and SAS files need pyreadstat: pip install 'df_impute[files]'"
        ) from error
    return pyreadstat


def read_file(
    path: str | os.PathLike[str], columns: Columns | None, library: str, encoding: str | None
) -> tuple[Any, dict[str, Any]]:
    """The frame and the keywords of its schema. See `df_impute.read`."""
    check_library(library)
    path = Path(path).expanduser()
    if path.suffix.lower() not in _READERS:
        raise ValueError(
            f"read opens {', '.join(_READERS)} files, and not {path.name!r}. Load other data with "
            "pandas or polars, and saved imputations with dfi.load."
        )
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {str(path)!r}.")
    cells, metadata = _parse_in_some_encoding(path, columns, encoding)

    variables = [x for x in file_metadata.variables_of(metadata) if x.name in cells]
    usual_labels = {_dotted(tag): x for tag, x in file_metadata.tag_labels(metadata).items()}
    series = {}
    for variable in variables:
        is_single = metadata.readstat_variable_types.get(variable.name) == "float"
        series[variable.name] = _column(cells[variable.name], variable, is_single, usual_labels)
    frame = pd.DataFrame({name: series[name] for name in cells})
    if not tagged_nulls.tags_by_column(frame):
        # A schema that names tags expects some, and would report them as lost.
        for variable in variables:
            _forget_unused_tags(variable)
    declared = file_metadata.declarations_of(variables, usual_labels)
    return _in_library(frame, library), declared


def _parse_in_some_encoding(
    path: Path, columns: Columns | None, encoding: str | None
) -> tuple[dict[str, Any], Any]:
    """Old files name no encoding, and some newer ones name the wrong one."""
    pyreadstat = import_pyreadstat()
    failures = (UnicodeDecodeError, pyreadstat.ReadstatError, pyreadstat.PyreadstatError)
    try:
        return _parse(path, columns, encoding)
    except failures as error:
        failure = error
    is_about_text = isinstance(failure, UnicodeDecodeError) or "encoding" in str(failure)
    if is_about_text and encoding is None:
        try:
            parsed = _parse(path, columns, _OLD_ENCODING)
        except failures:
            pass
        else:
            warn(
                f"The text in {path.name!r} is not in the encoding that the file names, and was "
                f'read as Western European. Confirm that with encoding="{_OLD_ENCODING}", or give '
                "another."
            )
            return parsed
    if is_about_text or encoding is not None:
        remedy = 'Give its encoding, as in encoding="utf-8", "windows-1250" or "latin1".'
    else:
        remedy = f"It may be truncated, or not a {path.suffix} file. Copy it again."
    raise DataError(f"{str(path)!r} cannot be read ({failure}). {remedy}") from failure


def _parse(path: Path, columns: Columns | None, encoding: str | None) -> tuple[dict[str, Any], Any]:
    """The cells of each wanted column as Python objects, and pyreadstat's metadata."""
    pyreadstat = import_pyreadstat()
    suffix = path.suffix.lower()
    reader = getattr(pyreadstat, _READERS[suffix])
    options: dict[str, Any] = {"encoding": encoding, "output_format": "dict"}
    if suffix != ".xpt":
        options["user_missing"] = True
    wanted = None
    if columns is not None:
        present = reader(path, metadataonly=True, **options)[1].column_names
        wanted = matching_names(coercion.names(columns), present)
        check_names(wanted, present)
        if not wanted:
            raise ValueError("columns= names no column.")
    cells, metadata = reader(path, usecols=wanted, **options)
    if suffix == ".sas7bdat":
        _add_catalog(path, metadata, encoding)
    if suffix == ".xpt":
        _restore_special_missing(path, cells, reader(path, metadataonly=True, **options)[1])
    return {name: cells[name] for name in wanted or metadata.column_names}, metadata


def _restore_special_missing(path: Path, cells: dict[str, Any], metadata: Any) -> None:
    """pyreadstat reads .A to .Z of a transport file as ".". The letter is the cell's first byte.

    The rows follow the 80 bytes of their header, with each variable at a fixed width.
    """
    widths = [metadata.variable_storage_width[name] for name in metadata.column_names]
    offsets = dict(zip(metadata.column_names, np.cumsum([0, *widths]).tolist(), strict=False))
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.find(b"HEADER RECORD*******OBS") + 80
        for name, values in cells.items():
            if metadata.readstat_variable_types[name] == "string":
                continue
            first_bytes = content[start + offsets[name] :: sum(widths)][: len(values)]
            letters = np.frombuffer(first_bytes, dtype=np.uint8)
            column = np.array(values, dtype=object)
            for row in np.flatnonzero(pd.isna(column) & np.isin(letters, _SAS_TAGS)):
                column[row] = chr(letters[row])
            cells[name] = column


def _add_catalog(path: Path, metadata: Any, encoding: str | None) -> None:
    """SAS keeps value labels in a catalog of formats beside the data."""
    for catalog in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalog.is_file():
            formats = import_pyreadstat().read_sas7bcat(catalog, encoding=encoding)[1].value_labels
            metadata.value_labels = formats
            for name, used in metadata.variable_to_label.items():
                # A variable names its format with a width, as in "YESNO8".
                labels = formats.get(used) or formats.get(used.rstrip("0123456789."))
                if labels:
                    metadata.variable_value_labels[name] = labels
            return


def _column(
    cells: Sequence[Any], variable: FileVariable, is_single: bool, usual_labels: dict[str, str]
) -> Any:
    """One column as a pandas series. Notes in `variable` which values it holds."""
    places, distinct = pd.factorize(np.array(cells, dtype=object))
    if variable.is_text:
        texts = [text if text.strip() else None for text in distinct]
        variable.values = [text for text in texts if text is not None]
        return pd.Series([*texts, None]).take(places).reset_index(drop=True)

    variable.labels = {_dotted(code): text for code, text in variable.labels.items()}
    variable.marked = [_dotted(code) for code in variable.marked]
    values = [_dotted(value) for value in distinct]
    if any(isinstance(value, datetime.date | datetime.time) for value in values):
        dates = _dates(values, variable, usual_labels)
        return dates.take(places).reset_index(drop=True)

    numbers = np.array([np.nan if isinstance(x, str) else x for x in (*values, np.nan)], float)
    if is_single:
        numbers = as_typed(numbers)
    tags = np.array([ord(x[1]) if isinstance(x, str) else 0 for x in (*values, np.nan)])
    variable.values = [
        value if isinstance(value, str) else whole(number)
        for value, number in zip(values, numbers.tolist(), strict=False)
    ]
    column = tagged_nulls.with_tags(numbers, tags)[places]
    is_whole = (np.floor(column) == column) & (np.abs(column) < LARGEST_EXACT)
    return pd.Series(column.astype(np.int64) if is_whole.all() else column)


def _dates(values: list[Any], variable: FileVariable, usual_labels: dict[str, str]) -> Any:
    """The different values of a column of dates or times, and a null after them."""
    tags = [value for value in values if isinstance(value, str)]
    variable.measure = None
    variable.ranges = []
    variable.labels = {tag: variable.labels[tag] for tag in tags if tag in variable.labels}
    labels = usual_labels | variable.labels
    verdicts = {file_metadata.verdict(tag, labels.get(tag, "")) for tag in tags}
    if verdicts - {Verdict(Meaning.MISSING)}:
        # A date has no room for a tag. As text, the column can tell "not asked" from a hole.
        variable.marked = list(tags)
        variable.values = tags
        return pd.Series([*map(str, values), None])

    variable.marked = []
    variable.labels = {}
    variable.values = []
    moments = [None if x in tags or x in variable.marked_dates else x for x in (*values, None)]
    if any(isinstance(moment, datetime.time) for moment in moments):
        return pd.Series(pd.to_timedelta([moment and str(moment) for moment in moments]))
    return pd.Series(np.array(moments, dtype="datetime64[us]"))


def _forget_unused_tags(variable: FileVariable) -> None:
    if not variable.is_text:
        unused = {x for x in variable.labels if isinstance(x, str)} - set(variable.values or ())
        variable.labels = {x: text for x, text in variable.labels.items() if x not in unused}


def _dotted(value: Any) -> Any:
    """Among numbers, pyreadstat's "a" or "A" is the tag that Stata and SAS print as .a or .A."""
    return f".{value.lower()}" if isinstance(value, str) else value


def _in_library(frame: Any, library: str) -> Any:
    frame = converted(frame, library)
    if isinstance(frame, pl.DataFrame):  # a text column that is blank throughout has no dtype yet
        return frame.cast({pl.Null: pl.String})
    return frame
