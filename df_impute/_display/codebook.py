"""Variable labels and value labels, in place of the names and codes in a result."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from df_impute._arrays.columns import Label, label_key
from df_impute._schema.declarations import Declarations

TIMES = " \N{MULTIPLICATION SIGN} "

# A factor, whose calls may nest once; any level; and the colon of an interaction.
_PIECE = re.compile(r"((?:[^:\[()]|\((?:[^()]|\([^()]*\))*\))+)(?:\[(.*?)\])?(?::(?! )|\Z)")
_AS_FACTOR = re.compile(r"C\(`?([^,()`]+)`?(,.*)?\)")
_EQUALITY = re.compile(r"I\((\w+) == (-?[\d.]+|'[^']*')\)")
# In a call: quoted text, which is passed over, or a name that is no function or keyword.
_WORD = re.compile(r"""'[^']*'|"[^"]*"|(?<![\w.])\w+(?![\w.(]|=[^=])""")
_BETWEEN_COLUMNS = (" ~ ", " / ")  # in correlations and ratios


class TermPiece(NamedTuple):
    """One factor of a term: ``race[T.4]:age`` has the pieces (race, "4") and (age, None)."""

    name: str
    level: Label | None = None


@dataclass(frozen=True)
class Codebook:
    """The labels of a schema. What has no label goes by its own name or code."""

    variables: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[Label, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, schema: Declarations) -> Self:
        return cls(schema.variable_labels, schema.labels)

    def variable(self, name: str) -> str:
        """A column's label. Columns that share one are told apart by their names.

        A formula's call, such as ``np.log(pay)``, gets the labels of the columns in it.
        """
        label = self.variables.get(name, "").strip()
        if not label:
            return self._call(name) if name.endswith(")") else name
        return f"{label} ({name})" if self._label_counts[label] > 1 else label

    def value(self, name: str, code: Label) -> str:
        """A code's label. The code may come as text, as it does in the name of a term."""
        labels = self.values.get(name, {})
        key = label_key(code)
        label = next((text for own, text in labels.items() if label_key(own) == key), "")
        if not label.strip():
            return str(code)
        return f"{label} ({code})" if list(labels.values()).count(label) > 1 else label

    def group(self, name: str, code: Label) -> str:
        """The heading of a domain. A bare number would say nothing, so it is named."""
        text = self.value(name, code)
        return text if isinstance(code, str) or text != str(code) else f"{name} = {text}"

    def term(self, term: str) -> str:
        """Such as "Race [Black]" for ``RIDRETH3[T.4]``. A term without any label is unchanged."""
        if not self.variables and not self.values:
            return term
        pieces = pieces_of(term)
        if any(self._labels(piece) for piece in pieces):
            return TIMES.join(map(self._piece, pieces))
        for sign in _BETWEEN_COLUMNS:
            if sign in term:
                return sign.join(map(self.term, term.split(sign)))
        return term

    def is_legend(self, note: str) -> bool:
        """The note of a result only lists value labels, as in "sex: 1 Male, 2 Female."."""
        return note.partition(": ")[0] in self.values

    def shortened(self, width: int) -> Self:
        """With variable labels cut to fit a screen. Some files hold whole questions in them."""
        cut = {
            name: label if len(label) <= width else label[: width - 3].rstrip() + "..."
            for name, label in self.variables.items()
        }
        return replace(self, variables=cut)

    def _call(self, text: str) -> str:
        equality = _EQUALITY.fullmatch(text)
        if equality:
            piece = TermPiece(equality[1], equality[2].strip("'"))
            return self._piece(piece) if self._labels(piece) else text
        worded = _WORD.sub(lambda word: self.variable(word[0]), text)
        if worded == text:
            return text
        is_wrapped = worded.startswith("I(") and text.count("(") == 1
        return worded[2:-1] if is_wrapped else worded.removeprefix("np.")

    def _labels(self, piece: TermPiece) -> bool:
        if self.variable(piece.name) != piece.name:
            return True
        return piece.level is not None and self.value(piece.name, piece.level) != piece.level

    def _piece(self, piece: TermPiece) -> str:
        variable = self.variable(piece.name)
        if piece.level is None:
            return variable
        return f"{variable} [{self.value(piece.name, piece.level)}]"

    @cached_property
    def _label_counts(self) -> Counter[str]:
        return Counter(label.strip() for label in self.variables.values())


def pieces_of(term: str) -> list[TermPiece]:
    """Read a term's name as formulaic and patsy write it. Any other name is a single piece.

    Examples
    --------
    >>> [tuple(piece) for piece in pieces_of("C(race, Treatment(3))[T.4]:np.log(age)")]
    [('race', '4'), ('np.log(age)', None)]
    """
    pieces = []
    start = 0
    while start < len(term):
        found = _PIECE.match(term, start)
        if found is None:
            return [TermPiece(term)]
        factor, level = found.groups()
        as_factor = _AS_FACTOR.fullmatch(factor)
        # Under contrasts such as Poly or Sum, the bracket does not hold a level.
        if as_factor and level is not None and (level.startswith("T.") or not as_factor[2]):
            factor = as_factor[1].strip()
        pieces.append(TermPiece(factor, level and level.removeprefix("T.")))
        start = found.end()
    return pieces or [TermPiece(term)]


def labelled_numbers(schema: Declarations, name: str) -> list[float]:
    """The numbers of a column that have value labels."""
    codes = [label_key(code) for code in schema.labels.get(name, {})]
    return [code for code in codes if not isinstance(code, str)]
