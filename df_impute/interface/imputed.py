"""A sequence of completed frames, with the schema and the sample design that they share."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, Concatenate, ParamSpec, TypeVar, cast, overload

from df_impute.errors import DataError, few
from df_impute.estimation.design import Sample
from df_impute.frames import supplied
from df_impute.frames.completed import Completed, Listed
from df_impute.frames.encoding import check_names, encode
from df_impute.frames.libraries import Frame, Library, library_of, names_of
from df_impute.interface.analysis import Analyses
from df_impute.interface.estimators import Columns, Estimator, names_in
from df_impute.interface.schema import Schema

Arguments = ParamSpec("Arguments")
Other = TypeVar("Other")


class MultiplyImputed(Analyses[Frame], Sequence[Frame]):
    """m completed frames, each built on demand in the library of the data.

    `impute` makes one, and so do `from_frames` and `from_long`. The estimators use the declared
    design without being asked.

    Examples
    --------
    >>> import pandas as pd, df_impute as dfi
    >>> imputed = dfi.MultiplyImputed.from_frames([pd.DataFrame({"y": [1, y]}) for y in (2, 3)])
    >>> len(imputed), imputed[1].y.tolist()
    (2, [1, 3])
    """

    def __init__(self, completed: Completed, schema: Schema, sample: Sample) -> None:
        self.completed, self.schema, self.sample = completed, schema, sample

    @staticmethod
    def from_frames(
        frames: Sequence[Other],
        schema: Schema | None = None,
        *,
        key: Columns | None = None,
        original: Other | None = None,
        **declarations: Any,
    ) -> "MultiplyImputed[Other]":
        """Take in imputations that were made elsewhere.

        Parameters
        ----------
        frames : list of frames
        schema : Schema, optional
        key : str or list of str, optional
            The columns that identify a row. By default rows are matched by the declared panel or
            ids, else by the pandas index, else by position.
        original : frame, optional
            The data with its holes. Frames whose observed cells differ from it are refused.
            Without it only the ids and design columns can be checked.
        **declarations
            The keywords of `Schema`, such as ``weights=``.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> first = pd.DataFrame({"id": [1, 2], "y": [5, 6]})
        >>> second = pd.DataFrame({"id": [2, 1], "y": [7, 5]})
        >>> dfi.MultiplyImputed.from_frames([first, second], key="id")[1].y.tolist()
        [5, 7]
        """
        frames = [frames] if hasattr(frames, "columns") else list(frames)  # type: ignore[list-item]
        if not frames:
            raise DataError("from_frames needs at least one frame.")
        schema = (schema or Schema()).extended(**declarations)
        completed = supplied.Supplied(
            frames, schema, None if key is None else names_in(key), original
        )
        first = completed.frames[0]
        check_names([n for n in schema.mentioned if n not in schema.derived], names_of(first))
        sample = Sample.of(schema, encode(first, schema, schema.design_columns))
        return MultiplyImputed(completed, schema, sample)

    @staticmethod
    def from_long(
        long: Other,
        schema: Schema | None = None,
        *,
        imputation: str = "imputation",
        key: Columns = "row",
        **declarations: Any,
    ) -> "MultiplyImputed[Other]":
        """Take in imputations that are stacked in one frame, as `to_long` writes them.

        `imputation` numbers the frames. Number 0, if it has holes that the others fill, is the
        original. The other parameters are those of `from_frames`.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> long = pd.DataFrame({"imp": [1, 1, 2, 2], "id": [1, 2, 1, 2], "y": [5, 6, 5, 7]})
        >>> len(dfi.MultiplyImputed.from_long(long, imputation="imp", key="id"))
        2
        """
        schema = (schema or Schema()).extended(**declarations)
        frames, original = supplied.split_long(long, imputation, schema)
        return MultiplyImputed.from_frames(frames, schema, key=key, original=original)

    def __len__(self) -> int:
        return len(self.completed)

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> "MultiplyImputed[Frame]": ...
    def __getitem__(self, index: int | slice) -> "Frame | MultiplyImputed[Frame]":
        if isinstance(index, slice):
            return self._holding([self[i] for i in range(len(self))[index]])
        if isinstance(index, str):
            raise TypeError(f"Pick a completed frame first, as in imputed[0][{index!r}].")
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There are {len(self)} imputations, numbered from 0.")
        return cast(Frame, self.completed.frame(index % len(self)))

    def __iter__(self) -> Iterator[Frame]:
        return map(self.completed.frame, range(len(self)))

    def __repr__(self) -> str:
        first = self.completed.frame(0)
        shape = f"{len(first):,} rows and {len(first.columns):,} columns"
        return "\n".join([f"MultiplyImputed: {len(self)} frames of {shape}", *self.sample.notes])

    def pipe(
        self,
        function: Callable[Concatenate[Frame, Arguments], Other],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> "MultiplyImputed[Other]":
        """Transform each completed frame with native code.

        Rows that are dropped make a domain: the full sample's strata and PSUs still count.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> imputed = dfi.MultiplyImputed.from_frames([pd.DataFrame({"y": [1, y]}) for y in (2, 3)])
        >>> imputed.pipe(lambda d: d.assign(double=2 * d.y))[1].double.tolist()
        [2, 6]
        """
        frames = []
        for frame in self:
            result = function(frame, *args, **kwargs)
            frames.append(result := library_of(result).own(result))
            if lost := [name for name in self.sample.columns if name not in names_of(result)]:
                raise DataError(f"pipe dropped the design columns {few(lost)}. Keep them.")
        return self._holding(frames)

    def to_long(
        self, *, original: bool = False, imputation: str = "imputation", row: str = "row"
    ) -> Frame:
        """All the frames stacked, with two more columns: which imputation, and which row.

        Imputations count from 1 and rows from 0. With `original`, the data with its holes comes
        first, as imputation 0, which is the form that R's `mice::as.mids` and Stata read.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> imputed = dfi.MultiplyImputed.from_frames([pd.DataFrame({"y": [1, y]}) for y in (2, 3)])
        >>> imputed.to_long().imputation.tolist()
        [1, 1, 2, 2]
        """
        source = getattr(self.completed, "source", None)
        if original and source is None:
            raise DataError("The frame with its holes is not known after pipe or from_frames.")
        return cast(
            Frame, supplied.to_long(list(self), source if original else None, imputation, row)
        )

    @cached_property
    def _library(self) -> Library:
        source = getattr(self.completed, "source", None)
        return library_of(self.completed.frame(0) if source is None else source)

    def _holding(self, frames: Sequence[Any]) -> "MultiplyImputed[Any]":
        if not frames:
            raise IndexError(f"That selects none of the {len(self)} imputations.")
        completed = Listed(frames, self.schema, self.completed.best_guesses)
        return MultiplyImputed(completed, self.schema, self.sample)

    def _estimator(self, by: Columns | None, where: str | None, df: float | None) -> Estimator:
        return Estimator(self.completed, self.schema, self.sample, self._library, by, where, df)
