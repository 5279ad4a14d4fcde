"""A schema as a table with one row for each column, which a team can keep in a spreadsheet.

The common declarations have a heading each. Any other goes under "other", as in a schema's JSON: in
its column's row, or in the row "*" if it is about the whole survey.
"""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from df_impute._schema import codebook_cells as cells
from df_impute._schema import json_format
from df_impute._schema.declarations import Declarations
from df_impute._schema.keywords import ALL_COLUMNS, KINDS
from df_impute.errors import SchemaError, few, suggestion

Row = dict[str, str]

# By heading: the keyword, and how its entry is written and read.
_BY_COLUMN: dict[str, tuple[str, Callable[[Any], str], Callable[[str], Any]]] = {
    "label": ("variable_labels", cells.text_cell, cells.read_text),
    "value_labels": ("labels", cells.labels_cell, cells.read_labels),
    "missing_codes": ("missing_codes", cells.list_cell, cells.read_codes),
    "skip_codes": ("skip_codes", cells.list_cell, cells.read_codes),
    "file_codes": ("file_codes", cells.labels_cell, cells.read_labels),
    "filter": ("filters", cells.text_cell, cells.read_text),
    "derived": ("derived", cells.text_cell, cells.read_text),
}
HEADINGS = (
    *("column", "label", "role", "kind", "levels", "value_labels"),
    *("missing_codes", "skip_codes", "file_codes", "filter", "lower", "upper", "derived", "other"),
)
# By role: the keyword, and the column's place in it. Later stages are written "psu 2" and so on.
_ROLES = {
    "weight": ("weights", 0),
    "stratum": ("strata", 0),
    "psu": ("psu", 0),
    "fpc": ("fpc", 0),
    "group": ("group", 0),
    "person": ("panel", 0),
    "wave": ("panel", 1),
    "time": ("survival", 0),
    "event": ("survival", 1),
}
_STAGED = ("stratum", "psu", "fpc")
_ALIASES = {"variable": "column", "name": "column", "variable_label": "label"}


def to_rows(schema: Declarations, columns: Sequence[str] = ()) -> list[Row]:
    """A row for each of `columns`, and for any other that the schema names."""
    rest = json_format.to_plain(schema)  # what no heading has taken yet
    rows: dict[str, Row] = defaultdict(dict)
    for heading, (keyword, write, _) in _BY_COLUMN.items():
        for name, entry in getattr(schema, keyword).items():
            if entry:
                rows[name][heading] = write(entry)
                del rest[keyword][name]
    _write_kinds(schema, rows, rest)
    for name, ends in schema.bounds.items():
        for heading, end in zip(("lower", "upper"), ends, strict=True):
            if end is not None:
                rows[name][heading] = cells.value_cell(end)
                rest["bounds"].pop(name, None)
    for name, roles in _roles(schema).items():
        rows[name]["role"] = "; ".join(roles)
    for keyword in ("ids", *(keyword for keyword, _ in _ROLES.values())):
        rest.pop(keyword, None)
    rest.get("replicates", {}).pop("columns", None)

    others: dict[str, dict[str, Any]] = defaultdict(dict)
    for keyword, value in rest.items():
        if isinstance(getattr(schema, keyword), Mapping):
            for name, entry in value.items():
                others[name][keyword] = entry
        else:
            others[ALL_COLUMNS][keyword] = value
    for name, other in others.items():
        rows[name]["other"] = json.dumps(other, ensure_ascii=False)
    order = _row_order(schema, [*columns, *schema.variable_labels, *schema.mentioned, *rows])
    return [{"column": cells.text_cell(name), **rows[name]} for name in order]


def _write_kinds(schema: Declarations, rows: dict[str, Row], rest: dict[str, Any]) -> None:
    for kind in KINDS:
        for name in getattr(schema, kind):
            rows[name]["kind"] = kind
    for name, levels in schema.ordinal.items():
        if levels:
            rows[name]["levels"] = cells.list_cell(levels)
    for name, levels in schema.levels.items():
        if name not in schema.ordinal:
            rows[name]["levels"] = cells.list_cell(levels)
            del rest["levels"][name]
    rest.pop("ordinal", None)
    rest.pop("nominal", None)
    rest["numeric"] = {name: entry for name, entry in rest.get("numeric", {}).items() if entry}


def _roles(schema: Declarations) -> dict[str, list[str]]:
    roles = defaultdict(list)
    for name in schema.ids:
        roles[name].append("id")
    for role, (keyword, place) in _ROLES.items():
        given = getattr(schema, keyword) or ()
        names = [given] if isinstance(given, str) else list(given)
        if role not in _STAGED:
            names = names[place : place + 1]
        for stage, name in enumerate(names, 1):
            roles[name].append(role if stage == 1 else f"{role} {stage}")
    for name in schema.replicates.columns if schema.replicates else ():
        roles[name].append("replicate")
    return roles


def _row_order(schema: Declarations, names: Iterable[str]) -> list[str]:
    """Columns of one list stand in that list's order, since the rows are all that records it."""
    order = sorted(dict.fromkeys(names), key=lambda name: name == ALL_COLUMNS)
    replicates = schema.replicates.columns if schema.replicates else ()
    for listed in (schema.nominal, schema.ids, replicates):
        members = set(listed)
        in_turn = iter(listed)
        order = [next(in_turn) if name in members else name for name in order]
    return order


def from_rows(table: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """The keywords of a schema. `table` has the text of the cells, by heading."""
    by_heading = _known_headings(table)
    reader = _RowReader()
    seen = set()
    for place, texts in enumerate(zip(*by_heading.values(), strict=True)):
        row = {heading: text for heading, text in zip(by_heading, texts, strict=True) if text}
        if not row:
            continue
        if "column" not in row:
            raise SchemaError(
                f"Row {place} of the codebook names no column. Fill it in or drop it."
            )
        name = cells.read_text(row.pop("column"))
        if name in seen:
            raise SchemaError(f"The codebook has two rows for {name!r}. Merge them.")
        seen.add(name)
        for heading in row:
            try:
                reader.read(name, heading, row)
            except SchemaError as error:
                raise SchemaError(f"In the {heading} of {name!r}: {error}") from None
    return reader.declared()


def _known_headings(table: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """A team's own headings, such as "notes", are left aside. A misspelt one of ours is not."""
    found = {}
    for given, texts in table.items():
        heading = re.sub(r"[\s-]+", "_", given.strip("\ufeff \u00a0").casefold())
        if "column" not in map(str.casefold, table):
            heading = _ALIASES.get(heading, heading)
        if heading in found:
            raise SchemaError(f"The codebook has the heading {heading!r} twice. Drop one.")
        if heading in HEADINGS:
            found[heading] = texts
        elif difflib.get_close_matches(heading, HEADINGS, cutoff=0.8):
            raise SchemaError(
                f"A codebook has no heading {given!r}. {suggestion(heading, HEADINGS)}"
            )
    if "column" not in found:
        raise SchemaError(
            f'A codebook needs the heading "column", and this one has {few(table)}. Check the '
            "separator, and any title above the headings."
        )
    return found


class _RowReader:
    def __init__(self) -> None:
        self.by_column: dict[str, dict[str, Any]] = defaultdict(dict)
        self.lists: dict[str, list[str]] = defaultdict(list)
        self.places: dict[str, dict[int, str]] = defaultdict(dict)
        self.plain: dict[str, Any] = {}  # from the cells under "other"

    def read(self, name: str, heading: str, row: Row) -> None:
        cell = row[heading]
        if heading in _BY_COLUMN:
            keyword, _, read = _BY_COLUMN[heading]
            self.by_column[keyword][name] = read(cell)
        elif heading in ("lower", "upper"):
            ends = (row.get("lower"), row.get("upper"))
            self.by_column["bounds"][name] = [end and cells.read_value(end) for end in ends]
        elif heading == "levels":
            keyword = "ordinal" if row.get("kind", "").casefold() == "ordinal" else "levels"
            self.by_column[keyword][name] = cells.read_list(cell)
        elif heading == "kind":
            self._read_kind(name, cell.casefold())
        elif heading == "role":
            for role in filter(None, re.split(r"\s*[;,]\s*", cell.casefold())):
                self._read_role(name, role)
        else:
            self._read_other(name, cell)

    def _read_kind(self, name: str, kind: str) -> None:
        if kind not in KINDS:
            raise SchemaError(f"there is no kind {kind!r}. {suggestion(kind, KINDS)}")
        if kind == "nominal":
            self.lists["nominal"].append(name)
        else:
            self.by_column[kind].setdefault(name, None)

    def _read_role(self, name: str, text: str) -> None:
        if text in ("id", "replicate"):
            self.lists[text].append(name)
            return
        role, _, stage = text.partition(" ")
        if role not in _ROLES or (stage and not (role in _STAGED and stage.isdecimal())):
            roles = ("id", "replicate", *_ROLES)
            raise SchemaError(f"there is no role {text!r}. {suggestion(text, roles)}")
        keyword, place = _ROLES[role]
        if stage:
            place = int(stage) - 1
        rival = self.places[keyword].setdefault(place, name)
        if rival != name:
            raise SchemaError(f"{rival!r} is already the {text}.")

    def _read_other(self, name: str, cell: str) -> None:
        try:
            other = dict(json.loads(cell))
        except (ValueError, TypeError, RecursionError):
            raise SchemaError('expected JSON, such as {"censored": [null, 99]}.') from None
        for keyword, entry in other.items():
            if isinstance(getattr(Declarations(), keyword, None), Mapping):
                self.plain.setdefault(keyword, {})[name] = entry
            elif keyword in self.plain:
                raise SchemaError(f'{keyword} is about the whole survey. Give it once, in row "*".')
            else:
                self.plain[keyword] = entry

    def declared(self) -> dict[str, Any]:
        if self.lists["replicate"] and "replicates" not in self.plain:
            raise SchemaError(
                'Say what kind the replicates are, under "other" in a row "*", as in '
                '{"replicates": {"kind": "fay", "rho": 0.5}}.'
            )
        try:
            if self.lists["replicate"]:
                self.plain["replicates"]["columns"] = self.lists["replicate"]
            declared = json_format.from_plain(self.plain)
        except SchemaError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise SchemaError(
                f'A cell under "other" is not as Schema.to_json would write it ({error!r:.200}).'
            ) from None
        for keyword, entries in self.by_column.items():
            declared[keyword] = entries | declared.get(keyword, {})
        declared["ids"] = self.lists["id"]
        declared["nominal"] = self.lists["nominal"]
        for keyword, by_place in self.places.items():
            if sorted(by_place) != list(range(len(by_place))):
                raise SchemaError(
                    f"The roles for {keyword}= have a gap before {few(by_place.values())}."
                )
            names = [by_place[place] for place in sorted(by_place)]
            declared[keyword] = names[0] if keyword in ("weights", "group") else names
        return declared
