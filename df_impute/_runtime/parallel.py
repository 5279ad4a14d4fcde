"""Run independent jobs through joblib, with a progress bar and a prompt stop on Ctrl-C."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import cache
from numbers import Integral
from threading import Event
from typing import Any, Self, TypeVar, cast

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from df_impute._runtime import interrupts, limits

Result = TypeVar("Result")

_SECONDS_BEFORE_BAR = 2


class Stopped(Exception):
    """Ends a job whose caller has been interrupted, or has seen another job fail."""


class Progress:
    """Jobs call `tick` often. In another process it does nothing, and joblib stops the jobs."""

    def __init__(self, bar: Any = None) -> None:
        self._bar = bar
        self.stop = Event()

    def tick(self) -> None:
        interrupts.raise_if_pressed()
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

    `n_jobs=None` takes what `joblib.parallel_config` says, or else every core. A Dask cluster is
    sent `shared` once, so put the data there and keep the jobs small.
    """
    jobs = list(jobs)
    n_jobs = workers(n_jobs, worth_threads)
    if not on_cluster():  # joblib would start every worker, with or without a job for it
        n_jobs = min(n_jobs, max(len(jobs), 1))
    # `disable=None` keeps the bar out of pipes and log files.
    bar = tqdm(total=ticks, desc=label, delay=_SECONDS_BEFORE_BAR, disable=None, leave=False)
    progress = Progress(bar)
    try:
        with interrupts.watched(), bar, one_blas_thread():
            if n_jobs == 1:
                return [work(shared, progress, *job) for job in jobs]
            parcel = _Parcel(shared)
            if on_cluster():
                parcel = _send(parcel)
            calls = (delayed(_call)(work, parcel, progress, job) for job in jobs)
            # A batch of jobs would bring a worker the data of all of them at once.
            batch_size = 1 if on_cluster() else "auto"
            results: list[Result] = Parallel(n_jobs, prefer="threads", batch_size=batch_size)(calls)
            return results
    finally:
        progress.stop.set()


def one_blas_thread() -> AbstractContextManager[Any]:
    """Hold BLAS to one thread. Once woken, its others spin for a while, on cores that jobs need."""
    return cast(AbstractContextManager[Any], _blas().limit(limits=1))


def workers(n_jobs: int | None, worth_threads: bool = True) -> int:
    """How many jobs would run at once. With one, joblib runs them here, even under Dask."""
    if n_jobs is None:
        elsewhere = not getattr(_backend(), "uses_threads", False)
        _, configured = get_active_backend()
        default = -1 if worth_threads or elsewhere else 1  # -1 is every core
        n_jobs = configured or default
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs must be a number of jobs, or -1 for all; got {n_jobs!r:.40}.")
    if int(n_jobs) > 1:
        limits.positive("n_jobs", n_jobs, limits.JOBS)
    if n_jobs == 1:  # which the Dask backend would ignore
        return 1
    return max(int(_backend().effective_n_jobs(n_jobs)), 1)


def on_cluster() -> bool:
    """`joblib.parallel_config` has chosen the Dask backend."""
    return hasattr(_backend(), "client")


def _backend() -> Any:
    return get_active_backend(prefer="threads")[0]


class _Parcel:
    """Keeps Dask from searching the shared data for tasks, and from copying it as it does."""

    def __init__(self, content: object) -> None:
        self.content = content

    def arrive(self) -> Self:
        return self


def _send(parcel: _Parcel) -> Any:
    """A future that jobs receive as the parcel.

    It is a task's result, which the scheduler can make again. Scattered data would die with the
    worker that held it.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return _backend().client.submit(parcel.arrive, pure=False)


def _call(work: Callable[..., Result], parcel: _Parcel, progress: Progress, job: Any) -> Result:
    # BLAS is held again, as this may be another process. Loops within a job stay in the job.
    with one_blas_thread(), parallel_config("sequential"):
        return work(parcel.content, progress, *job)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
