"""`Schema`: the declarations, with the ways in and out that users call."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from df_impute._frames import codebook_frames, spelling_out
from df_impute._frames.libraries import library_of, names_of
from df_impute._schema import codebook_rows, coercion, json_format
from df_impute._schema.declarations import Declarations, SchemaFields
from df_impute._schema.file_metadata import declarations_from_metadata
from df_impute._validation import pandera_reading, pandera_schemas
from df_impute.errors import SchemaError

if TYPE_CHECKING:
    from pandera.api.dataframe.container import DataFrameSchema
    from pandera.api.dataframe.model import DataFrameModel

AnySchema: TypeAlias = "Schema | DataFrameSchema[Any] | type[DataFrameModel[Any, Any]] | None"


class Schema(SchemaFields):
    """What is known about the questionnaire and the sample design. It cannot be changed.

    In any dict, a tuple of columns may share one entry, and a pattern such as ``"BRRWT*"`` may
    stand for the names that it matches. The schema page of the manual has an example of each
    keyword.

    Parameters
    ----------
    ids : list
        Columns that are carried along and never modelled.
    ordinal : dict or list
        Ordered levels by column, or columns whose own order is right. Under the key "*", or as a
        list in the list, one order serves all the columns that have those levels.
    nominal : list
        Columns whose numbers are only codes.
    numeric : list or dict
        Numbers stored as labels; by column, the number that a label like "99 OR MORE" stands for.
    levels : dict
        The only answers that a column may hold, in no order. Its kind does not change.
    labels : dict
        ``{code: label}`` by column, so that conditions and plots can name a code by its label.
    variable_labels : dict
        What tables call a column, such as "Age in years" for ``RIDAGEYR``.
    filters : dict
        The condition under which a column was asked.
    narrow : dict
        ``{condition: allowed}`` by column: a list of levels or a ``(low, high)`` tuple.
    brackets : dict
        `Brackets` by amount column.
    coarse : dict
        ``{answer: levels}`` by column, for answers that span several of its levels.
    censored : dict
        A top code, or ``(bottom, top)``. Values at or beyond it are drawn anew beyond it.
    bounds : dict
        ``(low, high)`` by column, both included. Each is a number, a column or None.
    rules : list
        Conditions that hold wherever their columns were asked, such as ``"net <= gross"``.
    derived : dict
        The formula of a column that is computed and not drawn.
    skip_values : dict
        What skipped cells hold instead of null: a value, or ``{reason: value}``.
    missing_codes, skip_codes : dict or list
        Codes by column, or a list for all columns. A ``(low, high)`` pair in a list is a range.
    file_codes : dict
        ``{code: label}`` by column, for the codes whose meaning `read` or `from_metadata` took
        from a file. A later declaration of such a code, or of its label, overrides that.
    flags : Flags
        Columns that say why another column is empty.
    invalid : {"raise", "blank"}
        Refuse answers that break a rule, or treat them as missing or skipped.
    weights : str
    strata, psu, fpc : str or list
        The sample design, with one column for each stage.
    replicates : Replicates
    calibration : Calibration
        Known totals that the weights must reproduce. `Survey.calibrate` declares them.
    group : str
        The schools, firms or other groups in which rows are nested.
    panel : (str, str)
        The person and the wave of long panel data.
    constant : dict
        The group or person column within which a column has one value. It is needed only where
        the data cannot show this, as for a question asked in one wave.
    survival : (str, str)
        The follow-up time and the event of a survival outcome, as in Stata's ``stset``.

    Examples
    --------
    >>> import df_impute as dfi
    >>> schema = dfi.Schema(filters={"pay": "employed == 'yes'"}, bounds={"pay": (0, None)})
    >>> schema.filters["pay"]
    "employed == 'yes'"
    """

    _declarations: Declarations

    def __init__(self, **declared: Any) -> None:
        self._hold(Declarations(**declared))

    def to_pandera(
        self, library: Literal["pandas", "polars"] = "pandas", *, completed: bool = False
    ) -> Any:
        """The pandera ``DataFrameSchema`` that `declare` runs.

        Levels and bounds are checks on their columns, and the rules between columns are checks on
        the frame. A polars LazyFrame is collected, so that its values are checked too.

        Parameters
        ----------
        library : {"pandas", "polars"}
        completed : bool
            Check a completed frame: brackets must hold, and no asked cell may be empty.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> checks = dfi.Schema(bounds={"age": (0, 120)}).to_pandera()
        >>> checks.validate(pd.DataFrame({"age": [30, None]})).shape
        (2, 1)
        """
        return pandera_schemas.build(self._declarations, library, completed)

    def to_json(self) -> str:
        """The schema as JSON text, with a format version.

        Examples
        --------
        >>> import df_impute as dfi
        >>> '"format": 1' in dfi.Schema(ids=["person"]).to_json()
        True
        """
        return json_format.to_json(self._declarations)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote. Nothing in the text is run as code.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.Schema.from_json(dfi.Schema(ids=["person"]).to_json()).ids
        ('person',)
        """
        return cls(**json_format.from_json(text))

    def to_codebook(
        self, library: Literal["pandas", "polars"] = "pandas", *, columns: Iterable[Any] = ()
    ) -> Any:
        """The schema as a frame of text with one row for each column, to keep in a spreadsheet.

        Parameters
        ----------
        library : {"pandas", "polars"}
        columns : list, optional
            Give these a row too, in this order, even if nothing is declared about them.

        Examples
        --------
        >>> import df_impute as dfi
        >>> schema = dfi.Schema(missing_codes={"pay": [7, (97, 99)]}, weights="w")
        >>> schema.to_codebook()[["column", "role", "missing_codes"]].fillna("")
          column    role missing_codes
        0      w  weight
        1    pay           7; 97 to 99
        """
        rows = codebook_rows.to_rows(self._declarations, coercion.names(columns))
        return codebook_frames.as_frame(rows, library)

    @classmethod
    def from_codebook(cls, frame: Any) -> Self:
        """Read a pandas or polars frame with the headings of `to_codebook`.

        Only "column" is required, and headings of your own are left aside.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> rows = {"column": ["health"], "kind": ["ordinal"], "levels": ["poor; fair; good"]}
        >>> dfi.Schema.from_codebook(pd.DataFrame(rows)).ordinal
        {'health': ('poor', 'fair', 'good')}
        """
        return cls(**codebook_rows.from_rows(codebook_frames.cell_texts(frame)))

    @classmethod
    def from_metadata(cls, metadata: Any) -> Self:
        """A schema from the metadata that pyreadstat gives for an SPSS or Stata file.

        It reads the labels and codes as `df_impute.read` does. That function also sees the data,
        and so is better at telling categories from amounts with a few labels.

        Examples
        --------
        >>> import df_impute as dfi, pyreadstat
        >>> frame, metadata = pyreadstat.read_sav("gss.sav", user_missing=True)  # doctest: +SKIP
        >>> survey = frame.mi.declare(dfi.Schema.from_metadata(metadata))  # doctest: +SKIP
        """
        return cls(**declarations_from_metadata(metadata))

    def __repr__(self) -> str:
        return repr(self._declarations)

    @classmethod
    def _of(cls, declarations: Declarations) -> Self:
        schema = cls.__new__(cls)
        schema._hold(declarations)
        return schema

    def _hold(self, declarations: Declarations) -> None:
        values = {field.name: getattr(declarations, field.name) for field in fields(self)}
        coercion.assign(self, _declarations=declarations, **values)

    def _extended(self, other: Any = None, /, **declared: Any) -> Self:
        if isinstance(other, Schema):
            other = other._declarations
        return self._of(self._declarations.extended(other, **declared))


def with_declarations(
    frame: Any, schema: Schema, added: AnySchema, declarations: Mapping[str, Any]
) -> tuple[Any, Schema]:
    """A frame and its schema after ``declare(added, **declarations)``.

    `added` may be the user's own pandera schema, whose parsers can change the frame.
    """
    given: Any = added
    if pandera_reading.is_pandera(given):
        frame, given = pandera_reading.adopt(given, library_of(frame).own(frame))
    if isinstance(given, Schema):
        given = given._declarations
    if isinstance(given, Declarations):
        given = spelling_out.for_frame(given, schema._declarations, frame)
    schema = schema._extended(given)
    keywords = spelling_out.for_frame(Declarations(**declarations), schema._declarations, frame)
    # An explicit invalid="raise" is the default, and so is not among the declared keywords.
    explicit = {key: declarations[key] for key in declarations.keys() & {"invalid"}}
    return frame, schema._extended(**keywords.declared() | explicit)


def declared_on(frame: Any, schema: Schema | None, declarations: Mapping[str, Any]) -> Schema:
    """The same where no pandera schema is taken, so that the frame stays as it is."""
    if schema is not None and not isinstance(schema, Schema):
        raise SchemaError(f"Expected a dfi.Schema, and got {type(schema).__name__}.")
    return with_declarations(frame, Schema(), schema, declarations)[1]


def after_pipe(schema: Schema, before: Any, after: Any) -> Schema:
    """Without the descriptions of the columns that a function of the user's has dropped.

    Beside a new column, one that is gone may have been renamed, and must not lose its codes.
    """
    old = set(names_of(before))
    new = set(names_of(library_of(after).own(after)))
    if not new < old:
        return schema
    return Schema._of(schema._declarations.without(old - new - {*schema.derived}))
