"""What every verb of `Survey` works on. The verbs are grouped by subject in other files."""

from typing import Generic, cast

from df_impute.estimation.design import Sample
from df_impute.frames import stops
from df_impute.frames.libraries import Frame, library_of
from df_impute.frames.validation import validate
from df_impute.interface.schema import AnySchema, Schema, with_declarations


class Declared(Generic[Frame]):
    def __init__(self, data: Frame, schema: AnySchema = None) -> None:
        if not isinstance(schema, Schema):
            data, schema = with_declarations(data, Schema(), schema, {})
        # The schema of an old file may be used again, but new data is read as it is today.
        self._schema = schema.extended() if schema.verbatim else schema
        self._frame = library_of(data).own(data)
        self._validated = validate(self._frame, self._schema)
        stops.check_units(self._validated.reading.table, self._schema)
        self._sample = Sample.of(self._schema, self._validated.reading.table)

    @property
    def data(self) -> Frame:
        """The frame as it was given."""
        return cast(Frame, library_of(self._frame).own(self._frame))

    @property
    def schema(self) -> Schema:
        return self._schema
