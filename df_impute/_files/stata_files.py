"""A release as a .dta file for ``mi import flong``, and the commands that open it.

Stata imputes only a plain missing value, ".". So the original has that in every imputed cell, and
a cell that was not asked has one of the "hard" missing values .a to .z, which `mi` leaves alone.
"""

import string
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from df_impute._arrays.columns import Label
from df_impute._estimation.design.calibrated_frames import NEW_COLUMN
from df_impute._estimation.design.sample import Sample
from df_impute._files.program_limits import STATA
from df_impute._files.reading_files import import_pyreadstat
from df_impute._files.release_columns import SECONDS_A_DAY, Release, ReleaseColumn
from df_impute._schema.compound_declarations import Replicates
from df_impute._schema.declarations import Declarations
from df_impute.errors import DataError

_LARGEST_LONG = 2_147_483_620  # the numbers above it are Stata's missing values
_INAPPLICABLE = "i"  # the tag for a cell behind a closed filter
_NAME_FIELD = 129  # bytes
_SECONDS_FROM_1960 = 3653 * SECONDS_A_DAY  # to 1970
_REPLICATE_OPTIONS = {
    "brr": ("brrweight", "brr"),
    "fay": ("brrweight", "brr"),
    "sdr": ("sdrweight", "sdr"),
    "jackknife": ("jkrweight", "jackknife"),
    "bootstrap": ("bsrweight", "bootstrap"),
}


class StataFile:
    limits = STATA
    imputation = "mi_m"

    def __init__(self) -> None:
        self.columns: dict[str, Any] = {}
        self.options: dict[str, dict[str, Any]] = defaultdict(dict)
        self.recodes: dict[str, list[str]] = defaultdict(list)  # columns, by mvdecode's rule

    def add(self, name: str, column: ReleaseColumn) -> None:
        if column.title:
            self.options["column_labels"][name] = column.title
        if column.is_text:
            self.columns[name] = pd.Series(column.values.ravel(), dtype=object)
            return
        values = self._in_stata_units(name, column)
        labels = dict(column.labels)
        tags = self._place_codes(name, column, values, labels)
        for code in labels:
            if not isinstance(code, str) and (code != int(code) or abs(code) > _LARGEST_LONG):
                raise DataError(
                    f"Stata labels only whole numbers up to {_LARGEST_LONG:,}, and {column.name!r} "
                    f"has a label for {code}. Recode it, or write a .sav file."
                )
        if labels:
            in_order = sorted(labels, key=lambda code: (isinstance(code, str), code))
            self.options["variable_value_labels"][name] = {
                code if isinstance(code, str) else int(code): labels[code] for code in in_order
            }
        letters = sorted({*tags, *(code for code in labels if isinstance(code, str))})
        if letters:
            self.options["missing_user_values"][name] = letters
        self.columns[name] = _as_series(values, tags)

    def write(self, path: Path) -> None:
        stand_ins = self._stand_in_names()

        def renamed(by_column: Mapping[str, Any]) -> dict[str, Any]:
            return {stand_ins.get(name, name): entry for name, entry in by_column.items()}

        frame = pd.DataFrame(renamed(self.columns), copy=False)
        options = {option: renamed(by_column) for option, by_column in self.options.items()}
        import_pyreadstat().write_dta(frame, path, version=14, **options)
        if stand_ins:
            _write_names(path, list(self.columns))

    def _stand_in_names(self) -> dict[str, str]:
        """pyreadstat names a set of value labels after its column, with a running number.

        That may be too long for Stata, or be taken, as when q1 is number 10 and q11 number 0. Such
        a column goes under another name until the file is written.
        """
        stand_ins = {}
        taken = set()
        for number, name in enumerate(self.options["variable_value_labels"]):
            if len(f"{name}{number}") > STATA.longest_name or f"{name}{number}" in taken:
                stand_ins[name] = STATA.free_name(f"labels{number}", "_", self.columns)
            taken.add(f"{stand_ins.get(name, name)}{number}")
        return stand_ins

    def _in_stata_units(self, name: str, column: ReleaseColumn) -> Any:
        values = column.values.copy()
        formats = self.options["variable_format"]
        if column.clock == "date":
            formats[name] = "%td"
            return (values + _SECONDS_FROM_1960) / SECONDS_A_DAY
        if column.clock == "datetime":
            formats[name] = "%tc"
            return np.round((values + _SECONDS_FROM_1960) * 1000, 3)
        # Stata has times of day, but no lengths of time. Those stay in seconds.
        if column.clock and not ((values < 0) | (values >= SECONDS_A_DAY)).any():
            formats[name] = "%tcHH:MM:SS"
            return values * 1000
        return values

    def _place_codes(
        self, name: str, column: ReleaseColumn, values: Any, labels: dict[Label, str]
    ) -> dict[str, Any]:
        """Put numeric codes into `values`, and add to `labels`. Returns the cells of each tag."""
        if column.filled is None or column.skipped is None:
            return {}
        own = {x.value[1] for x in column.codes if isinstance(x.value, str) and _is_tag(x.value)}
        spare = (letter for letter in string.ascii_lowercase if letter not in (*own, _INAPPLICABLE))

        def spare_tag() -> str:
            for letter in spare:
                return letter
            raise DataError(
                f"{column.name!r} has more codes than Stata's 26 missing values. Merge some."
            )

        tags: dict[str, Any] = {}
        rules = []
        is_plain_null = np.isnan(values)
        for place, code in enumerate(column.codes):
            cells = column.cells_with(place)
            cells[0] &= ~column.filled[0]
            is_plain_null &= ~cells
            key = code.value
            if isinstance(key, str):
                if not _is_tag(key) and not cells.any():
                    continue
                key = key[1] if _is_tag(key) else spare_tag()
                tags[key] = cells | tags.get(key, False)
            elif cells.any():
                values[cells] = key
                rules.append(f"{key}=.{spare_tag()}")
                # Stata cannot mark a number as missing, so only a label tells it from an answer.
                code = code._replace(label=code.label or "No answer")
            if code.label and (isinstance(key, str) or key == int(key)):
                labels[key] = code.label
        if rules:
            self.recodes[" \\ ".join(rules)].append(name)

        closed = is_plain_null & column.skipped
        if column.filled.any() and closed.any():
            # It has no label, as R's as_factor would make a level of that.
            is_taken = any(code.value == ".i" and not code.is_skip for code in column.codes)
            letter = spare_tag() if is_taken else _INAPPLICABLE
            tags[letter] = closed | tags.get(letter, False)
        return tags

    def commands(
        self,
        path: Path,
        release: Release,
        sample: Sample,
        names: Mapping[str, str],
        imputed: Sequence[str],
    ) -> list[str]:
        """The lines of a do-file. `names` has each column's name in the file."""
        schema = release.schema
        lines = [f'use "{path.as_posix()}", clear']
        for rule, columns in self.recodes.items():
            lines.append(f"mvdecode {' '.join(columns)}, mv({rule})")
        replicates = schema.replicates
        if replicates and replicates.factors and schema.weights:
            lines += [
                f"foreach factor of varlist {' '.join(names[x] for x in replicates.columns)} {{",
                f"    replace `factor' = `factor' * {names[schema.weights]}",
                "}",
            ]
        options = f"m({self.imputation}) id(mi_id)"
        for option, is_derived in (("imputed", False), ("passive", True)):
            listed = [names[name] for name in imputed if (name in schema.derived) == is_derived]
            if listed:
                options += f" {option}({' '.join(listed)})"
        lines.append(f"mi import flong, {options} clear")
        weights = schema.weights
        if weights is None and schema.calibration and NEW_COLUMN in names:
            weights = NEW_COLUMN
        lines += _svyset(schema, sample, weights, names)
        if weights in release.varying:
            lines.append("* Each imputation has its own weights, and the original has none.")
        if schema.calibration and not replicates:
            lines.append("* These standard errors treat the calibrated weights as fixed.")
        return lines


def _write_names(path: Path, names: Sequence[str]) -> None:
    """In a .dta file of release 118, the names stand near the start, in fields of fixed width."""
    with path.open("r+b") as file:
        start = file.read(1024 + 2 * len(names)).index(b"<varnames>") + len(b"<varnames>")
        file.seek(start)
        file.write(b"".join(name.encode().ljust(_NAME_FIELD, b"\0") for name in names))


def _is_tag(code: str) -> bool:
    return len(code) == 2 and code[0] == "." and code[1] in string.ascii_lowercase


def _as_series(values: Any, tags: Mapping[str, Any]) -> Any:
    """pyreadstat writes Python's ints as Stata's long, and takes a tag as its letter."""
    values = values.ravel()
    is_null = np.isnan(values)
    known = values[~is_null]
    is_whole = bool(((known == np.floor(known)) & (np.abs(known) <= _LARGEST_LONG)).all())
    if is_whole and not is_null.any():
        return pd.Series(values.astype(np.int32))
    if not len(known) and not any(cells.any() for cells in tags.values()):
        return pd.Series(values)
    if not is_whole and not tags:
        return pd.Series(values)
    # A column of objects that starts with many tags would be taken for text.
    numbers, which = np.unique(known.astype(np.int32) if is_whole else known, return_inverse=True)
    codes = np.full(len(values), -1)
    codes[~is_null] = which
    for place, cells in enumerate(tags.values(), len(numbers)):
        codes[cells.ravel()] = place
    categories = pd.Index([*numbers.tolist(), *tags], dtype=object)
    return pd.Series(pd.Categorical.from_codes(codes, categories))


def _svyset(
    schema: Declarations, sample: Sample, weights: str | None, names: Mapping[str, str]
) -> list[str]:
    weight = f" [pweight={names[weights]}]" if weights else ""
    if schema.replicates:
        return _replicate_svyset(weight, schema.replicates, names)
    stages = []
    for depth, stage in enumerate(sample.stages):
        text = names[stage.unit] if stage.unit else "_n"
        if depth == 0:
            text += weight
        options = [
            f"{option}({names[columns[depth]]})"
            for option, columns in (("strata", schema.strata), ("fpc", schema.fpc))
            if depth < len(columns)
        ]
        stages.append(f"{text}, {' '.join(options)}" if options else text)
    if not stages and weight:
        stages = [f"_n{weight}"]
    return [f"mi svyset {' || '.join(stages)}"] if stages else []


def _replicate_svyset(weight: str, replicates: Replicates, names: Mapping[str, str]) -> list[str]:
    option, vce = _REPLICATE_OPTIONS[replicates.kind]
    columns = " ".join(names[name] for name in replicates.columns)
    notes = ["* With replicate weights, write: mi estimate, vceok: svy: ..."]
    if replicates.kind == "jackknife":
        count = len(replicates.columns)
        factors = [replicates.scale or (count - 1) / count]
        if replicates.scales is not None:
            factors = [factor * (replicates.scale or 1) for factor in replicates.scales]
        columns += f", multiplier({' '.join(f'{factor:.12g}' for factor in factors)})"
    elif replicates.scale is not None or replicates.scales is not None:
        notes.append("* Stata has no option for the declared scale, so its standard errors differ.")
    options = [f"{option}({columns})", f"vce({vce})"]
    if replicates.kind == "fay":
        options.append(f"fay({replicates.rho})")
    if replicates.df:
        options.append(f"dof({replicates.df:g})")
    if replicates.mse:
        options.append("mse")
    return [f"mi svyset{weight}, {' '.join(options)}", *notes]
