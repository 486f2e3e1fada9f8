"""Work on a Dask cluster. Without one, the same calls run in this process and Dask is never imported."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from functools import cache
from typing import Any, TypeVar

from qlucene.console import progress
from qlucene.errors import QluceneError, optional_module

CONNECT_SECONDS = 5
WORKERLESS_SECONDS = 30
_Item, _Result = TypeVar("_Item"), TypeVar("_Result")


@cache
def _client_at(address: str) -> Any:
    distributed = optional_module("distributed", "cluster")
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise QluceneError(f"cannot reach a Dask scheduler at {address}: {error}") from error


def connect(client: Any) -> Any:
    """A Dask client as it is, or one for a scheduler's address; None stays None."""
    return _client_at(client) if isinstance(client, str) else client


def _result(client: Any, future: Any) -> Any:
    """Dask itself would wait for ever for workers that are gone, as it must where a cluster can add some."""
    last_seen = time.monotonic()
    while True:
        try:
            return future.result(timeout=1)
        except TimeoutError:
            if client.cluster is not None or client.nthreads():
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > WORKERLESS_SECONDS:
                raise QluceneError(
                    f"the Dask scheduler has had no workers for {WORKERLESS_SECONDS} s; start some with `dask worker`"
                ) from None


def _on_workers(
    client: Any, function: Callable[[_Item], _Result], items: Sequence[_Item]
) -> Iterator[_Result]:
    from distributed import KilledWorker

    futures = []
    try:
        futures = client.map(function, items, pure=False)
        while futures:
            yield _result(client, futures[0])
            del futures[0]
    except KilledWorker as error:
        raise QluceneError(
            "one task has killed several Dask workers in turn; give them more memory"
        ) from error
    except (OSError, CancelledError) as error:
        raise QluceneError(f"the Dask cluster failed, and no result was kept: {error}") from error
    finally:
        for future in futures:
            future.release()


def remote_map(
    client: Any, function: Callable[[_Item], _Result], items: Iterable[_Item], label: str
) -> Iterator[_Result]:
    """`function` on each item, with the results in order. Dask runs a task again if its worker dies."""
    items = list(items)
    with progress(label, len(items)) as advance:
        for result in map(function, items) if client is None else _on_workers(client, function, items):
            advance(1)
            yield result
