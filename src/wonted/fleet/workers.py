"""Running jobs on local processes or on a Dask cluster, so that each can fail alone.

A new worker imports this module first, and it must not load NumPy before `_become_worker` has run.
"""

import atexit
import multiprocessing
import os
import signal
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from threading import Thread
from typing import Any

from wonted.errors import WontedError, needs_extra

type Finished[Job] = Iterator[tuple[Job, Future[Any]]]

# Enough jobs under way that no worker waits, and few enough to keep memory small.
JOBS_PER_WORKER = 4
THREAD_LIMITS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
CONNECT_SECONDS = 10
# A cluster that grows on demand starts its workers only once it has jobs.
NO_WORKER_SECONDS, POLL_SECONDS = 60, 2


def usable_cores() -> int:
    """The cores that this process may run on, which `taskset` or a container can limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_processes[Job](
    work: Callable[[Job], Any], jobs: Iterable[Job], workers: int
) -> Finished[Job]:
    """Each job with its finished future. A job that kills its process fails no other."""
    waiting, suspects = iter(jobs), []
    while True:
        with _pool(workers) as pool:
            lost = yield from _until_broken(pool, work, waiting, workers * JOBS_PER_WORKER)
        if not lost:
            break
        suspects += lost
    # They were under way together, and alone each shows whether it was to blame.
    for job in suspects:
        with _pool(1) as pool:
            future = pool.submit(work, job)
        yield job, future


def on_cluster[Job](
    work: Callable[[Job], Any], jobs: Iterable[Job], address: str, warn: Callable[[str], None]
) -> Finished[Job]:
    """Each job with its finished future. Dask gives a lost worker's jobs to the others."""
    with needs_extra("fleet", "--scheduler"):
        from distributed import Client
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WontedError(
            f"No Dask scheduler answers at {address}: {error}. Give the address that"
            " `dask scheduler` prints."
        ) from error
    empty_since: float | None = None

    def check_for_workers() -> None:
        nonlocal empty_since
        if client.nthreads():
            empty_since = None
        elif empty_since is None:
            empty_since = time.monotonic()
            warn(f"The scheduler has no workers. Waiting {NO_WORKER_SECONDS} seconds for one.")
        elif time.monotonic() - empty_since > NO_WORKER_SECONDS:
            raise WontedError(
                f"The scheduler at {address} has no workers. Start one with"
                f" `dask worker {address}`, and run again; what is done is skipped."
            )

    with client:
        room = max(sum(client.nthreads().values()), 1) * JOBS_PER_WORKER
        executor = client.get_executor(pure=False)
        yield from _until_broken(executor, work, iter(jobs), room, check_for_workers)


def _until_broken[Job](
    executor: Executor,
    work: Callable[[Job], Any],
    jobs: Iterator[Job],
    room: int,
    when_idle: Callable[[], None] = lambda: None,
) -> Generator[tuple[Job, Future[Any]], None, list[Job]]:
    """Keep `room` jobs under way. Returns those that were lost, if a process died."""
    running: dict[Future[Any], Job] = {}
    lost: list[Job] = []
    while True:
        for job in islice(jobs, 0 if lost else room - len(running)):
            try:
                running[executor.submit(work, job)] = job
            except BrokenProcessPool:
                lost.append(job)
                break
        if not running:
            return lost
        if not (done := wait(running, POLL_SECONDS, FIRST_COMPLETED).done):
            when_idle()
        for future in done:
            job = running.pop(future)
            if not future.cancelled() and isinstance(future.exception(), BrokenProcessPool):
                lost.append(job)
            else:
                yield job, future


def _pool(workers: int) -> Executor:
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _become_worker)


def _become_worker() -> None:
    """Use one core, leave Ctrl-C to the main process, and end if that is killed."""
    os.environ.update(dict.fromkeys(THREAD_LIMITS, "1"))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=_follow_parent, daemon=True).start()
    atexit.register(os._exit, 0)  # it holds nothing that is worth the time of tidying up


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
