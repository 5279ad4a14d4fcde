"""How far conclusions depend on the assumption that answers are missing at random."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic

from df_impute._estimation.estimates import Estimates
from df_impute._frames.libraries import Frame, library_of
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._sensitivity.shift import only_drawn, shifter
from df_impute.errors import few

# Shifts are tried in the column's standard deviations, and factors in these steps of their log.
_STEPS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4)
_HALVINGS = 10


@dataclass(frozen=True, repr=False)
class TippingPoint(Generic[Frame]):
    """The smallest shift or factor that changes a conclusion.

    Attributes
    ----------
    value : float or None
        None if the conclusion stood up to everything that was tried.
    tried : frame
        Each shift or factor that was tried, with the estimate and its interval.
    """

    value: float | None
    tried: Frame
    summary: str

    def __repr__(self) -> str:
        return self.summary


def tipping_point(
    completed: Completed,
    column: str,
    analysis: Callable[[Drawn], Estimates[Any]],
    *,
    term: str | None,
    threshold: float,
    scale: bool,
    level: float,
    where: str | None = None,
) -> TippingPoint[Any]:
    """See `MultiplyImputed.tipping_point`."""
    drawn = only_drawn(completed)
    shift = shifter(drawn, column, scales=scale, where=where)
    rows: dict[float, dict[str, float]] = {}
    spread = 0.5 if scale else _spread(drawn, column)

    def size(step: float) -> float:
        return math.exp(step * spread) if scale else step * spread

    def side(step: float) -> int:
        """Whether the interval lies above (1), below (-1) or across (0) the threshold."""
        shifted = shift(0.0, size(step)) if scale else shift(size(step), 1.0)
        row = rows[step] = _row(analysis(shifted), term, level)
        return int(row["conf_low"] > threshold) - int(row["conf_high"] < threshold)

    original = side(0.0)
    found = _nearest_change(lambda step: side(step) != original)
    word = "scale" if scale else "shift"
    steps = sorted(rows)
    moved = f"the imputed {column!r}" if where is None else f"the imputed {column!r} where {where}"
    table = {word: [size(step) for step in steps]}
    table |= {key: [rows[step][key] for step in steps] for key in rows[0.0]}
    claim = f"The {level:.0%} interval {'excludes' if original else 'includes'} {threshold:g}"
    if found is None:
        span = f"from {size(steps[0]):.4g} to {size(steps[-1]):.4g}"
        summary = f"{claim} for every {word} of {moved} that was tried, {span}."
    else:
        summary = f"{claim} until the {word} of {moved} reaches {size(found):.4g}."
    tried = library_of(drawn.source).from_dict(table)
    return TippingPoint(None if found is None else size(found), tried, summary)


def _spread(drawn: Drawn, name: str) -> float:
    column = drawn.run.column(0, name)
    spread = float(column.values[column.observed].std())
    if len(column.support) == 2:  # whose shift counts levels
        spread /= column.support[1] - column.support[0]
    return spread or 1.0


def _row(estimates: Estimates[Any], term: str | None, level: float) -> dict[str, float]:
    table = estimates.to_frame(level=level)
    terms = list(table["term"])
    places = [place for place, found in enumerate(terms) if term in (None, found)]
    if len(places) != 1:
        raise ValueError(
            f"A tipping point follows one estimate, and term={term!r} picks {len(places)} of "
            f"{few(terms, 10)}. Name one with term=, or pick a domain with the estimator's where=."
        )
    return {key: float(table[key][places[0]]) for key in ("estimate", "conf_low", "conf_high")}


def _nearest_change(changed: Callable[[float], bool]) -> float | None:
    """Step outward on both sides, and then halve the gap."""
    for inner, outer in zip((0.0, *_STEPS), _STEPS, strict=False):
        found = []
        for sign in (1, -1):
            if changed(sign * outer):
                found.append(_bisect(changed, stands=sign * inner, falls=sign * outer))
        if found:
            return min(found, key=abs)
    return None


def _bisect(changed: Callable[[float], bool], stands: float, falls: float) -> float:
    """Close in on the change, from a step where the conclusion stands and one where it falls."""
    for _ in range(_HALVINGS):
        middle = (stands + falls) / 2
        if changed(middle):
            falls = middle
        else:
            stands = middle
    return falls
