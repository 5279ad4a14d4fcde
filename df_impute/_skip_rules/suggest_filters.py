"""Choose the columns to search, and give the rules as a dict that prints their evidence."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from df_impute._skip_rules.rule_search import SkipRule, skip_rules
from df_impute._validation.answer_columns import flag_columns, questions, unmodelled_columns
from df_impute._validation.validation import Validated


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


def unfiltered(validated: Validated, ignored: Collection[str]) -> tuple[list[str], list[str]]:
    """The columns that might have an undeclared filter, and those that might steer one."""
    schema = validated.questionnaire.schema
    barred = {*ignored, schema.weights, *schema.nesting}  # whole schools may fail to answer
    steering = [name for name in questions(validated) if name not in barred]
    settled = {*schema.parents, *schema.design_columns}
    return [name for name in steering if name not in settled], steering


def suggest_filters(validated: Validated) -> Filters:
    """See `Survey.suggest_filters`."""
    flags = flag_columns(validated.reading.table, questions(validated))
    ignored = {*unmodelled_columns(validated), *(flag.name for flag in flags)}
    targets, steering = unfiltered(validated, ignored)
    found = skip_rules(validated.questionnaire, targets, steering)
    return Filters(sorted(found, key=lambda rule: targets.index(rule.name)))
