"""Gathers what the reference scorer needs, from the snapshot or, for a few documents, from Lucene."""

from collections.abc import Iterator, Sequence

import numpy as np

from qlucene.index import priors
from qlucene.index.derived import has_snapshot
from qlucene.index.plan import Plan, term_statistics
from qlucene.index.ranking import RankingIndex
from qlucene.models.base import Array
from qlucene.models.reference import Evidence

POSTINGS_PER_DOCUMENT = 5000  # reading one stored document takes as long as exporting this many postings


def _worth_a_snapshot(index: RankingIndex, documents: int) -> bool:
    """Once the documents asked for so far have cost as much to read as the snapshot costs to build."""
    reader = index.reader
    index.documents_scored += documents
    at_hand = index.has_collection or all(has_snapshot(shard.path) for shard in reader.shards)
    return at_hand or bool(reader.deleted) or index.documents_scored * POSTINGS_PER_DOCUMENT > reader.postings


def _from_lucene(
    index: RankingIndex, docnos: Sequence[str] | Array, terms: Array
) -> tuple[Array, Array] | None:
    documents = index.require(docnos, index.reader.locate(list(docnos)))
    counts = index.stored_term_counts(documents)
    if counts is None:
        return None
    tf = np.array([[count[term] for term in terms] for count in counts], float).reshape(
        len(counts), len(terms)
    )
    lengths, distinct = [count.total() for count in counts], list(map(len, counts))
    return tf, np.array([lengths, index.reader.stored_lengths(documents.tolist()), distinct], np.int64)


def gather(index: RankingIndex, plan: Plan, docnos: Sequence[Sequence[str] | Array]) -> Iterator[Evidence]:
    """For each of the plan's queries, the evidence on its own list of documents."""
    queries, model = plan.queries, plan.models[0]
    file = index.prior_file(model)
    use_snapshot = bool(file) or index.may_repeat_ids or _worth_a_snapshot(index, sum(map(len, docnos)))
    statistics = term_statistics(index, model, queries.vocabulary)
    for position, wanted in enumerate(docnos):
        span = queries.span(position)
        terms = queries.vocabulary[queries.terms[span]]
        found = None if use_snapshot else _from_lucene(index, wanted, terms)
        if found is None:
            use_snapshot, documents = True, index.locate(wanted)
            found = index.collection.counts(documents, terms), index.collection.sizes(documents)
        tf, (length, stored_length, distinct) = found
        prior = (
            priors.file_prior(index.collection, file)[documents]
            if file
            else priors.length_prior(model, length, statistics)
        )
        own = statistics.of(queries.terms[span])
        yield Evidence(terms, queries.weights[span], own, tf, length, stored_length, distinct, prior)
