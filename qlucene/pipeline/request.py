"""What every stage may need."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

from qlucene.errors import require_count
from qlucene.models.queries import Queries
from qlucene.ranking import Hits

if TYPE_CHECKING:
    import pandas as pd

RemoveQuery = bool | Collection[str]
"""Whether to drop the hit whose id is its topic's: for every topic, for none, or for those listed."""


@dataclass(frozen=True, eq=False)
class Request:
    """It holds no index, so it can travel to a worker."""

    queries: Queries
    hits: int = 1000
    excluded: frozenset[str] = frozenset()
    """The topics that are documents too. Such a document is no hit of its topic, and teaches it nothing."""
    qrels: "pd.DataFrame | None" = None
    """Of the stages, only true relevance feedback reads them."""
    threads: int = 1
    candidates: Hits | None = None
    """What a rerank of another tool's run starts from."""

    def __post_init__(self) -> None:
        require_count("hits", self.hits)
        require_count("threads", self.threads)
