"""Run independent jobs through joblib, with a progress bar and a prompt stop on Ctrl-C."""

from collections.abc import Callable, Iterable
from functools import cache
from threading import Event
from typing import Any, TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

Result = TypeVar("Result")

_SECONDS_BEFORE_BAR = 2


class Stopped(Exception):
    """Ends a job whose caller has been interrupted, or has seen another job fail."""


class Progress:
    """Jobs call `tick` often. In another process it does nothing, and joblib stops the jobs."""

    def __init__(self, bar: Any = None) -> None:
        self._bar, self.stop = bar, Event()

    def tick(self) -> None:
        if self.stop.is_set():
            raise Stopped
        if self._bar is not None:
            self._bar.update()

    def __reduce__(self) -> tuple[Any, ...]:
        return Progress, ()


def run_all(
    work: Callable[..., Result],
    shared: object,
    jobs: Iterable[tuple[Any, ...]],
    n_jobs: int | None,
    ticks: int,
    label: str,
    worth_threads: bool = True,
) -> list[Result]:
    """``work(shared, progress, *job)`` for each job, in order.

    `n_jobs=None` takes what `joblib.parallel_config` says, or else every core.
    """
    if n_jobs is None:
        elsewhere = not getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)
        n_jobs = get_active_backend()[1] or (-1 if worth_threads or elsewhere else 1)
    # `disable=None` keeps the bar out of pipes and log files.
    bar = tqdm(total=ticks, desc=label, delay=_SECONDS_BEFORE_BAR, disable=None, leave=False)
    progress = Progress(bar)
    try:
        with bar, _blas().limit(limits=1):
            calls = (delayed(_call)(work, shared, progress, job) for job in jobs)
            results: list[Result] = Parallel(n_jobs=n_jobs, prefer="threads")(calls)
            return results
    finally:
        progress.stop.set()


def _call(work: Callable[..., Result], shared: object, progress: Progress, job: Any) -> Result:
    with _blas().limit(limits=1):  # again, as this may be another process
        return work(shared, progress, *job)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
