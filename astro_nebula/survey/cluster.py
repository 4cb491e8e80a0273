"""Reach dask workers: the user's, or some that are started on this computer."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Client, KilledWorker, LocalCluster, as_completed
from distributed.system import MEMORY_LIMIT

from astro_nebula.exceptions import InputError, ServiceError

_WORKER_MEMORY = 3 * 2**30
_MAX_DEFAULT_WORKERS = 8  # Each holds its own copy of the network on a GPU.
_SET_BY_DASK = "PYTHONHASHSEED", "__DASK_PARENT_PID"
_WORKER_SETUP = """
import atexit, os, signal
from astro_nebula.startup import tune_process
tune_process()
signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl+C the run stops its workers, quietly.
atexit.register(os._exit, 0)  # Unloading torch takes seconds, and workers write nothing.
"""


@contextmanager
def connect(scheduler: Any, workers: int | None, tasks: int) -> Iterator[Client]:
    """Yield a client of `scheduler`, or of a local cluster that suits so many `tasks`."""
    if scheduler is not None and workers is not None:
        raise InputError("A scheduler brings its own workers. Give either it or their number.")
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    if isinstance(scheduler, Client):
        yield scheduler
        return
    with ExitStack() as stack:
        if scheduler is None:
            fitting = min(CPU_COUNT, MEMORY_LIMIT // _WORKER_MEMORY, _MAX_DEFAULT_WORKERS, tasks)
            scheduler = stack.enter_context(_local_cluster(workers or max(fitting, 1)))
        try:
            client = Client(scheduler, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ServiceError(
                f"Cannot reach the dask scheduler {scheduler} ({error}). "
                "Check that it is running, and give the address that it printed."
            ) from error
        yield stack.enter_context(client)


def run_all[Item](
    client: Client, function: Callable[..., Any], items: Sequence[Item], **shared: Any
) -> Iterator[tuple[Item, Any]]:
    """Yield each item with its result, in the order that they finish.

    The result is a `distributed.KilledWorker` for an item that keeps crashing its worker.
    """
    suspects = []
    for item, result in _attempt(client, function, items, shared):
        if isinstance(result, KilledWorker):
            suspects.append(item)
        else:
            yield item, result
    # dask blames every task that a dead worker held, so each is tried again alone.
    for item in suspects:
        yield from _attempt(client, function, [item], shared)


def _attempt[Item](
    client: Client, function: Callable[..., Any], items: Sequence[Item], shared: dict[str, Any]
) -> Iterator[tuple[Item, Any]]:
    # Only `waiting` holds the futures, so that a result leaves the cluster once it is handed on.
    futures = client.map(function, items, pure=False, batch_size=4096, **shared)
    by_key = {future.key: item for future, item in zip(futures, items, strict=True)}
    waiting = as_completed(futures, loop=client.loop)
    del futures
    try:
        for future in waiting:
            try:
                result = future.result()
            except KilledWorker as error:
                result = error
            yield by_key.pop(future.key), result
    finally:
        waiting.clear()


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    threads = max(CPU_COUNT // workers, 1)
    environment = {
        **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads),
        # glibc then keeps one pair's memory for the next, where a fresh array faults on every page.
        "MALLOC_TRIM_THRESHOLD_": _WORKER_MEMORY,
        "MALLOC_MMAP_MAX_": 0,
        "MALLOC_ARENA_MAX": 1,
    }
    settings = {
        "distributed.nanny.pre-spawn-environ": environment,
        "distributed.scheduler.allowed-failures": 0,  # run_all tries again.
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set(settings),
        _process_restored(),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            memory_limit=None,
            host="127.0.0.1",
            security=True,  # Otherwise anyone on a shared computer could run code on the workers.
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs="CRITICAL",
            preload=[_WORKER_SETUP],
        ) as cluster,
    ):
        yield cluster


@contextmanager
def _process_restored() -> Iterator[None]:
    """Keep dask from running the user's script again, filling their log or changing os.environ."""
    logger = logging.getLogger("distributed")
    propagate, logger.propagate = logger.propagate, False
    main = sys.modules["__main__"]
    inherited = [*dask.config.get("distributed.nanny.pre-spawn-environ"), *_SET_BY_DASK]
    before = {name: os.environ.get(name) for name in inherited}
    spec = getattr(main, "__spec__", None)
    main.__spec__ = ModuleSpec("__main__", None)  # multiprocessing imports no module of this name.
    try:
        yield
    finally:
        main.__spec__, logger.propagate = spec, propagate
        # dask sets these in its own process, for the workers to inherit.
        for name in inherited:
            if (value := before[name]) is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
