"""What needs attention after a run, gravest first."""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from typing import Any, NamedTuple

from df_impute._arrays.columns import Column
from df_impute._diagnostics.audit import ColumnAudit
from df_impute._display.cell_values import number, worded
from df_impute._display.text_tables import counted
from df_impute._imputation.run import Run
from df_impute.errors import few

# A copy of the most extreme observed value moves an unweighted mean by less than this.
_STRONG_PULL = 1.0  # standard errors
# A normal model goes a little beyond a sample's range, and is right to.
_FAR_OVERSHOOT = 0.25  # of the observed range
_FEW_DONORS = 30
_LEVEL = 0.05  # of the adjusted tests, for all columns together


class Concern(Enum):
    """The kinds of finding, gravest first: a short name, a headline, and what to do."""

    PULL = (
        "moves the mean",
        "One drawn cell moves a mean by itself.",
        "Declare bounds=, or check the row's weight.",
    )
    UNSEEN = (
        "never observed",
        "Completed rows hold answers, or pairs of answers, that no respondent gave.",
        "If they are impossible, declare rules= or filters=.",
    )
    OVERSHOOT = (
        "out of range",
        "Draws lie far outside the observed range.",
        "If they are impossible, declare bounds=.",
    )
    UNMIXED = ("not mixed", "Not mixed.", "Go on with imputed.resume().")
    DONORS = (
        "few donors",
        "The draws rest on few donors.",
        "If the other rows were not asked, declare filters=.",
    )
    DIFFERENCE = (
        "differs",
        "The response propensity does not explain how the draws differ from the observed values.",
        "Brackets, censoring or rules may; otherwise check the method.",
    )
    UNFILLED = ("unfilled", "Cells stay empty.", "Analyses leave their rows out.")

    def __init__(self, tag: str, headline: str, remedy: str) -> None:
        self.tag = tag
        self.advice = f"{headline} {remedy}"


class AuditFinding(NamedTuple):
    """`size` ranks the findings of one concern, and `detail` gives the figures in words."""

    concern: Concern
    column: str
    size: float
    detail: str


def find(
    run: Run, lines: Sequence[Mapping[str, Any]], audits: Mapping[str, ColumnAudit]
) -> list[AuditFinding]:
    """`lines` are those of `column_summary.diagnose`."""
    found: list[AuditFinding] = []
    for line in lines:
        name = line["column"]
        found += _of_summary(line, _LEVEL / max(len(run.methods), 1))
        if name in audits and line["imputed"]:
            found += _of_audit(run.table[name], audits[name], line["imputed"])
    order = list(Concern)
    return sorted(found, key=lambda finding: (order.index(finding.concern), -finding.size))


def _of_audit(column: Column, audit: ColumnAudit, imputed: float) -> Iterator[AuditFinding]:
    name, pull = column.name, audit.pull
    if pull is not None and pull.size > _STRONG_PULL:
        detail = (
            f"{worded(column, pull.value)} in row {pull.row} of imputed[{pull.imputation}] moves "
            f"it by {number(pull.shift)}, or {pull.size:.3g} standard errors"
        )
        yield AuditFinding(Concern.PULL, name, pull.size, detail)
    if audit.new_levels:
        levels = [worded(column, code) for code in audit.new_levels]
        yield AuditFinding(Concern.UNSEEN, name, len(levels), f"nobody answered {few(levels, 3)}")
    if audit.pairs is not None:
        share = f"{number(audit.pairs.cells)} of {counted(imputed, 'cell')}"
        detail = f"{share}, such as {audit.pairs.example}"
        yield AuditFinding(Concern.UNSEEN, name, audit.pairs.cells, detail)
    # Below zero is far, however wide the range, if no observed value is negative.
    changes_sign = audit.overshoot > 0 and audit.drawn.least < 0 <= audit.observed.least
    if audit.overshoot > _FAR_OVERSHOOT or changes_sign:
        detail = f"drawn {spanned(column, audit.drawn)}, observed {spanned(column, audit.observed)}"
        yield AuditFinding(Concern.OVERSHOOT, name, audit.overshoot, detail)
    if audit.donors < _FEW_DONORS:
        detail = f"as few as {counted(audit.donors, 'donor')}; {counted(imputed, 'cell')} imputed"
        yield AuditFinding(Concern.DONORS, name, imputed / max(audit.donors, 1), detail)


def _of_summary(line: Mapping[str, Any], level: float) -> Iterator[AuditFinding]:
    name = line["column"]
    if not line["mixed"]:
        yield AuditFinding(Concern.UNMIXED, name, line["imputed"], "see plot.traces")
    if line["adjusted_p_value"] < level:
        distance = line["adjusted_distance"]
        yield AuditFinding(Concern.DIFFERENCE, name, distance, f"adjusted distance {distance:.2f}")
    if line["unfilled"] > 0:
        yield AuditFinding(
            Concern.UNFILLED, name, line["unfilled"], counted(line["unfilled"], "cell")
        )


def spanned(column: Column, span: tuple[float, float]) -> str:
    """Such as "18 to 80"."""
    least, greatest = span
    if least != least:  # NaN
        return "-"
    if least == greatest:
        return worded(column, least)
    return f"{worded(column, least)} to {worded(column, greatest)}"
