"""Save imputations as one file, and load them again. docs/saving.md lays out the format."""

import os
import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
import pyarrow as pa

from df_impute._estimation.design.sample import Sample
from df_impute._estimation.design.strata import Strata
from df_impute._files import stored_runs
from df_impute._files.archive import Archive, replacing
from df_impute._files.format_needed import LATEST, format_needed
from df_impute._files.stored_calibration import read_calibrated_rows, write_calibrated_rows
from df_impute._files.stored_frames import read_frame, with_tuples, write_frame
from df_impute._frames.converting import check_library, converted
from df_impute._imputation.completed_frames import Completed, Drawn, Listed
from df_impute._imputation.omitted_predictors import Omissions
from df_impute._imputation.request import Request
from df_impute._imputation.run import release
from df_impute._schema import coercion, json_format
from df_impute._schema.declarations import Declarations
from df_impute._validation.validation import validate
from df_impute.errors import DataError

_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(LookupError, TypeError, ValueError, AttributeError),
    *(pa.ArrowException, pl.exceptions.PolarsError),
)


def save(path: str | os.PathLike[str], completed: Completed, sample: Sample) -> None:
    with replacing(path) as file, ZipFile(file, "w") as zipped:
        archive = Archive(zipped)
        manifest: dict[str, Any] = {
            "written_by": release(),
            "best_guesses": completed.best_guesses,
            "verbatim": completed.schema.verbatim,
            "sample": _describe_sample(sample),
        }
        if sample.calibrated_rows:
            manifest["calibrated_rows"] = write_calibrated_rows(archive, sample.calibrated_rows)
        if completed.source is not None:
            manifest["data"] = write_frame(archive, "data", completed.source)
        if isinstance(completed, Drawn):
            manifest["run"] = stored_runs.write_run(archive, completed.run)
        else:
            manifest["omissions"] = completed.omissions.record()
            manifest["frames"] = [
                write_frame(archive, f"frames/{i + 1}", completed.frame(i))
                for i in range(len(completed))
            ]
        archive.write_text("schema.json", json_format.to_json(completed.schema))
        archive.write_json(
            "manifest.json", {"format": format_needed(completed, manifest), **manifest}
        )
        archive.seal()


def load(path: str | os.PathLike[str], library: str | None) -> tuple[Completed, Sample]:
    if library is not None:
        check_library(library)
    with Path(path).expanduser().open("rb") as file:
        try:
            archive = Archive(ZipFile(file))
            manifest = archive.read_json("manifest.json")
            if manifest["format"] <= LATEST:
                return _read_in_library(archive, manifest, library)
        except _OtherLibrary as error:
            raise DataError(
                f"{str(path)!r} is whole, but cannot be opened in {library}: {error} Load it "
                "without library=."
            ) from error
        except _DAMAGE as error:
            raise DataError(
                f"{str(path)!r} is truncated, damaged, or not a file that imputed.save wrote "
                f"({type(error).__name__}: {error!s:.200}). Copy or save it again."
            ) from error
    raise DataError(
        f"{str(path)!r} has format {manifest['format']}, and this release reads up to {LATEST}. "
        "Upgrade df_impute."
    )


class _OtherLibrary(Exception):
    """The file's own library can read it, but the one that was asked for cannot."""


def _read_in_library(
    archive: Archive, manifest: Mapping[str, Any], library: str | None
) -> tuple[Completed, Sample]:
    try:
        return _read(archive, manifest, library)
    except _DAMAGE as error:
        if library is None:
            raise
        _read(archive, manifest, None)  # which fails too if the file is at fault
        reason = f"{error} is lost." if isinstance(error, KeyError) else str(error)
        raise _OtherLibrary(f"{reason[:200].rstrip('.')}.") from error


def _read(
    archive: Archive, manifest: Mapping[str, Any], library: str | None
) -> tuple[Completed, Sample]:
    def frame(about: Mapping[str, Any]) -> Any:
        modelled = manifest.get("run", {}).get("columns", ())
        stored = with_tuples(read_frame(archive, about), modelled)
        return converted(stored, library or about["library"])

    schema = Declarations(**json_format.from_json(archive.read_bytes("schema.json")))
    coercion.assign(schema, verbatim=manifest.get("verbatim", True))  # 0.2.0 wrote no such key
    sample = _read_sample(manifest["sample"], schema)
    calibrated_rows = read_calibrated_rows(archive, manifest.get("calibrated_rows", ()))
    sample = replace(sample, calibration=schema.calibration, calibrated_rows=calibrated_rows)
    source = frame(manifest["data"]) if "data" in manifest else None
    if "run" not in manifest:
        listed = Listed([frame(x) for x in manifest["frames"]], schema, manifest["best_guesses"])
        listed.source = source
        listed.omissions = Omissions(**manifest.get("omissions", {}))
        return listed, sample
    levels = {name: about["levels"] for name, about in manifest["run"]["columns"].items()}
    validated = stored_runs.as_saved(validate(source, schema, levels), manifest["run"])
    table = validated.questionnaire.resolved
    run = stored_runs.read_run(archive, manifest["run"], table, manifest["best_guesses"])
    request = Request(*(run.settings[k] for k in ("method", "columns", "exclude", "predictors")))
    return Drawn(source, schema, validated, request, run), sample


def _describe_sample(sample: Sample) -> dict[str, Any]:
    """The full sample's counts. After `pipe`, the saved rows may be only a domain of it."""
    return {
        "df": None if np.isinf(sample.df) else sample.df,
        "declared": sample.declared,
        "notes": sample.notes,
        "rows": sample.rows,
        "stages": [
            {
                "columns": stage.columns,
                "unit": stage.unit,
                "strata": sorted(stage.position, key=stage.position.__getitem__),
                "sampled": stage.sampled.tolist(),
                "fraction": stage.fraction.tolist(),
            }
            for stage in sample.stages
        ],
    }


def _read_sample(about: Mapping[str, Any], schema: Declarations) -> Sample:
    stages = tuple(
        Strata(
            tuple(stage["columns"]),
            stage["unit"],
            {tuple(labels): place for place, labels in enumerate(stage["strata"])},
            np.array(stage["sampled"], dtype=np.intp),
            np.array(stage["fraction"], dtype=float),
        )
        for stage in about["stages"]
    )
    df = np.inf if about["df"] is None else about["df"]
    record = about["declared"], tuple(about["notes"]), about.get("rows")
    return Sample(schema.weights, stages, schema.replicates, df, *record)
