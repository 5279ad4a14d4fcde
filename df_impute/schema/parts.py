"""The declarations that need more than one value: brackets, flag columns, replicate weights."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from df_impute.errors import SchemaError, suggestion
from df_impute.schema import coercion
from df_impute.table import Label


@dataclass(frozen=True)
class Brackets:
    """Where respondents who gave no amount said which range it lies in.

    A range is closed below and open above. Ranges may overlap.

    Parameters
    ----------
    column : str, optional
        The column that holds the chosen bracket.
    ranges : dict, optional
        ``(low, high)`` for each of its answers, with None for an open end.
    lower, upper : str, optional
        Instead of `column`: columns that hold the ends, as unfolding questions leave them.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.Brackets("pay_band", {"low": (0, 1500), "high": (1500, None)}).columns
    ('pay_band',)
    >>> dfi.Brackets(lower="pay_from", upper="pay_to").columns
    ('pay_from', 'pay_to')
    """

    column: str | None = None
    ranges: Mapping[Any, tuple[float | None, float | None]] = field(default_factory=dict)
    _: KW_ONLY
    lower: str | None = None
    upper: str | None = None

    def __post_init__(self) -> None:
        coercion.assign(
            self,
            column=coercion.optional_name(self.column),
            lower=coercion.optional_name(self.lower),
            upper=coercion.optional_name(self.upper),
            ranges=coercion.keyed(self.ranges, coercion.number_range),
        )
        by_label = self.column is not None
        by_ends = self.lower is not None or self.upper is not None
        if by_label == by_ends or by_label != bool(self.ranges):
            raise SchemaError(
                "Write Brackets(column, {answer: (low, high)}) or Brackets(lower=..., upper=...)."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in (self.column, self.lower, self.upper) if name is not None)


@dataclass(frozen=True)
class Flags:
    """Columns that say why another column is empty.

    Parameters
    ----------
    columns : dict
        The flag column of each flagged column.
    missing, skipped : list
        The flags for nonresponse and for a question that was not asked. Any other flag leaves the
        cell as it is. The defaults are those of the US Consumer Expenditure Survey.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.Flags({"IRAX": "IRAX_"}).skipped
    ('A',)
    """

    columns: Mapping[str, str]
    missing: Sequence[Label] = ("B", "C")
    skipped: Sequence[Label] = ("A",)

    def __post_init__(self) -> None:
        coercion.assign(
            self,
            columns=coercion.by_column(self.columns, coercion.name),
            missing=coercion.labels(self.missing),
            skipped=coercion.labels(self.skipped),
        )


@dataclass(frozen=True)
class Replicates:
    """Replicate weights, from which standard errors are computed.

    Parameters
    ----------
    columns : list of str
        The replicate weights, each already multiplied by the main weight.
    kind : {"brr", "fay", "jackknife", "bootstrap"}
    rho : float, optional
        Fay's coefficient.
    scale : float, optional
        The factor on the sum of squares, where it is not the usual one for `kind`.
    scales : list of float, optional
        A further factor for each replicate, as a stratified jackknife needs.
    df : float, optional
        The design's degrees of freedom, where the data's documentation gives them.
    mse : bool
        Take deviations from the full-sample estimate, not from the mean of the replicates.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.Replicates([f"BRRWT{i}" for i in range(1, 97)], kind="fay", rho=0.5).kind
    'fay'
    """

    columns: Sequence[str]
    kind: Literal["brr", "fay", "jackknife", "bootstrap"]
    _: KW_ONLY
    rho: float | None = None
    scale: float | None = None
    scales: Sequence[float] | None = None
    df: float | None = None
    mse: bool = False

    def __post_init__(self) -> None:
        columns = coercion.names(self.columns)
        scales: Any = None if self.scales is None else tuple(map(float, self.scales))
        coercion.assign(self, columns=columns, scales=scales)
        kinds = ("brr", "fay", "jackknife", "bootstrap")
        if self.kind not in kinds:
            raise SchemaError(
                f"No replicates of kind {self.kind!r}. {suggestion(self.kind, kinds)}"
            )
        if len(columns) < 2:
            raise SchemaError("Replicates needs a list of at least two weight columns.")
        if (self.kind == "fay") != (self.rho is not None) or not 0 <= (self.rho or 0) < 1:
            raise SchemaError('kind="fay", and no other kind, needs rho= between 0 and 1.')
        if scales is not None and len(scales) != len(columns):
            raise SchemaError(f"scales= has {len(scales)} factors for {len(columns)} replicates.")
        if any(given is not None and not given > 0 for given in (self.scale, self.df)):
            raise SchemaError("scale= and df= of Replicates must be positive.")
