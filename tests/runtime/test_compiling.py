"""Kernels leave the process as they found it, and never run stale code."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core import event

import df_impute
from df_impute._runtime import compiling
from df_impute._runtime.compiling import kernel, lean_kernel

CALLER = """
from df_impute.callee import answer
from df_impute._runtime.compiling import kernel

@kernel
def ask():
    return answer()
"""
CALLEE = """
from df_impute._runtime.compiling import kernel

@kernel
def answer():
    return {}
"""


def uncached(source, name):
    namespace = {"__name__": __name__, "np": np}
    exec(source, namespace)  # with no file, it is never cached
    return namespace[name]


def test_compiling_changes_no_setting_of_the_process():
    seen = []

    class Listener(event.Listener):
        def on_start(self, _event):
            seen.append((gc.isenabled(), numba.config.OPT))

        def on_end(self, _event):
            pass

    before = (gc.isenabled(), numba.config.OPT)
    with event.install_listener("numba:compile", Listener()):
        assert kernel(uncached("def double(x): return 2 * x", "double"))(21) == 42
    assert seen == [before]


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_person_is_told_once_why_the_first_call_is_slow(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    compiling._explain_the_wait.cache_clear()
    for _ in range(2):
        kernel(uncached("def double(x): return 2 * x", "double"))(21)
    assert capsys.readouterr().err.count("compiling") == is_terminal


def test_numba_still_compiles_a_lean_kernel_without_reference_counts():
    # Without the counts, numba cannot allocate.
    source = "def last(n): return np.zeros(n)[-1]"
    assert kernel(uncached(source, "last"))(3) == 0
    with pytest.raises(numba.TypingError):
        lean_kernel(uncached(source, "last"))(3)


def test_numba_still_lets_a_kernel_hold_back_ctrl_c():
    compiled = kernel(uncached("def double(x): return 2 * x", "double"))
    assert type(compiled).__call__.__name__ == "call_whole"


def test_kernels_run_as_plain_python_for_debugging():
    program = (
        "import df_impute as dfi;"
        "imputed = dfi.datasets.household_survey(150).impute(m=2, seed=1, iterations=1);"
        "print(imputed.regress('pay ~ age').to_frame().shape[0])"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    found = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert found.stdout.strip() == b"2", found.stderr.decode()


def test_a_cached_kernel_follows_a_change_to_one_that_it_calls(tmp_path):
    (package := tmp_path / "df_impute").mkdir()
    (package / "__init__.py").touch()
    shutil.copytree(Path(df_impute.__file__).with_name("_runtime"), package / "_runtime")
    (package / "caller.py").write_text(CALLER)
    program = [sys.executable, "-B", "-c", "from df_impute.caller import ask; print(ask())"]
    for number in (1, 2):
        (package / "callee.py").write_text(CALLEE.format(number))
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        found = subprocess.run(program, cwd=tmp_path, env=environment, capture_output=True)
        assert int(found.stdout) == number
