"""One result as columns of a model table: a column for each domain and each outcome class."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from df_impute._display.codebook import TIMES, Codebook, TermPiece, pieces_of
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.pooling.scales import Exponential

if TYPE_CHECKING:  # these load formulaic
    from df_impute._estimation.regression.model_description import ModelDescription
    from df_impute._formulas.model_matrix import TermPart


class RowName(NamedTuple):
    variable: str
    level: str | None


class Entry(NamedTuple):
    estimate: float
    low: float
    high: float
    p_value: float


Entries: TypeAlias = dict[RowName, Entry | None]  # None stands for a reference level


@dataclass
class ResultColumn:
    """`sizes` holds the different numbers of rows that its estimates rest on."""

    header: tuple[str, ...]
    result: Estimates[Any]
    entries: Entries = field(default_factory=dict)
    sizes: set[float] = field(default_factory=set)


def description_of(result: Estimates[Any]) -> "ModelDescription | None":
    return getattr(result, "_description", None)


def on_its_scale(result: Estimates[Any], exp: bool | None) -> Estimates[Any]:
    """By default, a model whose ratios have a name is shown by them."""
    description = description_of(result)
    if exp is None:
        exp = description is not None and description.ratio_name is not None
    return result.exp() if exp and not _is_ratio(result) else result


def measure_of(result: Estimates[Any]) -> str:
    description = description_of(result)
    if _is_ratio(result):
        return (description and description.ratio_name) or "Ratio"
    return "Coefficient" if description else "Estimate"


def shown_places(result: Estimates[Any], terms: Collection[str] | None) -> list[int]:
    """The positions of the estimates that get a row, in the order of `terms`."""
    if terms is not None:
        places = result._places()
        return list(dict.fromkeys(i for term in terms for i in places.get(term, ())))
    # An exponentiated intercept is no ratio.
    hidden = {"Intercept"} if _is_ratio(result) else set()
    description = description_of(result)
    if hidden and description:
        hidden = {name for name, each in description.coefficients.items() if not each.parts}
    return [i for i, key in enumerate(result.pooled.keys) if key[0] not in hidden]


def columns_of(
    name: str,
    result: Estimates[Any],
    places: Sequence[int],
    renamed: Mapping[str, str],
    level: float,
) -> list[ResultColumn]:
    """`renamed` holds labels that take the place of the schema's."""
    book = replace(result._codebook, variables={**result._codebook.variables, **renamed})
    description = description_of(result)
    coefficients = description.coefficients if description else {}
    figures = result._columns(level)
    columns: dict[tuple[str, ...], ResultColumn] = {}
    for i in places:
        term, *domain = result.pooled.keys[i]
        header = [name, *map(book.group, result.by, domain)]
        coefficient = coefficients.get(str(term))
        if description and coefficient and coefficient.equation is not None:
            header.append(book.group(description.outcome, coefficient.equation))
        lines = tuple(filter(None, header))
        column = columns.setdefault(lines, ResultColumn(lines, result))

        if coefficient and coefficient.parts:
            column.entries |= dict.fromkeys(_reference_before(book, coefficient.parts))
            pieces = list(map(_piece_of, coefficient.parts))
        else:
            pieces = pieces_of("Intercept" if coefficient else str(term))
        row = RowName(renamed[str(term)], None) if term in renamed else _row_name(book, pieces)
        if column.entries.get(row) is not None:  # two terms that read alike must both be shown
            row = RowName(str(term), None)
        shown = (figures[key][i] for key in ("estimate", "conf_low", "conf_high", "p_value"))
        column.entries[row] = Entry(*map(float, shown))
        if "n" in figures:
            column.sizes.add(round(figures["n"][i]))
    return list(columns.values())


def _is_ratio(result: Estimates[Any]) -> bool:
    return isinstance(result._scale, Exponential)


def _row_name(book: Codebook, pieces: Sequence[TermPiece]) -> RowName:
    variables = [
        book.term(name) if level is None else book.variable(name) for name, level in pieces
    ]
    levels = [book.value(name, level) for name, level in pieces if level is not None]
    return RowName(TIMES.join(variables), TIMES.join(levels) if levels else None)


def _piece_of(part: "TermPart") -> TermPiece:
    name = part.column or part.factor
    if _is_condition(part):
        return TermPiece(name)
    if part.level is not None:
        return TermPiece(name, part.level)
    # The columns of a spline, or of a contrast such as Poly, have a suffix that is no level.
    suffix = part.name.removeprefix(part.factor).strip("[]")
    return TermPiece(part.factor, suffix) if suffix else TermPiece(name)


def _is_condition(part: "TermPart") -> bool:
    """True against False needs no rows for its levels."""
    return part.level is True and part.reference is False


def _reference_before(book: Codebook, parts: Sequence["TermPart"]) -> Iterator[RowName]:
    """The reference level of a main effect, which is listed before its other levels."""
    part = parts[0]
    reference = part.reference
    if len(parts) == 1 and reference is not None and not _is_condition(part):
        yield _row_name(book, [TermPiece(part.column or part.factor, reference)])
