"""Imports point down only, and the array layers know no frame library."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "df_impute"
LAYERS = [
    {"arrays", "caching", "errors", "interrupts"},
    {"compiling", "limits"},
    {"memory", "parallel", "searching", "table"},
    {"binning", "schema"},
    {"linear", "trees"},
    {"estimation"},
    {"imputation"},
    {"evaluation", "models", "weighting"},
    {"frames"},
    {"interface"},
    {"datasets", "estimators", "methods", "metrics", "testing"},
    {"__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
FRAME_LIBRARIES = {"formulaic", "matplotlib", "pandas", "pandera", "polars", "pyarrow"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize(
    "part", sorted({p.relative_to(PACKAGE).parts[0] for p in PACKAGE.rglob("*.py")})
)
def test_imports_point_down(part):
    own, wrong = part.removesuffix(".py"), []
    for path in [PACKAGE / part] if part.endswith(".py") else (PACKAGE / part).rglob("*.py"):
        for top, *rest in imports(path):
            upward = top == "df_impute" and rest[0] != own and LEVEL[rest[0]] >= LEVEL[own]
            if upward or (top in FRAME_LIBRARIES and LEVEL[own] < LEVEL["frames"]):
                wrong.append(f"{path.name} imports {'.'.join([top, *rest])}")
    assert not wrong
