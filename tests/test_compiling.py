"""Kernels leave the process as they found it, and never run stale code."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba

import df_impute
from df_impute.compiling import kernel

CALLER = """
from df_impute.callee import answer
from df_impute.compiling import kernel

@kernel
def ask():
    return answer()
"""
CALLEE = "from df_impute.compiling import kernel\n@kernel\ndef answer():\n    return {}\n"


def test_compiling_restores_the_settings():
    namespace = {"__name__": __name__}
    exec("def double(x):\n    return 2 * x", namespace)  # with no file, it is never cached
    level = numba.config.OPT
    assert kernel(namespace["double"])(21) == 42
    assert gc.isenabled()
    assert numba.config.OPT is level


def test_a_cached_kernel_follows_a_change_to_one_that_it_calls(tmp_path):
    (package := tmp_path / "df_impute").mkdir()
    (package / "__init__.py").touch()
    for name in ("compiling.py", "interrupts.py"):
        shutil.copy(Path(df_impute.__file__).with_name(name), package)
    (package / "caller.py").write_text(CALLER)
    program = [sys.executable, "-B", "-c", "from df_impute.caller import ask; print(ask())"]
    for number in (1, 2):
        (package / "callee.py").write_text(CALLEE.format(number))
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        found = subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True)
        assert int(found.stdout) == number
