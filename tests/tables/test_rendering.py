"""Users' text stays text."""

import html
import re

import pandas as pd
import pytest

TEXTS = [
    "<script>alert(1)</script>",
    "a | b",
    "[link](page) **bold** `code` _it_",
    r"\input{secret} 50% & $x^2$ #1 ~",
    "[18, 30)",
    "two\nlines\x1b[31m",
    "1e5",
    "&amp;",
]
ONE_LINE = [re.sub(r"[\n\x1b]", " ", text) for text in TEXTS]


@pytest.fixture(scope="module")
def table():
    frame = pd.DataFrame({"answer": range(len(TEXTS))}).merge(
        pd.Series([1, 2], name="arm"), "cross"
    )
    labels = {"answer": dict(enumerate(TEXTS)), "arm": {1: TEXTS[0], 2: TEXTS[3]}}
    survey = frame.mi.declare(labels=labels, variable_labels={"answer": TEXTS[4]})
    return survey.summary("answer", by="arm", title=TEXTS[2] + TEXTS[0])


def test_text(table):
    assert all(f"\n  {text} " in repr(table) for text in ONE_LINE)
    assert table.to_frame().level.tolist()[2:] == TEXTS


def test_html(table):
    page = table._repr_html_()
    tags = {"p", "strong", "table", "thead", "tbody", "tr", "th", "td", "small", "br"}
    assert set(re.findall(r"</?(\w+)", page)) == tags
    cells = [html.unescape(cell).strip() for cell in re.findall(r"<td[^>]*>(.*?)</td>", page)]
    assert set(ONE_LINE) <= set(cells)


def test_markdown(table):
    page = table.to_markdown()
    lines = [line.split("|") for line in page.splitlines() if line.startswith("|")]
    assert {len(line) for line in lines} == {2 + 5}
    unescaped = re.sub(r"\\.|&#\d+;", "", page)
    assert not set(unescaped) & set("<>[]`_$^~")
    assert unescaped.count("*") == 4  # around the title
    cells = [html.unescape(re.sub(r"\\(.)", r"\1", line[1])).strip() for line in lines]
    assert cells[-len(TEXTS) :] == ONE_LINE


def test_latex(table):
    page = table.to_latex()
    assert r"\textbackslash{}input\{secret\} 50\% \& \$x\textasciicircum{}2\$ \#1" in page
    assert r"\input" not in page
    lines = [line for line in page.splitlines() if line.endswith(r"\\")]
    assert len(lines) == 3 + len(TEXTS)
    assert {len(re.findall(r"(?<!\\)&", line)) for line in lines} == {4}
    assert not any(line.lstrip().startswith("[") for line in lines)
