"""A sequence of completed frames, with the schema and the sample design that they share."""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Concatenate, Literal, ParamSpec, TypeVar, cast, overload

from df_impute import memory
from df_impute.errors import DataError, few
from df_impute.estimation.design import Sample
from df_impute.frames import advice, layouts, supplied
from df_impute.frames.completed import Completed, Drawn, Listed
from df_impute.frames.encoding import check_names
from df_impute.frames.libraries import Frame, Library, library_of, names_of
from df_impute.imputation.convergence import unmixed
from df_impute.interface import display
from df_impute.interface.analysis import Analyses
from df_impute.interface.checking import Checking
from df_impute.interface.diagnostics import counted, filled_columns
from df_impute.interface.doubting import Doubting
from df_impute.interface.estimators import Columns, Estimator, names_in
from df_impute.interface.resuming import resumed
from df_impute.interface.schema import Schema
from df_impute.interface.sensitivity import Sensitivity
from df_impute.interface.surface import internal

Arguments = ParamSpec("Arguments")
Other = TypeVar("Other")


@internal("completed", "count", "index", "sample")
class MultiplyImputed(
    Analyses[Frame], Checking[Frame], Doubting[Frame], Sensitivity[Frame], Sequence[Frame]
):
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
            Without it only the ids, strata and PSUs can be checked. Weights may differ.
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
        advice.check_supplied(first, schema)
        return MultiplyImputed(completed, schema, supplied.sample_of(completed))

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
            return self._some(range(len(self))[index])
        if isinstance(index, str):
            raise TypeError(f"Pick a completed frame first, as in imputed[0][{index!r}].")
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There are {len(self)} imputations, numbered from 0.")
        return cast(Frame, self.completed.frame(index % len(self)))

    def __iter__(self) -> Iterator[Frame]:
        return map(self.completed.frame, range(len(self)))

    def __repr__(self) -> str:
        return display.as_text(*self._shown())

    def _repr_html_(self) -> str:
        return display.as_html(*self._shown())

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
        frames, drawn = [], self.completed.run.rows if isinstance(self.completed, Drawn) else ()
        for frame in self:
            result = function(frame, *args, **kwargs)
            frames.append(result := library_of(result).own(result))
            if len(frames) == 1:
                # Frames share the columns that nothing changed, so only the others surely count.
                self._require_room("pipe", result, [n for n in names_of(result) if n in drawn])
            if lost := [name for name in self.sample.columns if name not in names_of(result)]:
                raise DataError(f"pipe dropped the design columns {few(lost)}. Keep them.")
        return self._holding(frames)

    def resume(
        self, iterations: int = 10, *, method: Any = None, n_jobs: int | None = None
    ) -> "MultiplyImputed[Frame]":
        """Run the chains for more sweeps. The result is that of one longer run.

        Parameters
        ----------
        iterations : int
        method : optional
            As it was given to `impute`. It is needed only after `load`, and only if it was an
            object or a function, which a file cannot hold.
        n_jobs : int, optional

        Examples
        --------
        >>> import df_impute as dfi
        >>> survey = dfi.datasets.household_survey(300)
        >>> longer = survey.impute(m=2, seed=1, iterations=2).resume(3)
        >>> longer[0].equals(survey.impute(m=2, seed=1, iterations=5)[0])
        True
        """
        drawn = resumed(self.completed, iterations, method, n_jobs)
        return MultiplyImputed(drawn, self.schema, self.sample)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file for `df_impute.load`, with the schema, the design, the seed and traces.

        An earlier file at `path` is replaced only once the new one is complete.

        Examples
        --------
        >>> import df_impute as dfi
        >>> path = getfixture("tmp_path") / "survey.dfi"
        >>> dfi.datasets.household_survey(300).impute(m=2, seed=1).save(path)
        >>> len(dfi.load(path))
        2
        """
        from df_impute.interface.keeping import save

        save(self, path)

    def to_long(
        self,
        layout: Literal["mice", "stata"] | None = None,
        *,
        original: bool = False,
        imputation: str = "imputation",
        row: str = "row",
    ) -> Frame:
        """All the frames stacked, with two more columns: which imputation, and which row.

        Parameters
        ----------
        layout : {"mice", "stata"}, optional
            The form for R's ``mice::as.mids`` (``.imp`` and ``.id``), or for Stata's ``mi import
            flong`` (``mi_m`` and ``mi_id``). Imputation 0 is the data with nulls in its holes,
            and rows count from 1. The other parameters do not apply.
        original : bool
            Put the data first, as imputation 0, as it was given. Numbers that marks for no answer
            had made text come as numbers, as in the completed frames.
        imputation, row : str
            The new columns' names. Imputations count from 1 and rows from 0.

        Examples
        --------
        >>> import pandas as pd, df_impute as dfi
        >>> imputed = dfi.MultiplyImputed.from_frames([pd.DataFrame({"y": [1, y]}) for y in (2, 3)])
        >>> imputed.to_long().imputation.tolist()
        [1, 1, 2, 2]
        """
        source = self.completed.source
        if (original or layout) and source is None:
            raise DataError("The frame with its holes is not known after pipe or from_frames.")
        self._require_room("to_long", self[0])
        if original and isinstance(self.completed, Drawn):
            source = self.completed.stackable_source()
        if layout is None:
            long = supplied.to_long(list(self), source if original else None, imputation, row)
        else:
            long = layouts.laid_out(self.completed, self.schema, layout)
        return cast(Frame, long)

    @cached_property
    def _library(self) -> Library:
        source = self.completed.source
        return library_of(self.completed.frame(0) if source is None else source)

    def _shown(self) -> tuple[str, dict[str, list[Any]], list[str]]:
        first, columns, notes = self.completed.frame(0), {}, list(self.sample.notes)
        shape = f"{counted(len(first), 'row')} and {counted(len(first.columns), 'column')}"
        if isinstance(self.completed, Drawn) and (run := self.completed.run).methods:
            shape += f"; seed {run.settings['seed']}, {counted(run.sweeps, 'sweep')}"
            columns = filled_columns(run)
            if names := unmixed(run):
                notes.append(f"Not mixed: {few(names)}. Go on with resume().")
            if names := list(advice.left_out(self.completed.validated)):
                notes.append(f"Not modelled, as ids, free text or objects: {few(names)}.")
        return f"MultiplyImputed: {counted(len(self), 'frame')} of {shape}", columns, notes

    def _some(self, chosen: range) -> "MultiplyImputed[Frame]":
        drawn = self.completed
        # The first few imputations are those of a smaller run, so they keep its record.
        if isinstance(drawn, Drawn) and chosen and chosen == range(len(chosen)):
            run = replace(drawn.run, chains=drawn.run.chains[: len(chosen)])
            fewer = Drawn(drawn.source, drawn.schema, drawn.validated, drawn.request, run)
            return MultiplyImputed(fewer, self.schema, self.sample)
        return self._holding([self[i] for i in chosen])

    def _require_room(self, verb: str, frame: Any, names: Sequence[str] | None = None) -> None:
        """Refuse if m copies of these columns, by default all, cannot fit."""
        library = library_of(frame)
        size = len(self) * sum(map(library.size, library.columns(frame, names).values()))
        remedy = "Take one frame at a time, as in `for frame in imputed`, or use pool."
        memory.require(size, f"{verb} holds all {len(self)} frames at once, which", remedy)

    def _holding(self, frames: Sequence[Any]) -> "MultiplyImputed[Any]":
        if not frames:
            raise IndexError(f"That selects none of the {len(self)} imputations.")
        completed = Listed(frames, self.schema, self.completed.best_guesses)
        completed.omissions = self.completed.omissions
        return MultiplyImputed(completed, self.schema, self.sample)

    def _estimator(self, by: Columns | None, where: str | None, df: float | None) -> Estimator:
        return Estimator(self.completed, self.schema, self.sample, self._library, by, where, df)
