"""From a ranking of passages to one of their documents."""

from typing import TYPE_CHECKING

from qlucene.errors import QluceneError

if TYPE_CHECKING:
    import pandas as pd

DELIMITER, HITS = "#", 100


def max_passage(run: "pd.DataFrame", delimiter: str = DELIMITER, hits: int = HITS) -> "pd.DataFrame":
    """Each topic's first `hits` documents, each ranked and scored as its best passage.

    A passage's id is its document's, then `delimiter`, then anything.
    """
    import pandas as pd

    if not delimiter or hits < 1:
        raise QluceneError(f"max-passage needs a delimiter and 1 or more hits, not {delimiter!r} and {hits}")
    ordered = run.assign(topic=pd.factorize(run["qid"])[0]).sort_values(["topic", "rank"])
    documents = [docno.partition(delimiter)[0] for docno in ordered["docno"].tolist()]
    best = ordered.assign(docno=pd.Series(documents, ordered.index, object)).drop_duplicates(
        ["topic", "docno"]
    )
    best = best.assign(rank=best.groupby("topic").cumcount()).drop(columns="topic")
    return best[best["rank"] < hits].reset_index(drop=True)
