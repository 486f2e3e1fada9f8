"""Whether topics, judgments and an index belong together. What does not match is counted and told."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError
from qlucene.query import Topics

if TYPE_CHECKING:  # `eval` comes here too, and must not import Numba
    from qlucene.index.index import Index

_TOP = 10


@dataclass(frozen=True)
class Audit:
    """What became of every document, judged topic and judgment of a collection."""

    documents: int
    empty_documents: int
    judged_topics: int
    missing_topics: int
    """Judged, but not among the topics."""
    hopeless_topics: int
    """The index holds nothing relevant to them."""
    judgments: int
    relevant_judgments: int
    unindexed_judgments: int
    """They name a document that is not in the index."""


def _warn(source: str, ids: Collection[str], noun: str, fate: str) -> None:
    if len(ids):
        log.warning("%s: %s %s (%s)", source, counted(len(ids), noun), fate, examples([*dict.fromkeys(ids)]))


def require_relevant(qrels: pd.DataFrame, source: str) -> None:
    if not (qrels["label"] > 0).any():
        raise QluceneError(
            f"{source}: none of the {counted(len(qrels), 'judgment')} has a grade above 0, so every score "
            "would be 0; if the columns are not those of TREC qrels, name their layout with --qrels-format"
        )


def check_collection(name: str, index: "Index", topics: Topics, qrels: pd.DataFrame, partial: bool) -> Audit:
    """Refuse where most judged topics are not among `topics`, or most relevant documents not in the index.

    `partial` says that this is meant.
    """
    require_relevant(qrels, name)
    judged = qrels["qid"].unique()
    missing = [qid for qid in judged if qid not in topics]
    if len(missing) > len(topics) and not partial:
        raise QluceneError(
            f"{name}: {len(missing):,} of the {counted(len(judged), 'judged topic')} are not among the "
            f"topics ({examples(missing)}); give the topics of these qrels, or --partial to average over "
            f"the {len(topics):,} given"
        )
    docnos = qrels["docno"].to_numpy()
    indexed, relevant = index.contains(docnos), (qrels["label"] > 0).to_numpy()
    wanted = relevant & qrels["qid"].isin(list(topics)).to_numpy()
    found = docnos[wanted & indexed]
    if not len(found) or (2 * len(found) < wanted.sum() and not partial):
        raise QluceneError(
            f"{name}: the index holds the documents of {len(found):,} of the "
            f"{counted(wanted.sum(), 'relevant judgment')} (it lacks "
            f"{examples(docnos[~indexed].tolist()) or 'none'}); give the documents that were judged, under "
            f"the same ids{', or --partial if only a part of them is meant' if len(found) else ''}"
        )
    answerable = set(qrels["qid"][wanted & indexed])
    hopeless = [qid for qid in topics if qid not in answerable]
    statistics = index.statistics()
    log.info(
        "%s: %s (%s empty), %s, %s (%s relevant)",
        *(name, counted(statistics["documents"], "document"), f"{statistics['empty']:,}"),
        *(counted(len(judged), "judged topic"), counted(len(qrels), "judgment"), f"{relevant.sum():,}"),
    )
    if partial:
        _warn(name, missing, "judged topic", "not among the topics, which --partial leaves out instead")
    _warn(name, docnos[~indexed], "judgment", "of documents that are not in the index")
    _warn(name, found[index.lengths(found) == 0], "relevant judgment", "of empty documents, never retrieved")
    _warn(name, hopeless, "topic", "with no relevant document in the index, scored 0")
    return Audit(
        documents=statistics["documents"],
        empty_documents=statistics["empty"],
        judged_topics=len(judged),
        missing_topics=len(missing),
        hopeless_topics=len(hopeless),
        judgments=len(qrels),
        relevant_judgments=int(relevant.sum()),
        unindexed_judgments=int((~indexed).sum()),
    )


def check_run(name: str, index: "Index", run: pd.DataFrame) -> None:
    """Refuse another tool's run if it ranks some other collection."""
    docnos = run["docno"].unique()
    unknown = docnos[~index.contains(docnos)].tolist()
    if len(unknown) == len(docnos):
        raise QluceneError(f"{name} ranks no document of this collection: it has {examples(unknown)}")
    _warn(name, unknown, "ranked document", "not in the index")


def check_above_chance(name: str, runs: Iterable[pd.DataFrame], qrels: pd.DataFrame, documents: int) -> None:
    """Collections that number their topics and documents from 1 match by id, even if they are unrelated."""
    relevant = qrels.loc[qrels["label"] > 0, ["qid", "docno"]]
    topics, by_chance = relevant["qid"].nunique(), len(relevant) * _TOP / documents
    if topics < 20 or by_chance > topics:  # too few to tell, or so small a collection that chance does well
        return
    if all(len(run[run["rank"] < _TOP].merge(relevant)) < 2 * by_chance + 3 for run in runs):
        log.warning(
            "%s: no system has many more relevant documents in its top %d than chance would give; check that "
            "the documents, topics and qrels are of one collection, and numbered alike",
            *(name, _TOP),
        )
