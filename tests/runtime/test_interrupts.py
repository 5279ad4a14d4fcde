"""Ctrl-C ends in a KeyboardInterrupt, wherever it lands."""

import contextlib
import gc
import signal

import numba
import numpy as np
import pandas as pd
import pytest

import df_impute as dfi
from df_impute._runtime import interrupts
from df_impute._runtime.compiling import kernel

FRAME = pd.DataFrame({"x": [1.0, 2, 3, 4] * 5, "y": [1.0, None, 2, 5] * 5})


@pytest.fixture(autouse=True)
def usual_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def press(*_):
    signal.raise_signal(signal.SIGINT)


def uncached(source, **names):
    namespace = {"__name__": __name__, "np": np, **names}
    exec(source, namespace)
    return kernel(namespace["function"])


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a POSIX timer")
def test_in_a_kernel_that_hands_back_arrays():
    busy = uncached("def function(n):\n    return np.sort(np.random.rand(n))[:1], np.ones(2)")
    busy(1)
    before = signal.signal(signal.SIGVTALRM, press)
    try:
        for _ in range(5):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
            with pytest.raises(KeyboardInterrupt):
                busy(1_000_000)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def test_while_compiling():
    class Pressing(numba.core.event.Listener):
        def on_start(self, event):
            with contextlib.suppress(KeyboardInterrupt):  # as a callback from LLVM would
                press()

        def on_end(self, event):
            pass

    double, level = uncached("def function(x):\n    return 2 * x"), numba.config.OPT
    listening = numba.core.event.install_listener("numba:compile", Pressing())
    with listening, pytest.raises(KeyboardInterrupt):
        double(21)
    assert double(21) == 42
    assert gc.isenabled()
    assert numba.config.OPT is level


@pytest.mark.parametrize("instead", [None, ImportError])
def test_in_a_method_that_catches_it(instead):
    calls = []

    def method(task):
        try:
            calls.append(task)
            press()
        except KeyboardInterrupt:
            if instead:
                raise instead from None
        return lambda which: task.rng.choice(task.y, len(which))

    with pytest.raises(KeyboardInterrupt):
        FRAME.mi.impute(m=5, method=method, n_jobs=1)
    assert len(calls) == 1
    assert len(FRAME.mi.impute(m=2)) == 2


def test_a_second_ctrl_c_does_not_wait():
    reached = []

    def twice():
        for number in (1, 2):
            press()
            reached.append(number)

    with pytest.raises(KeyboardInterrupt):
        interrupts.whole(twice)()
    assert reached == [1]


def test_a_handler_of_the_users_own_stays():
    seen = []

    def method(task):
        press()
        return lambda which: task.rng.choice(task.y, len(which))

    signal.signal(signal.SIGINT, lambda *_: seen.append(1))
    try:
        assert isinstance(FRAME.mi.impute(m=1, method=method, n_jobs=1), dfi.MultiplyImputed)
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    assert seen
