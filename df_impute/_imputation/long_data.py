"""Notice long data that would be taken for a sample: a person's rows, or stacked imputations."""

from collections.abc import Collection
from typing import Any

import numpy as np

from df_impute._frames.libraries import Labels, Numbers, library_of, names_of
from df_impute._schema.declarations import Declarations
from df_impute.errors import warn

# A few repeated ids are duplicates or households of two, and no reason to change the model.
_MOSTLY_DISTINCT = 0.9
# What `to_long`, `write`, Stata, SPSS, SAS and mice call the number of an imputation.
_IMPUTATION_NUMBERS = ("imputation", "mi_m", "_mi_m", "Imputation_", "_Imputation_", ".imp")


def warn_of_stacked_imputations(frame: Any, used: Collection[str] = ()) -> None:
    """Each respondent would count several times, unless the analysis `used` their number."""
    library = library_of(frame)
    names = [name for name in names_of(frame) if name in _IMPUTATION_NUMBERS and name not in used]
    for name, series in library.columns(frame, names).items():
        stored = library.read(series)
        if not isinstance(stored, Numbers):
            continue
        sizes = np.unique(stored.values, return_counts=True)[1]
        if len(sizes) > 1 and sizes[0] > 1 and (sizes == sizes[0]).all():
            warn(
                f"By {name!r}, this frame stacks {len(sizes):,} copies of {sizes[0]:,} rows. Taken "
                "for one sample, they give wrong totals and standard errors. Open them with "
                f"MultiplyImputed.from_long(survey.data, survey.schema, imputation={name!r}, "
                "key=...)."
            )


def warn_of_repeated_ids(frame: Any, schema: Declarations) -> None:
    """`ids=` only carries a column along, so the rows of a person would count as strangers."""
    if not schema.ids or schema.panel or not set(schema.ids).isdisjoint(schema.nesting):
        return
    if not (schema.nesting or schema.replicates) and (schema.weights or schema.strata):
        return  # the advice on sampling clusters speaks of this id
    library = library_of(frame)
    units = {}
    for name, series in library.columns(frame, schema.ids).items():
        stored = library.read(series)
        if stored is None:
            continue
        if not isinstance(stored, Labels) and stored.exact:
            stored = stored.exact
        if isinstance(stored, Labels):
            values: Any = stored.codes[stored.codes >= 0]
        else:
            values = stored.values[~np.isnan(stored.values)]
        units[name] = len(np.unique(values))
        if units[name] >= _MOSTLY_DISTINCT * len(values):
            return  # it tells the rows apart
    # Of a person and a wave, the person has more values.
    name = max(units, key=units.__getitem__, default="")
    if units.get(name, 0) > 1:
        warn(
            f"The id {name!r} repeats: {len(frame):,} rows have {units[name]:,} values. ids= only "
            "carries it along, so draws and standard errors treat its rows as unrelated. For "
            f"repeated measurements declare panel=({name!r}, wave), and for other nesting "
            f"group={name!r}."
        )
