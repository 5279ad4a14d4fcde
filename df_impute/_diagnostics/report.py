"""One self-contained HTML page about a run."""

import base64
import io
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

from df_impute._diagnostics.diagnostics import Diagnostics
from df_impute._diagnostics.methods_paragraph import methods_paragraph
from df_impute._diagnostics.plots import Plots
from df_impute._display import text_tables
from df_impute._display.figure_style import can_draw
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.estimates import Estimates
from df_impute._files.archive import replacing
from df_impute._imputation.run import Run
from df_impute._schema.declarations import Declarations
from df_impute._tables.table import Table

_MOST_PLOTTED_TERMS = 60
_MOST_FINDINGS = 10  # of one concern
_MOST_OPEN_ROWS = 40  # a longer table is folded
_HEAD = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: white;
  max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { border-bottom: 1px solid #ccc; margin-top: 2.2rem }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums;
  display: block; overflow-x: auto }
th, td { padding: .2rem .6rem; text-align: right; border-bottom: 1px solid #e5e5e5;
  vertical-align: top }
th:first-child, td:first-child, .words th, .words td { text-align: left }
img { max-width: 100%; break-inside: avoid }
pre { white-space: pre-wrap; background: #f6f6f6; padding: .8rem; font-size: 13px }
</style>"""


@dataclass(frozen=True, repr=False)
class Report:
    """The page as `html`, and its `methods` paragraph as plain text. A notebook shows the page."""

    html: str
    methods: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> Report("<p>A page</p>", "").save(pathlib.Path(tempfile.mkdtemp()) / "report.html")
        """
        with replacing(path) as file:
            file.write(self.html.encode(errors="replace"))

    def __repr__(self) -> str:
        return f"Report: {len(self.html) / 1e3:,.0f} kB of HTML\n{self.methods}"

    def _repr_html_(self) -> str:
        # In a frame of its own, so that its style leaves the notebook alone.
        look = "width: 100%; height: 40rem; border: 0"
        return f'<iframe sandbox style="{look}" srcdoc="{escape(self.html)}"></iframe>'


def build_report(
    title: str,
    run: Run,
    schema: Declarations,
    sample: Sample,
    blanked: Mapping[str, int],
    diagnostics: Diagnostics[Any],
    estimates: Any,
) -> Report:
    methods = methods_paragraph(run, schema, sample, blanked)
    parts = [
        f"{_HEAD}<title>{escape(title)}</title></head><body>",
        _tag("h1", title),
        diagnostics._attention_html(_MOST_FINDINGS),
        _tag("h2", "Methods"),
        _tag("p", methods),
        *_results(estimates),
        *_checks(run, diagnostics, blanked),
        *_figures(run, schema),
    ]
    if schema.declared():
        parts += [_tag("h2", "Declarations"), _tag("pre", repr(schema))]
    return Report("\n".join([*parts, "</body></html>\n"]), methods)


def _results(estimates: Any) -> Iterator[str]:
    if not isinstance(estimates, Mapping | list | tuple):
        estimates = [estimates]
    pairs = estimates.items() if isinstance(estimates, Mapping) else [("", x) for x in estimates]
    if pairs:
        yield _tag("h2", "Results")
    for heading, result in pairs:
        if not isinstance(result, Estimates | Table):
            raise TypeError(
                "estimates= takes the results of mean, regress, summary and the like; got "
                f"{type(result).__name__}. Leave out to_frame()."
            )
        yield _tag("h3", heading) if heading else ""
        if isinstance(result, Table):
            yield result.to_html()
            continue
        caption, columns, notes = result._shown()
        yield text_tables.as_html(caption, columns, notes, max_rows=math.inf)
        if can_draw() and 1 < len(result.labels) <= _MOST_PLOTTED_TERMS:
            yield _image(result._figure(None, 0.95, managed=False), caption)


def _checks(run: Run, diagnostics: Diagnostics[Any], blanked: Mapping[str, int]) -> Iterator[str]:
    yield _tag("h2", "Diagnostics")
    table = text_tables.html_table(diagnostics._full_summary())
    yield table if len(run.methods) <= _MOST_OPEN_ROWS else _folded("All filled columns", table)
    yield _tag(
        "p",
        "Counts are means over the imputations, and ranges span them all. Donors are the observed "
        "values that a model could learn from. distance is the Kolmogorov-Smirnov statistic for "
        "numbers, and the total variation distance for levels, which get a chi-squared test. "
        "The tests are medians over the imputations, and ignore the sample design. "
        + " ".join(diagnostics._legend()),
    )
    if notes := diagnostics._notes():
        listed = f"<ul>{''.join(_tag('li', note) for note in notes)}</ul>"
        yield listed if len(notes) <= _MOST_FINDINGS else _folded("Fallbacks and notes", listed)
    if blanked:
        yield text_tables.html_table({"blanked by": list(blanked), "rows": list(blanked.values())})
    names = list(dict.fromkeys((*diagnostics.predictors, *run.notes)))
    details = {
        "column": names,
        "predictors": [", ".join(diagnostics.predictors.get(name, ())) for name in names],
        "note": [run.notes.get(name, "") for name in names],
    }
    yield _folded("Predictors and notes by column", text_tables.html_table(details))


def _figures(run: Run, schema: Declarations) -> Iterator[str]:
    if not can_draw():
        yield _tag("p", "The figures are left out, as matplotlib is not installed.")
        return
    plots = Plots(lambda: run, schema, managed=False)
    for kind, heading, wanted in [
        ("missingness", "Missing values", run.methods),
        ("distributions", "Observed and imputed values", run.methods),
        ("traces", "Chains", run.iterated),
        ("filters", "Filters and derived columns", schema.parents),
    ]:
        if wanted:
            yield _tag("h2", heading) + _image(plots(kind), heading)


def _tag(name: str, text: object) -> str:
    return f"<{name}>{escape(str(text))}</{name}>"


def _folded(heading: str, html: str) -> str:
    return f'<details class="words">{_tag("summary", heading)}{html}</details>'


def _image(figure: Any, description: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=120)
    source = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    width = round(90 * figure.get_figwidth())
    return f'<p><img alt="{escape(description)}" width="{width}" src="{source}"></p>'
