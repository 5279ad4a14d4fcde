"""`table`: results side by side."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from df_impute._display import text_tables
from df_impute._display.codebook import TIMES
from df_impute._estimation.estimates import Estimates
from df_impute._frames.libraries import Frame
from df_impute._tables.number_formats import check_digits, digits_for, fixed
from df_impute._tables.result_columns import (
    Entry,
    ResultColumn,
    RowName,
    columns_of,
    description_of,
    measure_of,
    on_its_scale,
    shown_places,
)
from df_impute._tables.table import Header, Table, TableRow
from df_impute.errors import SchemaError, suggestion

_REFERENCE = "Reference"
_FAMILIES = {"gaussian": "Linear", "logit": "Logistic", "ordered_logit": "Ordered logistic"}


def table(
    results: Mapping[str, Estimates[Frame]] | Sequence[Estimates[Frame]] | Estimates[Frame],
    *,
    terms: str | Sequence[str] | Mapping[str, str] | None = None,
    exp: bool | None = None,
    level: float = 0.95,
    p_values: bool = False,
    digits: int | None = None,
    title: str | None = None,
) -> Table[Frame]:
    """Set models side by side, with intervals, reference rows and labels.

    Any `Estimates` will do. One with domains, or with several outcome classes, gets a column for
    each.

    Parameters
    ----------
    results : dict of str to Estimates
        The results by their headings. Those of a list are numbered.
    terms : list of str, or dict of str to str, optional
        The variables or terms to show, in this order. A dict gives each its label. By default
        all are shown, but for the intercept of ratios.
    exp : bool, optional
        Exponentiate the coefficients. By default logit, count and Cox models are, and give odds,
        rate, risk or hazard ratios.
    level : float
        Of the intervals.
    p_values : bool
        Add a column of p-values to each result.
    digits : int, optional
        The decimals. By default two, and more in a row with a narrow interval.
    title : str, optional

    Examples
    --------
    >>> import df_impute as dfi
    >>> cases = dfi.datasets.household_survey(500).complete_cases()
    >>> crude = cases.regress("smokes ~ sex", "logit")
    >>> adjusted = cases.regress("smokes ~ sex + age", "logit")
    >>> dfi.table({"Crude": crude, "Adjusted": adjusted}).to_frame().columns.tolist()
    ['variable', 'level', 'Crude, OR (95% CI)', 'Adjusted, OR (95% CI)']
    """
    check_digits(digits)
    named = {name: on_its_scale(result, exp) for name, result in _named(results).items()}
    chosen = _chosen(terms, named)
    renamed = terms if isinstance(terms, Mapping) else {}
    places = {name: shown_places(result, chosen) for name, result in named.items()}
    if not any(places.values()):
        raise SchemaError("There is only an intercept, which is no ratio. Pass exp=False.")
    columns = []
    for name, result in named.items():
        own = columns_of(name, result, places[name], renamed, level)
        columns += own or [ResultColumn((name,), result)]  # it has none of the terms

    headers = []
    for column in columns:
        measure = f"{measure_of(column.result)} ({100 * level:g}% CI)"
        headers.append(Header([*column.header, measure]))
        if p_values:
            headers.append(Header(["p"], above=column.header))
    rows = [*_estimate_rows(columns, p_values, digits), *_size_rows(columns, p_values)]

    subjects = {name: _subject(result) for name, result in named.items()}
    distinct = list(dict.fromkeys(subjects.values()))
    is_in_title = title is None and len(distinct) == 1
    notes = {}
    for name, result in named.items():
        subject = [] if is_in_title else [f"{subjects[name]}."]
        about = [note for note in result.notes if not result._codebook.is_legend(note)]
        notes[name] = [*subject, *_not_shown(result, places[name]), *about]
    if title is None:
        title = distinct[0] if is_in_title else ""
    return Table(title, headers, rows, _merged(notes), columns[0].result._library)


def _named(results: Any) -> dict[str, Estimates[Any]]:
    if isinstance(results, Mapping):
        named = {str(name): result for name, result in results.items()}
    elif isinstance(results, list | tuple):
        named = {f"({number})": result for number, result in enumerate(results, 1)}
    else:
        named = {"": results}
    if not named:
        raise ValueError('Give at least one result, as in table({"Adjusted": model}).')
    for result in named.values():
        if not isinstance(result, Estimates):
            raise TypeError(
                f"table takes the results of regress, mean and the like; got "
                f"{type(result).__name__}. Leave out to_frame(), and give other fits to pool."
            )
    return named


def _chosen(
    terms: str | Sequence[str] | Mapping[str, str] | None, named: Mapping[str, Estimates[Any]]
) -> list[str] | None:
    """The terms that were asked for. Each must be in some result."""
    if terms is None:
        return None
    chosen = [terms] if isinstance(terms, str) else list(terms)
    known = {term: None for result in named.values() for term in result._places()}
    if not chosen:
        raise SchemaError("terms= names nothing. Leave it out to show all the terms.")
    for term in chosen:
        if term not in known:
            raise SchemaError(f"No result has the term {term!r}. {suggestion(term, known)}")
    return chosen


def _estimate_rows(
    columns: Sequence[ResultColumn], p_values: bool, digits: int | None
) -> Iterator[TableRow]:
    """A row for each variable, with its levels below it, in the order of their first mention."""
    levels: dict[str, dict[str | None, None]] = {}
    for column in columns:
        for variable, level in column.entries:
            levels.setdefault(variable, {None: None})[level] = None
    for variable, own in levels.items():
        for level in own:
            name = RowName(variable, level)
            entries = [column.entries.get(name) for column in columns]
            decimals = _decimals(entries) if digits is None else digits
            cells = []
            for column, entry in zip(columns, entries, strict=True):
                if entry is None:
                    cells.append(_REFERENCE if name in column.entries else "")
                else:
                    cells.append(_interval(entry, decimals))
                if p_values:
                    cells.append("" if entry is None else text_tables.p_value(entry.p_value))
            yield TableRow(variable, level, cells)


def _decimals(entries: Sequence[Entry | None]) -> int:
    """Enough for the narrowest interval, so that none reads 1.00 (1.00, 1.00)."""
    # The lower margin, as a ratio's upper one can be vast. A third decimal comes below 0.025.
    margins = [entry.estimate - entry.low for entry in entries if entry is not None]
    return max((digits_for(4 * margin, 2) for margin in margins), default=2)


def _interval(entry: Entry, decimals: int) -> str:
    if math.isnan(entry.estimate):
        return "-"
    estimate, low, high = (fixed(value, decimals) for value in entry[:3])
    return f"{estimate} ({low}, {high})"


def _size_rows(columns: Sequence[ResultColumn], p_values: bool) -> Iterator[TableRow]:
    lines: dict[str, list[str]] = {"n": [], "Events": [], "Imputations": []}
    for column in columns:
        result = column.result
        description = description_of(result)
        # The count of events is that of all domains together.
        events = description.events if description and not result.by else None
        ends = sorted({min(column.sizes), max(column.sizes)}) if column.sizes else []
        cells = (
            " to ".join(fixed(size, 0) for size in ends),
            "" if events is None else fixed(events, 0),
            str(result.pooled.m) if result.pooled.m > 1 else "",
        )
        for line, cell in zip(lines.values(), cells, strict=True):
            line += [cell, ""] if p_values else [cell]
    return (TableRow(name, None, line) for name, line in lines.items() if any(line))


def _subject(result: Estimates[Any]) -> str:
    """What is estimated. A model names its outcome, and the event if it has one."""
    description = description_of(result)
    if description is None:
        return result.title
    family = _FAMILIES.get(description.family, description.family.replace("_", " ").capitalize())
    subject = f"{family} regression of {result._codebook.variable(description.outcome)}"
    return f"{subject}, event: {description.event}" if description.event else subject


def _not_shown(result: Estimates[Any], places: Sequence[int]) -> list[str]:
    """A reader must know what a model adjusts for, even if `terms` leaves it out."""
    description = description_of(result)
    if description is None:
        return []
    shown = {result.pooled.keys[i][0] for i in places}
    hidden = [each for name, each in description.coefficients.items() if name not in shown]
    names = dict.fromkeys(
        TIMES.join(result._codebook.variable(part.column or part.factor) for part in each.parts)
        for each in hidden
        if each.parts
    )
    return [f"Also in the model: {'; '.join(names)}."] if names else []


def _merged(notes: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """Each note once. Those that hold for only some results say for which, and come first."""
    holders: dict[str, list[str]] = {}
    for name, own in notes.items():
        for note in dict.fromkeys(own):
            holders.setdefault(note, []).append(name)
    merged = []
    for note, names in sorted(holders.items(), key=lambda item: len(item[1]) == len(notes)):
        heading = f"{', '.join(names)}: "
        speaks_for_itself = len(names) == len(notes) or note.startswith(heading)
        merged.append(note if speaks_for_itself else heading + note)
    return tuple(merged)
