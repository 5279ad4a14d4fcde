"""The columns of a model's terms, for any rows of a chain's current or candidate values.

Every plan imports this module, so formulaic is not loaded here.
"""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple, Self, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._schema.binding import Binder
from df_impute._schema.expressions import Node, call, constant
from df_impute._schema.three_valued_logic import Cells, number
from df_impute.errors import DataError

if TYPE_CHECKING:
    from df_impute._formulas.frozen_factors import FrozenFactor
    from df_impute._formulas.survival_outcome import SurvivalOutcome

# A "category" node makes a column of numbers count as levels.
Piece: TypeAlias = "Node | FrozenFactor"
Term: TypeAlias = tuple[Piece, ...]  # a product

_MOST_COLUMNS_OF_A_TERM = 300


@dataclass(frozen=True)
class StatedModel:
    """A model that the draws must be compatible with.

    Attributes
    ----------
    terms : without the constant. Those with random slopes are among them.
    group : the column after the bar in ``(x | school)``.
    slopes : the terms before the bar.
    strata : the groups of a Cox model that have a baseline hazard of their own.
    """

    outcome: "Piece | SurvivalOutcome"
    terms: tuple[Term, ...]
    family: str | None = None
    group: str | None = None
    slopes: tuple[Term, ...] = ()
    strata: tuple[Piece, ...] = ()


class _PieceColumn(NamedTuple):
    """One column of a piece. A node is bound to the table, and has only one."""

    piece: Piece
    place: int = 0


class ModelColumns:
    """Terms expanded into columns, with dummies for categories. There is no constant.

    The columns may be collinear, so fit them with a ridge.

    Attributes
    ----------
    names : the frame's columns that the terms read.
    """

    def __init__(self, terms: Sequence[Term], binder: Binder) -> None:
        products = [product for term in terms for product in _expanded(term, binder)]
        self._hold(list(dict.fromkeys(products)))

    def __len__(self) -> int:
        return len(self._products)

    def reading(self, names: Collection[str]) -> Ints:
        """The places of the columns that read any of these columns of the frame."""
        reads = [
            any(name in names for part in product for name in part.piece.names)
            for product in self._products
        ]
        return np.flatnonzero(reads)

    def places_of(self, other: "ModelColumns") -> list[int]:
        """Where the columns of some of the same terms are among these."""
        return [self._products.index(product) for product in other._products]

    def only(self, places: Ints) -> Self:
        """The columns at these places."""
        part = copy.copy(self)
        part._hold([self._products[place] for place in places])
        return part

    def values(self, cells: Mapping[str, Cells], n_rows: int) -> Floats:
        """(columns, rows), with NaN where a term is undefined or a value is not there.

        `cells` holds some rows of each column in `names`, as a chain's `View` does.
        """
        evaluated = {piece: _evaluate(piece, cells) for piece in self._pieces}
        columns = np.empty((len(self), n_rows))
        for column, product in zip(columns, self._products, strict=True):
            column[:] = reduce(np.multiply, [evaluated[piece][place] for piece, place in product])
        return columns

    def _hold(self, products: list[tuple[_PieceColumn, ...]]) -> None:
        self._products = products
        self._pieces = list(dict.fromkeys(part.piece for product in products for part in product))
        self.names = list(dict.fromkeys(name for piece in self._pieces for name in piece.names))


def _evaluate(piece: Piece, cells: Mapping[str, Cells]) -> Floats:
    if isinstance(piece, Node):
        return number(piece, cells).values[None]
    return piece.values(cells)


def _expanded(term: Term, binder: Binder) -> list[tuple[_PieceColumn, ...]]:
    """Every product of one column from each piece."""
    # A main effect drops its first dummy. A product keeps them all, whatever its margins.
    dropped = 1 if len(term) == 1 else 0
    products: list[tuple[_PieceColumn, ...]] = [()]
    for piece in term:
        parts = _columns_of(piece, binder, dropped)
        if len(products) * len(parts) > _MOST_COLUMNS_OF_A_TERM:
            raise DataError(
                f"A term of analysis= makes over {_MOST_COLUMNS_OF_A_TERM} columns, which is the "
                "limit. Merge levels, or cross fewer columns."
            )
        products = [(*product, part) for product in products for part in parts]
    return products


def _columns_of(piece: Piece, binder: Binder, dropped: int) -> list[_PieceColumn]:
    if not isinstance(piece, Node):
        first = dropped if piece.is_categorical else 0
        return [_PieceColumn(piece, place) for place in range(first, piece.width)]
    node = piece.args[0] if piece.op == "category" else piece
    if node.op == "column":
        column = binder.column(node.value)
        if column.kind.has_levels or piece.op == "category":
            levels = column.support[dropped:].tolist()
            return [_PieceColumn(call("==", node, constant(level))) for level in levels]
    return [_PieceColumn(binder.number(node))]
