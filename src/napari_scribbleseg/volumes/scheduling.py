"""Runs task graphs on dask's threads, or on a cluster."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Lock, Semaphore
from typing import Any
from uuid import uuid4
from weakref import WeakValueDictionary

import dask
from dask import threaded
from dask.task_spec import DataNode, Task, TaskRef

from napari_scribbleseg.solver.control import Control

_PATIENCE = 10  # In seconds, for a scheduler to answer.
_POLL = 0.2  # In seconds, between two chances to cancel.

_turns: WeakValueDictionary[str, Semaphore] = WeakValueDictionary()
_turns_lock = Lock()


class _Stop(Event):
    """It is also set while the caller's event is."""

    def __init__(self, cancel: Event | None) -> None:
        super().__init__()
        self._cancel = cancel

    def is_set(self) -> bool:
        return super().is_set() or (self._cancel is not None and self._cancel.is_set())


@dataclass(frozen=True)
class Scheduler:
    """Threads, unless it has a `distributed.Client`."""

    client: Any = None
    stop: Event | None = None
    """For tasks to end early, after a cancel, an error or Ctrl+C. None on a cluster, which no event reaches."""

    def map(
        self,
        work: Callable[[Any], Any],
        items: Sequence[Any],
        workers: int,
        control: Control,
        after: Callable[[Any], Sequence[Any]] = lambda _: (),
        watch: Callable[[Any], object] = lambda _: None,
    ) -> list[Any]:
        """The results of `work` on each item, at most `workers` at once in a process.

        An item waits for those that `after` gives. `work` may be large, since it travels to each process only once.
        """
        name = f"scribbleseg-{uuid4().hex}"
        keys = {item: (name, number) for number, item in enumerate(items)}
        graph: dict[Any, Any] = {name: DataNode(name, work)}
        for item, key in keys.items():
            earlier = [TaskRef(keys[other]) for other in after(item) if other in keys]
            graph[key] = Task(key, _in_turn, TaskRef(name), DataNode(None, (name, workers, item)), *earlier)
        return self.get(graph, list(keys.values()), workers, control, watch)

    def get(
        self,
        graph: Mapping[Any, Any],
        keys: list[Any],
        workers: int,
        control: Control,
        watch: Callable[[Any], object] = lambda _: None,
    ) -> list[Any]:
        """The results under these keys. `watch` sees each as it comes, and may raise to stop the rest."""
        results = dict.fromkeys(keys)
        done: set[Any] = set()

        def receive(key: Any, result: Any, *_: Any) -> None:
            if key in results:
                watch(result)
                results[key] = result
                done.add(key)
            control.report(len(done) / len(keys))

        control.report(0)
        if self.client is None:
            self._on_threads(graph, keys, workers, receive)
        elif keys:
            with _losses_explained(self.client):
                self._on_cluster(graph, keys, receive, lambda: control.report(len(done) / len(keys)))
        return list(results.values())

    def _on_threads(
        self, graph: Mapping[Any, Any], keys: list[Any], workers: int, receive: Callable[..., None]
    ) -> None:
        # Leaving the pool waits for its tasks, so none writes after an error.
        with ThreadPoolExecutor(workers, "scribbleseg-block") as pool:
            try:
                threaded.get(graph, keys, pool=pool, callbacks=[(None, None, None, receive, None)])
            except BaseException:
                if self.stop is not None:
                    self.stop.set()
                raise

    def _on_cluster(
        self, graph: Mapping[Any, Any], keys: list[Any], receive: Callable[[Any, Any], None], idle: Callable[[], None]
    ) -> None:
        from distributed import as_completed

        # The model rides in the graph. Scattered data would be lost with a worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"}):
            pending = set(self.client.get(dict(graph), keys, sync=False))
        try:
            arrivals = as_completed(pending, loop=self.client.loop)
            while not arrivals.is_empty():
                with arrivals.thread_condition:
                    arrivals.thread_condition.wait_for(arrivals.has_ready, _POLL)
                for future in arrivals.next_batch(block=False):
                    receive(future.key, future.result())
                    pending.remove(future)
                idle()
        finally:
            with suppress(OSError, RuntimeError):  # The scheduler is gone, and its tasks with it.
                self.client.cancel(list(pending))


@contextmanager
def connected(scheduler: Any, cancel: Event | None) -> Iterator[Scheduler]:
    """From None, a client, or an address, whose connection is closed afterwards."""
    if not isinstance(scheduler, str):
        yield Scheduler(scheduler, _Stop(cancel) if scheduler is None else None)
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("A scheduler needs dask.distributed. Install napari-scribbleseg[cluster].") from error
    try:
        client = Client(scheduler, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No dask scheduler answers at '{scheduler}' ({error}). Check the address, or leave it out to use threads."
        ) from error
    with client:
        yield Scheduler(client)


@contextmanager
def _losses_explained(client: Any) -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker as error:
        raise ChildProcessError(
            "One task has killed several workers, most often for lack of memory. Read their logs, and give a limit "
            "on memory that is below theirs."
        ) from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise ConnectionError(
            "The dask scheduler is gone, or has dropped the work. Start the same run again, and it goes on from here."
        ) from error


def _in_turn(work: Callable[[Any], Any], ticket: tuple[str, int, Any], *_earlier: Any) -> Any:
    """A cluster's worker may have more threads than its memory has room for blocks."""
    name, workers, item = ticket
    with _turns_lock:
        turns = _turns.setdefault(name, Semaphore(workers))
    with turns:
        return work(item)
