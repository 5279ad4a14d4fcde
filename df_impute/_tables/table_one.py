"""`summary`: the characteristics of a sample, overall and by group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._arrays.columns import Kind
from df_impute._arrays.grouping import labels_at
from df_impute._display import text_tables
from df_impute._display.codebook import Codebook, labelled_numbers
from df_impute._estimation.descriptive import estimands
from df_impute._estimation.descriptive.descriptives import notes_on
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.universe import Universe
from df_impute._imputation.completed_frames import Drawn
from df_impute._imputation.shared_answers import answered_elsewhere
from df_impute._schema.coercion import Columns, names_in
from df_impute._tables.characteristics import Characteristic, ShownAs, measure
from df_impute._tables.group_differences import equal_groups, standardised_difference
from df_impute._tables.number_formats import check_digits, digits_for, fixed, percent
from df_impute._tables.table import Header, Table, TableRow
from df_impute._validation.validation import validate
from df_impute.errors import DataError, SchemaError, few, warn

_MOST_GROUPS = 60
_CAPTIONS = {
    ShownAs.MEAN: "mean (SD)",
    ShownAs.MEDIAN: "median (Q1, Q3)",
    ShownAs.SHARES: "n (%)",
}
_TESTS = {
    ShownAs.MEAN: "Wald's test for means",
    ShownAs.MEDIAN: "a rank test for medians",
    ShownAs.SHARES: "Pearson's test for shares",
}


def summary(
    estimator: Estimator,
    columns: Columns,
    median: Columns | bool,
    smd: bool,
    test: bool,
    digits: int | None,
    title: str | None,
) -> Table[Any]:
    """See `Estimable.summary`."""
    check_digits(digits)
    names = names_in(columns)
    universe = _universe(estimator, names)
    observed = _observed_cells(estimator, [*names, *universe.by])
    characteristics = _characteristics(universe, names, median, observed)
    if test and not universe.by:
        raise SchemaError("test=True compares groups. Name their column in by=.")
    sizes = measure(universe, characteristics)
    placed = _placed_by_imputation(universe, observed)
    book = Codebook.of(estimator.schema)

    # The columns after the groups have one cell for each characteristic.
    extras: dict[str, list[str]] = {}
    if placed or any(any(each.imputed) for each in characteristics):
        extras["Imputed"] = [_imputed_cell(each) for each in characteristics]
    if smd and len(universe.domains) > 1:
        extras["SMD"] = [fixed(standardised_difference(each), 2) for each in characteristics]
    if test:
        extras["p"] = [_p_value(estimator, universe, each) for each in characteristics]

    beside_n = dict.fromkeys(extras, "")
    if placed:
        beside_n["Imputed"] = _share_cell(placed, placed / sizes[0])
    rows = [TableRow("n", None, [*(fixed(size, 0) for size in sizes), *beside_n.values()])]
    for i, characteristic in enumerate(characteristics):
        first, *levels = _rows(universe, book, characteristic, sizes[0], digits)
        rows.append(first._replace(cells=[*first.cells, *(cells[i] for cells in extras.values())]))
        rows += [row._replace(cells=[*row.cells, *[""] * len(extras)]) for row in levels]

    if title is None:
        by = " and ".join(map(book.variable, universe.by))
        title = f"Characteristics by {by}" if by else "Characteristics"
    groups = [tuple(map(book.group, universe.by, domain)) for domain in universe.domains if domain]
    headers = list(map(Header, [("Overall",), *groups, *((name,) for name in extras)]))
    notes = _explanations(estimator, universe, characteristics, groups, list(extras))
    about = notes_on(estimator, universe, [each.target for each in characteristics])
    notes += [note for note in about if not book.is_legend(note)]
    return Table(title, headers, rows, tuple(notes), estimator.library)


def _universe(estimator: Estimator, names: Sequence[str]) -> Universe:
    """One set of rows for the whole table, so complete cases are complete in all its columns."""
    if not names:
        raise SchemaError("Name at least one column.")
    universe = estimator.universe(names, together=False)
    if len(universe.domains) > _MOST_GROUPS:
        raise DataError(
            f"by={few(universe.by)} makes {len(universe.domains):,} groups, and a table takes "
            f"{_MOST_GROUPS}. Merge them, or use mean or proportion with by=."
        )
    return universe


def _characteristics(
    universe: Universe, names: Sequence[str], median: Columns | bool, observed: Mapping[str, Mask]
) -> list[Characteristic]:
    """Decide how each column is shown."""
    medians = [] if isinstance(median, bool) else names_in(median)
    if strays := [name for name in medians if name not in names]:
        raise SchemaError(f"median= names {few(strays)}. Add these to the table's columns.")
    characteristics = []
    for name in names:
        if name not in medians and _is_categorical(universe, name):
            target = estimands.levels(universe, name)
            shown_as = ShownAs.SHARES
        else:
            target = estimands.number(universe, name)
            shown_as = ShownAs.MEDIAN if median is True or name in medians else ShownAs.MEAN
        characteristics.append(Characteristic(target, shown_as, observed.get(name)))
    return characteristics


def _is_categorical(universe: Universe, name: str) -> bool:
    """Levels are, and so are numbers that are all 0 or 1, or that all have value labels."""
    column = universe.columns[name]
    if column.kind.has_levels:
        return True
    if column.kind is Kind.DATE or name in universe.schema.numeric:
        return False
    codes = labelled_numbers(universe.schema, name)
    # All rows count, or a subgroup could change the way in which a column is shown.
    for scene in universe.scenes():
        values = scene.table[name].values
        values = values[~np.isnan(values)]
        if not (np.isin(values, (0, 1)).all() or np.isin(values, codes).all()):
            return False
    return True


def _observed_cells(estimator: Estimator, names: Sequence[str]) -> dict[str, Mask]:
    """The cells that were not imputed. Nothing is known of a column that is left out here."""
    completed = estimator.completed
    if not estimator.imputed or completed.source is None:
        return {}
    if isinstance(completed, Drawn):
        before = completed.run.table
    else:
        before = validate(completed.source, estimator.schema).questionnaire.resolved
    return {
        name: before[name].observed | answered_elsewhere(name, before, estimator.schema)
        for name in names
        if name in before
    }


def _placed_by_imputation(universe: Universe, observed: Mapping[str, Mask]) -> float:
    """How many rows owe their group to an imputed value, as a mean over the frames."""
    known = [name for name in universe.by if name in observed]
    counts: list[int] = []
    for scene in universe.scenes():
        filled = [~observed[name] & ~scene.table[name].skipped for name in known]
        counts.append(int(np.any(filled, axis=0)[scene.rows].sum()) if filled else 0)
    return float(np.mean(counts))


def _rows(
    universe: Universe, book: Codebook, characteristic: Characteristic, n: float, digits: int | None
) -> list[TableRow]:
    """The row of a column, and then those of its levels."""
    name = characteristic.name
    column = universe.columns[name]
    answered = float(np.mean(characteristic.answered))
    base = f" (n = {fixed(answered, 0)})" if answered < n else ""  # not everyone was asked
    label = f"{book.variable(name)}{base}, {_CAPTIONS[characteristic.shown_as]}"
    if characteristic.target.classes is None:
        is_whole = column.kind is not Kind.CONTINUOUS
        return [TableRow(label, None, _amount_cells(characteristic, is_whole, digits))]

    counts = np.mean(characteristic.counts, axis=0).T  # (levels, 1 + groups)
    shares = np.mean(characteristic.shares, axis=0).T
    levels = labels_at(column, characteristic.target.classes)
    cells = [list(map(_share_cell, *line)) for line in zip(counts, shares, strict=True)]
    if levels == [0, 1] and name not in book.values:  # also False and True
        return [TableRow(label, None, cells[1])]
    rows = [TableRow(label, None, [""] * counts.shape[1])]
    for i in np.flatnonzero(counts[:, 0]):
        rows.append(TableRow(label, book.value(name, levels[i]), cells[i]))
    return rows


def _amount_cells(characteristic: Characteristic, is_whole: bool, digits: int | None) -> list[str]:
    """A row has the same decimals throughout, chosen by the overall spread: two below 2."""
    moments: Floats = np.mean(characteristic.moments, axis=0)
    if characteristic.shown_as is ShownAs.MEAN:
        figures = moments
        decimals = digits_for(moments[0, 1] / 2, 1)
    else:
        figures = np.mean(characteristic.quartiles, axis=0)[:, [1, 0, 2]]
        spread = figures[0, 2] - figures[0, 1] or moments[0, 1]
        decimals = 0 if is_whole else digits_for(spread / 2, 1)
    cells = []
    for line in figures:
        centre, *rest = (fixed(value, decimals if digits is None else digits) for value in line)
        cells.append("-" if np.isnan(line[0]) else f"{centre} ({', '.join(rest)})")
    return cells


def _share_cell(count: float, share: float) -> str:
    if np.isnan(share):
        return "-"
    # A level that only a few imputations drew has a mean count below one.
    return f"{'<1' if 0 < count <= 0.5 else fixed(count, 0)} ({percent(share)})"


def _imputed_cell(characteristic: Characteristic) -> str:
    if not characteristic.imputed:
        return "-"
    count = float(np.mean(characteristic.imputed))
    return _share_cell(count, count / np.mean(characteristic.answered)) if count else "0"


def _p_value(estimator: Estimator, universe: Universe, characteristic: Characteristic) -> str:
    """One column that cannot be tested must not cost the whole table."""
    try:
        return text_tables.p_value(equal_groups(estimator, universe, characteristic).p_value)
    except (DataError, SchemaError) as error:
        warn(f"There is no test of {characteristic.name!r}. {error}")
        return "-"


def _explanations(
    estimator: Estimator,
    universe: Universe,
    characteristics: Sequence[Characteristic],
    groups: Sequence[Sequence[str]],
    extras: Sequence[str],
) -> list[str]:
    """What a reader needs to be told about the cells."""
    notes = []
    schema = estimator.schema
    if schema.weights or schema.fpc or schema.calibration:
        notes.append("Counts are of respondents. All other figures are weighted.")
    if estimator.imputed:
        notes.append(f"Figures are means over {universe.m} imputations.")
        if "Imputed" in extras:
            beside_n = "; beside n, the rows whose group was" if universe.by else ""
            notes.append(f"Imputed: how many values were imputed{beside_n}.")
        elif estimator.completed.source is None:
            notes.append("These frames do not say which values were imputed.")
    if "SMD" in extras:
        meaning = "the largest between any two groups"
        if len(groups) == 2:
            first, second = map(", ".join, groups)
            meaning = f"{second} minus {first} (of two levels, the second; of more, unsigned)"
        notes.append(f"SMD: standardised mean difference, {meaning}.")
    if "p" in extras:
        kinds = {each.shown_as for each in characteristics}
        used = ", ".join(text for kind, text in _TESTS.items() if kind in kinds)
        design = "" if estimator.sample.independent else " Tests follow the design."
        notes.append(f"p: {used}.{design}")
    return notes
