"""Where the m completed frames come from: a run of chains, or a list that we were given."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from df_impute._arrays.columns import ArrayTable
from df_impute._data_checks import fatal_checks
from df_impute._frames.decoding import Writer
from df_impute._frames.encoding import check_names, encode
from df_impute._frames.libraries import Labels, library_of, names_of
from df_impute._imputation.omitted_predictors import Omissions
from df_impute._imputation.request import Request
from df_impute._imputation.run import Run
from df_impute._runtime import memory
from df_impute._schema.declarations import Declarations
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute._validation.validation import Validated
from df_impute.errors import DataError, few


class Completed(Protocol):
    schema: Declarations
    source: Any  # the frame with its holes, or None if that is not known

    @property
    def best_guesses(self) -> bool:
        """The cells are single best guesses, which must not be pooled."""

    @property
    def omissions(self) -> Omissions:
        """What the imputation models did not see, as far as that is known."""

    def __len__(self) -> int: ...

    def frame(self, i: int) -> Any:
        """Completed frame `i`, in the user's library. The caller may change it."""

    def table(self, i: int, names: Iterable[str]) -> ArrayTable:
        """These columns of completed frame `i`, as arrays."""


class Drawn:
    """The frame with its holes, stored once, and the cells that each chain drew."""

    def __init__(
        self, source: Any, schema: Declarations, validated: Validated, request: Request, run: Run
    ) -> None:
        self.source = source
        self.schema = schema
        self.validated = validated
        self.request = request
        self.run = run
        self._writer = Writer(source, validated.reading.table)

    @property
    def best_guesses(self) -> bool:
        return self.run.best_guesses

    @cached_property
    def omissions(self) -> Omissions:
        unmodelled = unmodelled_columns(self.validated)
        omissions = Omissions.of(self.run, self.schema, self.request, unmodelled)
        # The columns of by= inform every draw, whether or not they are among the predictors.
        by = self.run.settings.get("by") or ()
        return replace(omissions, tied={name: {*x, *by} for name, x in omissions.tied.items()})

    def with_run(self, run: Run) -> "Drawn":
        """The same frame with other draws."""
        return Drawn(self.source, self.schema, self.validated, self.request, run)

    def __len__(self) -> int:
        return len(self.run.chains)

    def frame(self, i: int) -> Any:
        return self._writer.write(self.run.column(i, name) for name in self._rewritten)

    def stackable_source(self) -> Any:
        """The frame with its holes, and with numbers where the completed frames replace text."""
        recorded = self.validated.reading.table.values()
        as_numbers = [column for column in recorded if column.replaces_text]
        return self._writer.write(as_numbers, keep_tags=True)

    def table(self, i: int, names: Iterable[str]) -> ArrayTable:
        names = list(names)
        check_names(names, [*names_of(self.source), *self.run.table])
        carried = [name for name in names if name not in self.run.table]
        found = encode(self.source, self.schema, carried) if carried else {}
        return {name: found.get(name) or self.run.column(i, name) for name in names}

    @cached_property
    def _rewritten(self) -> list[str]:
        """The columns with drawn cells, and those with codes or blanks to be turned into nulls."""
        return [name for name in self.run.table if name in self.run.rows or not self._stands(name)]

    def _stands(self, name: str) -> bool:
        """The frame's own column is already the completed one."""
        reading = self.validated.reading
        stored = reading.stored.get(name)
        if stored is None:  # a derived column that the frame lacks
            return False
        values = self.run.table[name].values
        is_null = stored.codes < 0 if isinstance(stored, Labels) else np.isnan(stored.values)
        is_unchanged = values == reading.table[name].values
        return bool(np.where(np.isnan(values), is_null, is_unchanged).all())


class Listed:
    """Completed frames that are held whole."""

    source: Any = None
    omissions = Omissions()
    is_checked = False  # for codes

    def __init__(
        self, frames: Sequence[Any], schema: Declarations, best_guesses: bool = False
    ) -> None:
        self.frames = frames
        self.schema = schema
        self.best_guesses = best_guesses

    def __len__(self) -> int:
        return len(self.frames)

    def frame(self, i: int) -> Any:
        return library_of(self.frames[i]).own(self.frames[i])

    def table(self, i: int, names: Iterable[str]) -> ArrayTable:
        return encode(self.frames[i], self.schema, list(names))


def some(completed: Completed, chosen: range) -> Completed:
    """The imputations at these positions."""
    if not chosen:
        raise IndexError(f"That selects none of the {len(completed)} imputations.")
    # The first few imputations are those of a smaller run, so they keep its record.
    if isinstance(completed, Drawn) and chosen == range(len(chosen)):
        first = completed.run.chains[: len(chosen)]
        return completed.with_run(replace(completed.run, chains=first))
    return _listed_like(completed, [completed.frame(i) for i in chosen])


def piped(
    completed: Completed, function: Callable[[Any], Any], design_columns: Sequence[str]
) -> Completed:
    """Each frame after a function of the user's, which must keep the design columns."""
    drawn = completed.run.rows if isinstance(completed, Drawn) else ()
    frames = []
    for i in range(len(completed)):
        result = function(completed.frame(i))
        result = library_of(result).own(result)
        frames.append(result)
        names = names_of(result)
        if i == 0:
            # Frames share the columns that nothing changed, so only the others surely count.
            require_room("pipe", len(completed), result, [name for name in names if name in drawn])
        if lost := [name for name in design_columns if name not in names]:
            raise DataError(f"pipe dropped the design columns {few(lost)}. Keep them.")
    return _listed_like(completed, frames)


def require_room(verb: str, m: int, frame: Any, names: Sequence[str] | None = None) -> None:
    """Refuse if m copies of these columns, by default all, cannot fit in memory."""
    library = library_of(frame)
    size = m * sum(map(library.size, library.columns(frame, names).values()))
    remedy = "Take one frame at a time, as in `for frame in imputed`, or use pool."
    memory.require(size, f"{verb} holds all {m} frames at once, which", remedy)


def _listed_like(completed: Completed, frames: Sequence[Any]) -> Listed:
    listed = Listed(frames, completed.schema, completed.best_guesses)
    listed.omissions = completed.omissions
    return listed


def check_unseen_columns(completed: Completed, schema: Declarations, names: Sequence[str]) -> None:
    """Look for codes in those columns of an analysis that no earlier step has looked at."""
    if schema.verbatim:
        fatal_checks.check_units(completed.table(0, [*schema.strata, *schema.nesting]), schema)
    if isinstance(completed, Drawn):
        unseen = [name for name in names if schema.verbatim or name in completed.request.exclude]
        fatal_checks.check_codes(completed.table(0, unseen).values(), schema)
    elif isinstance(completed, Listed) and not completed.is_checked:
        # `pipe` may have dropped the neighbours of a real 99, and no declaration can follow it.
        fatal_checks.check_codes(completed.table(0, names).values(), schema, only_warn=True)
