"""Suggested filters, as a dict that prints the evidence for each."""

from collections import defaultdict
from collections.abc import Iterable

from df_impute.evaluation.skip_rules import SkipRule


class Filters(dict[str, str]):
    """The condition of each column. It prints as code to paste, with row counts as comments."""

    def __init__(self, rules: Iterable[SkipRule] = ()) -> None:
        self._rules = {rule.name: rule for rule in rules}
        super().__init__((name, rule.condition) for name, rule in self._rules.items())

    def __repr__(self) -> str:
        if not self:
            return "{}"
        columns = defaultdict(list)
        for name, condition in self.items():
            columns[condition].append(name)
        lines = []
        for condition, names in columns.items():
            key = names[0] if len(names) == 1 else tuple(names)
            lines.append(f"    {key!r}: {condition!r},{self._counts(names, condition)}\n")
        return "{\n" + "".join(lines) + "}"

    def _counts(self, names: list[str], condition: str) -> str:
        rules = [self._rules[name] for name in names if name in self._rules]
        rules = [rule for rule in rules if rule.condition == condition]
        if len(rules) < len(names):  # the user has edited this entry
            return ""
        fewest = min(rule.answered for rule in rules)
        most = max(rule.answered for rule in rules)
        answered = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
        first = rules[0]
        return f"  # closes {first.closed:,} rows; {answered} of the other {first.open:,} answered"
