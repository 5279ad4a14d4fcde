"""Random questionnaires."""

from collections import defaultdict
from typing import Any

from hypothesis import strategies as st

from df_impute._runtime import limits
from df_impute._schema.compound_declarations import Brackets
from df_impute.schema import Schema

_LEVELS = ["poor", "fair", "good", "great"]
_BANDS = {"low": (0, 30), "middle": (30, 70), "high": (70, None), "under 70": (None, 70)}
_CUTS = st.sampled_from([20, 35, 50, 65, 80])


def schemas(*, max_columns: int = 8) -> st.SearchStrategy[Schema]:
    """Schemas with filter graphs, narrowed answers, brackets, bounds, rules and derived columns.

    Parameters
    ----------
    max_columns : int
        The most questions. Bracket columns come on top.

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> import df_impute as dfi
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(dfi.testing.schemas())
    ... def test_schemas_survive_json(schema):
    ...     assert dfi.Schema.from_json(schema.to_json()) == schema
    >>> test_schemas_survive_json()
    """
    if max_columns < 2:
        raise ValueError(f"max_columns must be at least 2; got {max_columns}.")
    return _schemas(limits.positive("max_columns", max_columns, limits.GENERATED_COLUMNS))


@st.composite
def _schemas(draw: st.DrawFn, max_columns: int) -> Schema:
    writer = _SchemaWriter(draw)
    for number in range(draw(st.integers(2, max_columns))):
        writer.add(f"q{number}")
    return Schema(**writer.declared)


class _SchemaWriter:
    """Writes questions one by one. Each may refer to earlier ones, so there is no cycle."""

    def __init__(self, draw: st.DrawFn) -> None:
        self.draw = draw
        self.kinds: dict[str, str] = {}
        self.declared: dict[str, Any] = defaultdict(dict, rules=[], nominal=[])

    def add(self, name: str) -> None:
        kinds = {"choice": self._choice, "rating": self._rating, "amount": self._amount}
        kind = self._one_of([*kinds, "amount", *(["derived"] if self._amounts else [])])
        if kind == "derived":
            self._derived(name)
        else:
            if self.kinds and self._one_of([False, True]):
                self.declared["filters"][name] = self._condition()
            if self._sometimes():
                self.declared["missing_codes"][name] = [-9 if kind == "amount" else "refused"]
            kinds[kind](name)
        self.kinds[name] = kind

    @property
    def _amounts(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind in ("amount", "derived")]

    def _choice(self, name: str) -> None:
        self.declared["nominal"].append(name)
        self.declared["labels"][name] = {answer: answer for answer in ("yes", "no", "unsure")}
        if self.kinds and self._sometimes():
            self.declared["narrow"][name] = {self._condition(): ["yes", "no"]}

    def _rating(self, name: str) -> None:
        self.declared["ordinal"][name] = _LEVELS
        if self._sometimes():
            self.declared["coarse"][name] = {"not great": _LEVELS[:3], "not bad": _LEVELS[2:]}
        if self.kinds and self._sometimes():
            self.declared["narrow"][name] = {self._condition(): _LEVELS[1:]}

    def _amount(self, name: str) -> None:
        declared = self.declared
        others = self._amounts
        ends = [(0, None), (0, 100), *((0, n) for n in others), *((n, None) for n in others)]
        declared["bounds"][name] = self._one_of(ends)
        ranges = self._one_of(["none", "none", "bands", "ends", "censored"])
        if ranges == "bands":
            declared["brackets"][name] = Brackets(f"{name}_band", _BANDS)
        elif ranges == "ends":
            declared["brackets"][name] = Brackets(lower=f"{name}_from", upper=f"{name}_to")
        elif ranges == "censored":
            declared["censored"][name] = 90
        if self.kinds and self._sometimes():
            declared["narrow"][name] = {self._condition(): (10, self.draw(_CUTS))}
        if others and self._sometimes():
            rule = self._one_of(
                ["{} + {} <= 120", "{} <= 2 * {}", "{} != {}", "{} > 20 or {} > 20"]
            )
            declared["rules"].append(rule.format(name, self._one_of(others)))
        if name in declared["filters"] and self._sometimes():
            declared["skip_values"][name] = self._one_of([0, {self._test(): 0}])

    def _derived(self, name: str) -> None:
        formula = self._one_of(["{} + {}", "total({}, {})", "max({}, {})", "({} + {}) / 2"])
        self.declared["derived"][name] = formula.format(
            *(self._one_of(self._amounts) for _ in "ab")
        )

    def _condition(self) -> str:
        form = self._one_of(["{}", "{}", "{} and {}", "{} or {}", "not ({})"])
        return str(form).format(*(self._test() for _ in range(form.count("{}"))))

    def _test(self) -> str:
        # The latest question comes first, so that simple examples are chains.
        name = self._one_of(list(reversed(self.kinds)))
        if self.kinds[name] == "choice":
            tests = ["== 'yes'", "!= 'no'", "in ['yes', 'unsure']"]
        elif self.kinds[name] == "rating":
            tests = [">= 'fair'", "< 'great'", "in ['poor', 'good']"]
        else:
            tests = [f"{op} {self.draw(_CUTS)}" for op in (">=", "<")]
        state = [f"skipped({name})"] if name in self.declared["filters"] else []
        return str(self._one_of([*(f"{name} {test}" for test in tests), *state]))

    def _one_of(self, options: list[Any]) -> Any:
        return self.draw(st.sampled_from(options))

    def _sometimes(self) -> bool:
        return self.draw(st.integers(0, 3)) == 3
