"""Work on a Dask cluster. Without one, the same calls run in this process and Dask is never imported."""

import operator
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from qlucene.console import log, progress
from qlucene.errors import QluceneError, optional_module

CONNECT_SECONDS = 5
WORKERLESS_SECONDS = 15
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_clients: dict[str, Any] = {}


@contextmanager
def _in_dask(client: Any) -> Iterator[None]:
    """Turn the cluster's failures into ours. A task's own QluceneError comes through as it is."""
    from distributed import KilledWorker
    from distributed.client import ClosedClientError

    try:
        if client.status != "running":
            raise ConnectionError(f"the client is {client.status}")
        yield
    except KilledWorker as error:
        raise QluceneError(
            "one task has killed several Dask workers in turn; give them more memory, or use more shards"
        ) from error
    except (OSError, CancelledError, ClosedClientError, ImportError, RuntimeError) as error:
        raise QluceneError(
            f"the Dask cluster failed, and no result was kept: {' '.join(str(error).split())[:300]}"
        ) from error


def _workers(client: Any) -> list[str]:
    """Those that take tasks. Dask itself would wait for ever, as it must where a cluster adds them."""
    deadline = time.monotonic() + WORKERLESS_SECONDS
    while True:
        if client.status != "running":
            raise ConnectionError("the connection to the scheduler is lost")
        known = client.scheduler_info(n_workers=-1)["workers"]
        if running := sorted(name for name, worker in known.items() if worker["status"] == "running"):
            return running
        if time.monotonic() > deadline:
            if client.cluster is None:
                advice = "they are paused for memory (see --memory-limit)" if known else "start `dask worker`"
                raise QluceneError(
                    f"the Dask scheduler at {client.scheduler.address} has had no workers for "
                    f"{WORKERLESS_SECONDS} s; {advice}"
                )
            log.warning("waiting for %s to start a worker", type(client.cluster).__name__)
            deadline = float("inf")
        time.sleep(0.2)


def connect(client: Any) -> Any:
    """A Dask client as it is, or one for the address of a scheduler that has workers; None stays None."""
    if not isinstance(address := client, str):
        return client
    if address not in _clients or _clients[address].status != "running":
        distributed = optional_module("distributed", "cluster")
        try:
            _clients[address] = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise QluceneError(f"cannot reach a Dask scheduler at {address!r}: {error}") from error
    with _in_dask(_clients[address]):
        _workers(_clients[address])
    return _clients[address]


def _result(client: Any, future: Any) -> Any:
    while True:
        with suppress(TimeoutError):
            return future.result(timeout=1)
        if future.done():  # in the meantime, or with a TimeoutError of its own
            return future.result()
        _workers(client)


def _on_workers(
    client: Any, calls: Sequence[Callable[[], _Result]], homes: Sequence[int]
) -> Iterator[_Result]:
    futures: deque[Any] = deque()
    try:
        with _in_dask(client):
            if homes:
                workers = _workers(client)
                for call, home in zip(calls, homes, strict=True):
                    preferred = {"workers": workers[home % len(workers)], "allow_other_workers": True}
                    futures.append(client.submit(operator.call, call, pure=False, **preferred))
            else:
                futures.extend(client.map(operator.call, calls, pure=False))
            while futures:
                yield _result(client, futures[0])
                futures.popleft()
    finally:
        for future in futures:
            future.release()


def remote_map(
    client: Any,
    function: Callable[[_Item], _Result],
    items: Iterable[_Item],
    label: str,
    homes: Sequence[int] = (),
) -> Iterator[_Result]:
    """`function` on each item, with the results in order. Dask runs a task again if its worker dies.

    Items with one number in `homes` go to one worker, unless it is gone or others are idle.
    """
    calls = [partial(function, item) for item in items]
    with progress(label, len(calls)) as advance:
        for result in map(operator.call, calls) if client is None else _on_workers(client, calls, homes):
            advance(1)
            yield result
