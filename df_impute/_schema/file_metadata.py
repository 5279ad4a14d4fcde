"""Declarations from what an SPSS, Stata or SAS file says about its variables."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from df_impute._arrays.columns import Label
from df_impute._schema import label_meanings
from df_impute._schema.label_meanings import Meaning, Verdict
from df_impute._schema.nonresponse_labels import is_abbreviation
from df_impute.errors import SchemaError

_MOST_SCALE_POINTS = 20
_LABELLED_SHARE = 0.75  # of a variable's different values, above which they are categories
_CODE_SHAPE = re.compile(r"[789]|66+|77+|88+|9+[0-9]")
# The labelled exceptions among amounts, such as 996 for "varies".
_SPECIAL_AMOUNT = re.compile(r"-\d+|9[5-9]|(99|88|77)\d+")


@dataclass
class FileVariable:
    """One variable of a file.

    Attributes
    ----------
    labels : the value labels, by code.
    marked : the codes that the file sets apart: SPSS's user-missing values, or tags such as .a.
    ranges : SPSS's ranges of user-missing values.
    marked_dates : the user-missing values of a date, which no declaration can hold.
    measure : SPSS's "nominal", "ordinal" or "scale".
    values : the different values that it holds, if the data is at hand.
    """

    name: str
    title: str | None
    is_text: bool
    labels: dict[Label, str]
    marked: list[Label] = field(default_factory=list)
    ranges: list[tuple[float, float]] = field(default_factory=list)
    marked_dates: list[Any] = field(default_factory=list)
    measure: str | None = None
    values: Collection[Label] | None = None

    def is_marked(self, code: Label) -> bool:
        if isinstance(code, str):
            return code in self.marked or not self.is_text
        return code in self.marked or any(low <= code <= high for low, high in self.ranges)


def declarations_from_metadata(metadata: Any) -> dict[str, Any]:
    """See `Schema.from_metadata`."""
    if not hasattr(metadata, "variable_value_labels"):
        raise SchemaError("Pass the second value that pyreadstat.read_sav or read_dta returns.")
    declared = declarations_of(variables_of(metadata), tag_labels(metadata))
    # The labels count as codes too, for a frame that was read with its labels applied.
    for keyword in ("missing_codes", "skip_codes"):
        for name, codes in declared[keyword].items():
            own_labels = metadata.variable_value_labels.get(name, {})
            codes += [own_labels[code] for code in codes if code in own_labels]
    return dict(declared)


def variables_of(metadata: Any) -> list[FileVariable]:
    """The variables in pyreadstat's metadata."""
    is_text = {name: kind == "string" for name, kind in metadata.readstat_variable_types.items()}
    variables = []
    for name in metadata.column_names:
        labels = metadata.variable_value_labels.get(name, {})
        variable = FileVariable(
            name,
            title=metadata.column_names_to_labels.get(name),
            is_text=is_text.get(name, False),
            labels={whole(code): text for code, text in labels.items() if _is_plain(code)},
            marked=list(metadata.missing_user_values.get(name, [])),
            measure=metadata.variable_measure.get(name),
        )
        for ends in metadata.missing_ranges.get(name, []):
            if not _is_plain(ends["lo"]) or not _is_plain(ends["hi"]):
                variable.marked_dates += ends.values()
            elif ends["lo"] == ends["hi"]:
                variable.marked.append(whole(ends["lo"]))
            else:
                variable.ranges.append((whole(ends["lo"]), whole(ends["hi"])))
        variables.append(variable)
    return variables


def tag_labels(metadata: Any) -> dict[str, str]:
    """The label of each tag, such as "d", that means the same wherever the file labels it."""
    is_text = metadata.readstat_variable_types
    of_text = {x for name, x in metadata.variable_to_label.items() if is_text.get(name) == "string"}
    found = defaultdict(list)
    for label_set, labels in metadata.value_labels.items():
        for code, text in labels.items():
            if isinstance(code, str) and len(code) == 1 and label_set not in of_text:
                found[code].append(text)
    return {
        tag: max(dict.fromkeys(texts), key=texts.count)
        for tag, texts in found.items()
        if len(set(map(label_meanings.of_code, texts))) == 1
    }


def declarations_of(
    variables: Iterable[FileVariable], usual_labels: Mapping[str, str]
) -> dict[str, Any]:
    """The keywords of a schema. `usual_labels` serve the tags that a variable leaves unlabelled."""
    declared: dict[str, Any] = defaultdict(dict, nominal=[], ordinal=[])
    for variable in variables:
        name = variable.name
        if variable.title and variable.title.strip():
            declared["variable_labels"][name] = variable.title

        codes = _codes(variable, {} if variable.is_text else usual_labels)
        skipped = [x for x in codes if verdict(x, codes[x]).meaning is Meaning.SKIPPED]
        missing = [code for code in codes if code not in skipped]
        answers = {code: text for code, text in variable.labels.items() if code not in codes}
        for keyword, entry in {
            "file_codes": codes,
            "skip_codes": skipped,
            "missing_codes": [*missing, *variable.ranges],
            "labels": answers,
        }.items():
            if entry:
                declared[keyword][name] = entry

        kind = _kind(variable, answers, codes)
        if kind in ("nominal", "ordinal"):
            declared[kind].append(name)
        elif answers and variable.values is None:  # the frame may hold the labels
            declared["numeric"][name] = {text: code for code, text in answers.items()}
    return declared


def verdict(code: Label, label: str) -> Verdict:
    """How to read a code that holds no answer. Its label may be empty."""
    if not label and code in ("i", ".i"):  # the usual tag for "inapplicable"
        return Verdict(Meaning.SKIPPED, is_clear=False)
    return label_meanings.of_code(label)


def whole(code: Any) -> Any:
    """SPSS and SAS hold every number as a float."""
    return int(code) if isinstance(code, float) and code.is_integer() else code


def _is_plain(code: object) -> bool:
    """pyreadstat gives the codes of a date as dates, which no declaration can hold."""
    return isinstance(code, str | int | float) and code == code


def _codes(variable: FileVariable, usual_labels: Mapping[str, str]) -> dict[Label, str]:
    """The codes that are no answer, each with its label or an empty one."""
    candidates = dict.fromkeys([*variable.labels, *variable.marked, *(variable.values or ())])
    codes = {
        code: variable.labels.get(code) or usual_labels.get(str(code), "")
        for code in candidates
        if variable.is_marked(code)
    }
    others = {code: text for code, text in variable.labels.items() if code not in codes}
    return codes | {code: others[code] for code in _only_labelled(others)}


def _only_labelled(labels: Mapping[Label, str]) -> list[Label]:
    """The codes that the file does not mark, although their labels say that they are no answer."""
    # Among the codes of countries, "DK" is Denmark.
    abbreviated = sum(map(is_abbreviation, labels.values())) > 1
    said = [
        code
        for code, text in labels.items()
        if label_meanings.says_no_answer(text) and not (abbreviated and len(text.strip()) == 2)
    ]
    answers = {code for code in labels if code not in said and not isinstance(code, str)}
    found = [code for code in said if not _is_among_answers(code, labels[code], answers)]

    # Agencies keep their codes together, apart from the answers: below -1, or at 97 to 99.
    highest_negative = max((x for x in found if not isinstance(x, str) and x < 0), default=None)
    for code in sorted(answers):
        is_beyond = highest_negative is not None and code < highest_negative
        is_mentioned = label_meanings.mentions_no_answer(labels[code])
        if is_beyond or (is_mentioned and stands_apart(code, answers)):
            found.append(code)
    return found


def _is_among_answers(code: Label, label: str, answers: Collection[float]) -> bool:
    """As "refusal" is in a list of fieldwork outcomes, or "missing" in a flag."""
    if isinstance(code, str) or code < 0:
        return False
    has_lower = code - 1 in answers
    has_higher = code + 1 in answers
    if label_meanings.may_be_a_scale_point(label):
        return has_lower or has_higher
    is_flag = code <= 2 and len(answers) == 1 and (has_lower or has_higher)
    return is_flag or (has_lower and has_higher)


def stands_apart(code: float, answers: Collection[object]) -> bool:
    """The number has the shape of a code, and the answers do not lead up to it."""
    if code < 0:
        return True
    return bool(_CODE_SHAPE.fullmatch(str(code))) and code - 1 not in answers


def _kind(variable: FileVariable, answers: Mapping[Label, str], codes: Collection[Label]) -> str:
    """Labels on a few values alone, such as "89 or older", leave a variable numeric."""
    held = [value for value in variable.values or () if value not in codes]
    if variable.is_text:
        # Declaring it keeps digits such as "01" from being read as amounts.
        return "nominal" if answers else "text"
    if variable.measure == "ordinal":
        is_scale = len(held) <= _MOST_SCALE_POINTS if held else bool(answers)
        if is_scale or _mostly_labelled(held, answers):
            return "ordinal"
    if not answers or _labels_spell_their_codes(answers):
        return "numeric"
    if held:
        # SPSS calls every number "scale" until somebody says otherwise, so the labels decide.
        return "nominal" if len(answers) > 1 and _mostly_labelled(held, answers) else "numeric"

    # Without the data, go by the measure and by how the labelled codes lie.
    if variable.measure == "scale":
        return "numeric"
    usual = sorted(float(x) for x in answers if not _SPECIAL_AMOUNT.fullmatch(str(x)))
    has_neighbours = any(high - low == 1 for low, high in pairwise(usual))
    return "nominal" if has_neighbours or len(usual) > 2 else "numeric"


def _labels_spell_their_codes(answers: Mapping[Label, str]) -> bool:
    """Most labels are just the number with one unit, as "7" or "18 years" is."""
    units = Counter(
        text.strip().removeprefix(str(code))
        for code, text in answers.items()
        if text.strip().startswith(str(code))
    )
    return 2 * max(units.values(), default=0) > max(len(answers), 2)


def _mostly_labelled(held: Collection[Label], answers: Collection[Label]) -> bool:
    return bool(held) and sum(x in answers for x in held) >= _LABELLED_SHARE * len(held)
