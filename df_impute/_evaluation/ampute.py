"""From the arguments of `ampute` and `evaluate` to patterns, and from masks to a frame."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._evaluation.blanking import with_follow_ups
from df_impute._evaluation.drivers import Weights
from df_impute._evaluation.mechanisms import MECHANISMS, SHAPES, Pattern, Risk, by_patterns
from df_impute._frames.encoding import check_names
from df_impute._frames.libraries import library_of, names_of
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute._schema import coercion
from df_impute._schema.coercion import Names
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute._validation.validation import Validated
from df_impute.errors import few, suggestion

_SETTINGS = ("mechanism", "shape", "weights")


def ampute(
    frame: Any,
    validated: Validated,
    columns: Names | None,
    prop: float | None,
    *,
    mechanism: str | Sequence[str],
    shape: str | Sequence[str],
    weights: Any,
    patterns: Sequence[Names] | None,
    frequencies: Sequence[float] | None,
    seed: Seed,
) -> Any:
    """The frame without the deleted answers. See `Survey.ampute`."""
    has_one_of_both = (columns is None) != (patterns is None)
    if not has_one_of_both or (patterns is None and frequencies is not None):
        raise ValueError("Name the columns to delete from, or else patterns= and frequencies=.")
    listed = coercion.names(columns) if patterns is None else coercion.listed(patterns)
    groups = [coercion.names(group) for group in listed]
    names = [name for group in groups for name in group]
    check_names(names, [*names_of(frame), *validated.schema.derived])
    questionnaire = validated.questionnaire
    prop = read_prop(prop)
    rng = np.random.default_rng(fixed_seed(seed))
    left_out = unmodelled_columns(validated)
    # A row is dealt only one pattern, but may lose all the `columns`, so none may drive another.
    also_deleted = () if patterns else names
    risks = [
        Risk(questionnaire, pattern, rng, left_out, also_deleted)
        for pattern in read_patterns(groups, mechanism, shape, weights)
    ]
    if patterns is None:
        deleted = {risk.columns[0]: risk.draw(prop, rng) for risk in risks}
    else:
        shares = read_frequencies(frequencies, len(risks))
        deleted = by_patterns(risks, shares, prop, rng)
    return blanked(frame, with_follow_ups(questionnaire, deleted))


def read_pattern(
    columns: Sequence[str], mechanism: Any = "mar", shape: Any = "right", weights: Any = None
) -> Pattern:
    return Pattern(
        tuple(columns),
        _one_of("mechanism", mechanism, MECHANISMS),
        _one_of("shape", shape, list(SHAPES)),
        None if weights is None else _weights(weights),
    )


def read_patterns(
    groups: Sequence[Sequence[str]], mechanism: Any, shape: Any, weights: Any
) -> list[Pattern]:
    """Each setting is one for all groups of columns, or a list with one for each."""
    if not groups or not all(groups):
        raise ValueError("Name at least one column to delete from, and one in every pattern.")
    settings = []
    for name, given in zip(_SETTINGS, (mechanism, shape, weights), strict=True):
        listed = isinstance(given, list | tuple)
        if name == "weights" and listed:  # a list of terms is one setting
            listed = not all(isinstance(term, str | int) for term in given)
        if listed and len(given) != len(groups):
            raise ValueError(f"{name}= has {len(given)} entries for {len(groups)} patterns.")
        settings.append(given if listed else [given] * len(groups))
    return [read_pattern(*each) for each in zip(groups, *settings, strict=True)]


def read_mechanisms(name: str, given: Any) -> dict[str, Pattern]:
    """Names of mechanisms, or for each label a name or a dict of the settings of `ampute`."""
    if not isinstance(given, Mapping):
        given = {str(mechanism): mechanism for mechanism in coercion.listed(given)}
    patterns = {}
    for label, settings in given.items():
        settings = settings if isinstance(settings, Mapping) else {"mechanism": settings}
        if unknown := settings.keys() - _SETTINGS:
            raise ValueError(f"A mechanism has the settings {few(_SETTINGS)}; got {few(unknown)}.")
        patterns[str(label)] = read_pattern([name], **settings)
    if not patterns:
        raise ValueError(f"mechanisms= is empty. Choose from {few(MECHANISMS)}.")
    return patterns


def read_prop(prop: Any) -> float | None:
    if prop is not None and (not isinstance(prop, Real) or not 0 <= float(prop) <= 1):
        raise ValueError(f"A proportion lies between 0 and 1, such as 0.35; got {prop!r:.40}.")
    return None if prop is None else float(prop)


def read_frequencies(given: Any, n_patterns: int) -> Floats:
    values = np.ones(n_patterns) if given is None else np.array([*map(_number, given)])
    if len(values) != n_patterns or (values < 0).any() or not values.any():
        raise ValueError(
            f"frequencies= needs a share of at least 0 for each of {n_patterns} patterns."
        )
    return values


def blanked(frame: Any, cells: Mapping[str, Mask]) -> Any:
    """A new frame with nulls in these cells."""
    library = library_of(frame)
    present = set(names_of(frame))
    names = [name for name, rows in cells.items() if name in present and rows.any()]
    rows = np.arange(len(frame))
    columns = {
        name: library.take(series, np.where(cells[name], -1, rows))
        for name, series in library.columns(frame, names).items()
    }
    return library.assemble(frame, columns)


def _one_of(keyword: str, given: Any, choices: Sequence[str]) -> str:
    if not isinstance(given, str) or given.lower() not in choices:
        raise ValueError(f"There is no {keyword} {given!r:.40}. {suggestion(given, choices)}")
    return given.lower()


def _weights(given: Any) -> Weights:
    if not isinstance(given, Mapping):
        return dict.fromkeys(coercion.names(given), 1.0)
    return coercion.by_column(
        given, lambda w: coercion.keyed(w, _number) if isinstance(w, Mapping) else _number(w)
    )


def _number(given: Any) -> float:
    if not isinstance(given, Real) or not np.isfinite(float(given)):
        raise ValueError(f"Weights and frequencies are finite numbers; got {given!r:.40}.")
    return float(given)
