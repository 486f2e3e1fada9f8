"""The snapshots of an index's shards, each opened when it is first needed."""

from collections.abc import Sequence
from typing import Any

from qlucene.engine.snapshot import Snapshot
from qlucene.index import derived
from qlucene.jvm.reader import Shard
from qlucene.models.base import Array
from qlucene.recent import Recent


class Snapshots(Sequence[Snapshot]):
    """A worker that ranks one shard opens no other."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards
        self._snapshots, self._forward = Recent[Snapshot](len(shards)), Recent[Array](len(shards))

    def __len__(self) -> int:
        return len(self._shards)

    def __getitem__(self, number: Any) -> Any:
        shard = self._shards[number]
        return self._snapshots.get(
            number, lambda: Snapshot(derived.derived(shard, derived.SNAPSHOT, derived.snapshot_writer(shard)))
        )

    def forward(self, number: int) -> Array:
        """A shard's forward index, which is built on first use."""
        write = self[number].write_forward
        return self._forward.get(
            number, lambda: derived.derived(self._shards[number], derived.FORWARD, write)["terms"]
        )
