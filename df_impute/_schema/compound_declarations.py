"""The declarations that need more than one value: brackets, flag columns, replicate weights."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from df_impute._arrays.columns import Label
from df_impute._schema import coercion
from df_impute.errors import SchemaError, suggestion


def is_pattern(name: str) -> bool:
    """The name has wildcards, and may stand for several columns."""
    return "*" in name or "?" in name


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
        The flag column of each flagged column. ``{"*": "*_"}`` pairs every X with its X_.
    missing, skipped : list
        The flags for nonresponse and for a question that was not asked. Any other flag leaves the
        cell as it is. The defaults are those of the US Consumer Expenditure Survey.
    imputed : str or number, optional
        The flag that `write` gives to an imputed cell. By default "F", as in that survey, or
        among numbers the next one that is free.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.Flags({"IRAX": "IRAX_"}).skipped
    ('A',)
    """

    columns: Mapping[str, str]
    missing: Sequence[Label] = ("B", "C")
    skipped: Sequence[Label] = ("A",)
    imputed: Label | None = None

    def __post_init__(self) -> None:
        coercion.assign(
            self,
            columns=coercion.by_column(self.columns, coercion.name),
            missing=coercion.labels(self.missing),
            skipped=coercion.labels(self.skipped),
            imputed=None if self.imputed is None else coercion.label(self.imputed),
        )
        if self.imputed in (*self.missing, *self.skipped):
            raise SchemaError(f"imputed={self.imputed!r} already flags an empty cell. Use another.")


@dataclass(frozen=True)
class Replicates:
    """Replicate weights, from which standard errors are computed.

    Parameters
    ----------
    columns : list of str, or a pattern such as "BRRWT*"
        The replicate weights, on the scale of the main weight. Some may be negative. A file may
        have blanks in place of all its zeros.
    kind : {"brr", "fay", "sdr", "jackknife", "bootstrap"}
        "sdr" is successive difference replication, as in the American Community Survey.
    factors : bool
        The columns hold factors around 1, which are yet to be multiplied by the main weight.
    rho : float, optional
        Fay's coefficient.
    scale : float, optional
        The factor on the sum of squares, where it is not the usual one for `kind`.
    scales : list of float, optional
        A further factor for each replicate, as a stratified jackknife needs.
    df : float, optional
        The design's degrees of freedom, where the data's documentation gives them.
    mse : bool, optional
        Take deviations from the full-sample estimate, not from the mean of the replicates. That is
        the default for "sdr" only.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.Replicates([f"BRRWT{i}" for i in range(1, 97)], kind="fay", rho=0.5).kind
    'fay'
    """

    columns: Sequence[str]
    kind: Literal["brr", "fay", "sdr", "jackknife", "bootstrap"]
    _: KW_ONLY
    factors: bool = False
    rho: float | None = None
    scale: float | None = None
    scales: Sequence[float] | None = None
    df: float | None = None
    mse: bool | None = None

    def __post_init__(self) -> None:
        columns = coercion.names(self.columns)
        scales: Any = None if self.scales is None else tuple(map(float, self.scales))
        mse = self.kind == "sdr" if self.mse is None else bool(self.mse)
        coercion.assign(self, columns=columns, scales=scales, mse=mse)
        kinds = ("brr", "fay", "sdr", "jackknife", "bootstrap")
        if self.kind not in kinds:
            raise SchemaError(
                f"No replicates of kind {self.kind!r}. {suggestion(self.kind, kinds)}"
            )
        is_counted = not any(map(is_pattern, columns))
        if is_counted and len(columns) < 2:
            raise SchemaError("Replicates needs a list of at least two weight columns.")
        if not isinstance(self.factors, bool):
            raise SchemaError("factors= is True or False. A factor on the variance goes in scale=.")
        if (self.kind == "fay") != (self.rho is not None) or not 0 <= (self.rho or 0) < 1:
            raise SchemaError('kind="fay", and no other kind, needs rho= between 0 and 1.')
        if is_counted and scales is not None and len(scales) != len(columns):
            raise SchemaError(f"scales= has {len(scales)} factors for {len(columns)} replicates.")
        if any(given is not None and not given > 0 for given in (self.scale, self.df)):
            raise SchemaError("scale= and df= of Replicates must be positive.")
