"""A run from anywhere, as the documents that each topic has to be scored on."""

from typing import TYPE_CHECKING

from qlucene.console import examples
from qlucene.errors import QluceneError
from qlucene.models.base import Array
from qlucene.models.queries import Queries

if TYPE_CHECKING:
    import pandas as pd


def candidates_of(run: "pd.DataFrame", depth: int | None) -> dict[str, Array]:
    """Each topic's first `depth` document ids: by `rank`, or else by `score`, or else as they stand."""
    if missing := [column for column in ("qid", "docno") if column not in run]:
        raise QluceneError(f"the run lacks the column {examples(missing)}")
    if key := next((column for column in ("rank", "score") if column in run), None):
        run = run.sort_values(key, ascending=key == "rank", kind="stable")
    docnos, candidates = run["docno"].astype(str).to_numpy(object), {}
    for qid, rows in run.groupby("qid", sort=False).indices.items():
        candidates[str(qid)] = listed = docnos[rows[:depth]]
        if len(set(listed)) < len(listed):
            raise QluceneError(f"the run lists a document twice for topic {qid}")
    return candidates


def topics_of(qids: list[str], queries: Queries) -> Queries:
    """The queries of a run's topics, under the run's ids and in the queries' order."""
    from qlucene.formats.align import pair_ids

    names = pair_ids(list(queries), qids, "the topics", "the run", complete=False)
    if unknown := sorted(set(qids) - set(names.values())):
        raise QluceneError(
            f"the run has topics that the topics lack: {examples(unknown)}; they have {examples(queries.ids)}"
        )
    return Queries.from_terms({names[qid]: terms for qid, terms in queries.items() if qid in names})
