"""Turn a schema's patterns and shared level orders into entries for the columns of a frame."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from df_impute._arrays.columns import Label, label_key
from df_impute._frames import column_reading
from df_impute._frames.label_content import Content
from df_impute._frames.libraries import Labels, Numbers, library_of, names_of
from df_impute._schema import name_patterns
from df_impute._schema.declarations import Declarations
from df_impute.errors import SchemaError, few, warn

_MOST_LEVELS = 100  # a column with more different values is no scale


def for_frame(added: Declarations, earlier: Declarations, frame: Any) -> Declarations:
    """`added`, with the frame's own names. `earlier` is what was declared before."""
    if not name_patterns.open_patterns(added):
        return added
    frame = library_of(frame).own(frame)
    scales = _Scales(frame, added, earlier)
    return name_patterns.spelled_out(added, names_of(frame), scales.columns_with)


class _Scales:
    """The answers that each column of a frame holds, to be compared with a list of levels."""

    def __init__(self, frame: Any, added: Declarations, earlier: Declarations) -> None:
        self.frame = frame
        self.added = added
        self.earlier = earlier

    def columns_with(self, levels: Sequence[Label]) -> list[str]:
        wanted = set(map(label_key, levels))
        found = []
        nearly = {}
        for name, answers in self._answers.items():
            strays = [answer for answer in answers if label_key(answer) not in wanted]
            if len(strays) == len(answers):  # the order may be given by value labels
                labels = self._schema.labels.get(name, {})
                named = [labels.get(answer, answer) for answer in answers]
                strays = [label for label in named if label_key(label) not in wanted]
            if not strays and len(answers) > 1:
                found.append(name)
            elif len(strays) == 1 and isinstance(strays[0], str) and len(answers) > len(wanted):
                nearly[name] = strays[0]
        if nearly:
            warn(
                f"{few(nearly)} has the levels {few(levels)}, but also "
                f"{few(dict.fromkeys(nearly.values()))}, and so is not ordered. If that is no "
                "answer, declare it in missing_codes= too."
            )
        if not found:
            raise SchemaError(
                f"No column has just the levels {few(levels, 8)}. Check the spelling."
            )
        return found

    @cached_property
    def _schema(self) -> Declarations:
        """All but the orders. Codes may come in the same call, and by patterns of their own."""
        others = Declarations(**self.added.declared() | {"ordinal": None})
        return self.earlier.extended(for_frame(others, self.earlier, self.frame))

    @cached_property
    def _answers(self) -> dict[str, list[Label]]:
        """The different answers of each column that has few."""
        schema = self._schema
        library = library_of(self.frame)
        found = {}
        for name, series in library.columns(self.frame).items():
            stored = library.read(series)
            if stored is None or name in (*schema.ids, *schema.design_columns):
                continue
            answers = _held_answers(name, column_reading.restored(stored), schema)
            if len(answers) <= _MOST_LEVELS:
                found[name] = answers
        return found


def _held_answers(name: str, stored: Numbers | Labels, schema: Declarations) -> list[Label]:
    is_code = np.logical_or(*column_reading.coded(stored, schema, name))
    is_code |= column_reading.matching(stored, list(schema.coarse.get(name, {})))
    if isinstance(stored, Numbers):
        values = stored.values[~is_code & ~np.isnan(stored.values)]
        return list(np.unique(values)[: _MOST_LEVELS + 1].tolist())
    places = stored.codes[~is_code & (stored.codes >= 0)]
    counts = np.bincount(places, minlength=len(stored.labels))
    return Content(name, stored, counts, schema).used
