"""Imports point down only, and the array layers know no frame library."""

import ast
from collections import Counter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "df_impute"
LAYERS = [
    {"_arrays", "errors"},
    {"_runtime"},
    {"_numerics", "_schema"},
    {"_display", "_formulas", "_frames"},
    {"_validation"},
    {"_skip_rules", "schema"},
    {"_data_checks"},
    {"_imputation"},
    {"_estimation", "_evaluation"},
    {
        "_files",
        "_missing_indicator",
        "_missingness",
        "_response_model",
        "_sensitivity",
        "_weighting",
    },
    {"_tables"},
    {"_diagnostics"},
    {"estimable"},
    {"imputed"},
    {"survey"},
    {"_sklearn", "accessor", "datasets"},
    {"estimators", "methods", "metrics", "testing"},
    {"__init__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
ON_ARRAYS = {"_arrays", "_imputation", "_numerics", "_runtime", "_schema"}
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
            if upward or (top in FRAME_LIBRARIES and own in ON_ARRAYS):
                wrong.append(f"{path.name} imports {'.'.join([top, *rest])}")
    assert not wrong


def test_no_two_files_or_classes_share_a_name():
    paths = [path for path in PACKAGE.rglob("*.py") if path.name != "__init__.py"]
    trees = [ast.parse(path.read_text(encoding="utf-8")) for path in paths]
    classes = [node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef)]
    names = Counter([path.name for path in paths] + classes)
    assert not [name for name, count in names.items() if count > 1]
