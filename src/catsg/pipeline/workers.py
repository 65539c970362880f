"""Where a batch runs: in processes on this machine, or on a Dask cluster."""

import multiprocessing.connection
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any

from catsg.errors import CatsgError, needs_extra
from catsg.video.addresses import without_secrets

_CONNECT_S = 10


class LocalWorkers(ThreadPoolExecutor):
    """Each thread drives one process, so a file that crashes a decoder costs only its own task."""

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._spawn = multiprocessing.get_context("spawn")
        # The workers end when this pipe does, even if this process is killed.
        self._far_end, self._lifeline = self._spawn.Pipe(duplex=False)
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def submit(self, task: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        return super().submit(self._in_process, task, args, kwargs)

    def _in_process(self, task: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        thread = threading.get_ident()
        if thread not in self._pools:
            self._pools[thread] = ProcessPoolExecutor(1, self._spawn, _hold_on, (self._far_end,))
        try:
            return self._pools[thread].submit(task, *args, **kwargs).result()
        except BrokenProcessPool:
            del self._pools[thread]
            raise

    def close(self) -> None:
        self.shutdown(wait=False, cancel_futures=True)
        self._lifeline.close()
        self.shutdown()
        for pool in self._pools.values():
            pool.shutdown()


def _hold_on(lifeline: Any) -> None:
    def end_with_it() -> None:
        multiprocessing.connection.wait([lifeline])
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_it, daemon=True).start()


@contextmanager
def open_workers(count: int, scheduler: str | None) -> Iterator[Executor]:
    if scheduler is None:
        workers = LocalWorkers(count)
        try:
            yield workers
        finally:
            workers.close()
        return
    with needs_extra("cluster"):
        from distributed import Client
    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CatsgError(
            f"{without_secrets(scheduler)}: no Dask scheduler answers there"
        ) from error
    with client:
        yield client.get_executor(pure=False)
