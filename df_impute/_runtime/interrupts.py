"""Make Ctrl-C end in a KeyboardInterrupt, whatever was running.

Python raises it in the first Python code that runs after the signal. That may be a callback from
numba or LLVM, which then loses it, turns it into a SystemError, or crashes. It may also be inside
scikit-learn's neural network, which catches it and returns a half-trained model.
"""

import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

# Only the main thread gets signals, and only it writes to these.
_watching = False
_pressed = False


@contextmanager
def watched() -> Iterator[None]:
    """A Ctrl-C within this block leaves it as a KeyboardInterrupt, even if something caught it."""
    global _watching, _pressed
    if not _can_take_over():
        yield
        return
    try:
        _watching = True
        signal.signal(signal.SIGINT, _on_signal)
        yield
    except Exception:
        raise_if_pressed()
        raise
    finally:
        try:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        finally:
            was_pressed = _pressed
            _watching = _pressed = False
    if was_pressed:
        raise KeyboardInterrupt


def whole(function: Callable[..., Any]) -> Callable[..., Any]:
    """Hold back a Ctrl-C until the function returns. A second one is not held back."""

    # A small imputation makes 30,000 such calls, so the usual path does next to nothing.
    def call_whole(*args: Any, **kwargs: Any) -> Any:
        if not _watching and _can_take_over():
            with watched():
                return function(*args, **kwargs)
        result = function(*args, **kwargs)
        if _pressed:
            raise_if_pressed()
        return result

    return call_whole


def raise_if_pressed() -> None:
    if _pressed and _in_main_thread():
        raise KeyboardInterrupt from None


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _can_take_over() -> bool:
    """A handler of the user's own stays in place."""
    return _in_main_thread() and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _on_signal(_number: int, frame: FrameType | None) -> None:
    global _pressed
    is_first = not _pressed
    _pressed = True
    # Within a function that must run `whole`, a first press is only noted.
    running = (caller.f_code.co_name for caller, _ in traceback.walk_stack(frame))
    if not is_first or "call_whole" not in running:
        raise KeyboardInterrupt
