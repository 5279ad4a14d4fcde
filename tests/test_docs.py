"""Every example in the README and the manual runs, page by page."""

import re
import runpy
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: blocks
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", path.read_text("utf-8"), re.S | re.M))
}


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {"__name__": "example"}
    for block in PAGES[page]:
        exec(compile(block, page, "exec"), names)
    plt.close("all")


@pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
def test_the_quickstart_prints_a_pooled_table_without_a_warning(capsys):
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"))
    age = re.search(r"^age +(\S+)", capsys.readouterr().out, re.M)
    assert float(age[1]) == pytest.approx(0.01, abs=0.003)


def test_ci_runs_the_readmes_test_command():
    command = next(x for x in (ROOT / "README.md").read_text("utf-8").splitlines() if "pytest" in x)
    assert command in (ROOT / ".ci" / "run").read_text().splitlines()
