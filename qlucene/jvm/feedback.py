"""Anserini's own RM3, asked for its feedback terms."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qlucene.jvm import handles
from qlucene.jvm.reader import Reader
from qlucene.jvm.runtime import in_java, java_class, java_list
from qlucene.models import RM3
from qlucene.models.base import Array
from qlucene.query import Terms

_FIELD = "feedback"


def in_language(rm3: RM3, language: str) -> RM3:
    """With `filter` set. Left open, it is on for English alone."""
    return replace(rm3, filter=language == "en") if rm3.filter is None else rm3


def _beside(reader: Reader, documents: Sequence[Counter[str]]) -> Any:
    """A reader of the index followed by these documents, as term vectors.

    Anserini reads feedback documents from term vectors, or parses raw text with a collection class,
    which for HTML silently yields the tags. Handing it the vectors works for every index. The added
    documents are soft-deleted and have a field of their own, so no statistic changes.
    """
    index, document = "lucene.index.{}".format, "lucene.document.{}".format
    everything = handles.constant(java_class("lucene.search.MatchAllDocsQuery")())
    keep_all = handles.implementing("java.util.function.Supplier", everything)
    config = java_class(index("IndexWriterConfig"))(java_class("lucene.analysis.core.WhitespaceAnalyzer")())
    config.setSoftDeletesField("deleted")
    never = java_class(index("NoMergePolicy")).INSTANCE
    takes = ("String", "java.util.function.Supplier", index("MergePolicy"))
    policy = handles.constructor(index("SoftDeletesRetentionMergePolicy"), *takes)
    config.setMergePolicy(handles.run(handles.call(policy, handles.constant("deleted"), keep_all), never))
    kind = java_class(document("FieldType"))(java_class(document("TextField")).TYPE_NOT_STORED)
    kind.setStoreTermVectors(True)
    writer = java_class(index("IndexWriter"))(java_class("lucene.store.ByteBuffersDirectory")(), config)
    text_field = handles.constructor(document("Field"), "String", "CharSequence", index("IndexableFieldType"))
    for counts in documents:
        text = handles.run(text_field, _FIELD, " ".join(counts.elements()), kind)
        writer.addDocument(java_list([text, java_class(document("NumericDocValuesField"))("deleted", 1)]))
    vectors = java_class(index("DirectoryReader")).open(writer)
    writer.rollback()
    both = java_class(index("MultiReader"))([reader.java, vectors], False)
    return handles.cast("org.apache.lucene.index.IndexReader", both)


def _mixed(query: Terms, feedback: dict[str, float], weight: float) -> Terms:
    """Anserini's interpolation with its float32 roundings, for queries with any weights."""
    original, total = np.float32(weight), math.fsum(query.values())
    return Terms(
        {
            term: float(
                np.float32(
                    float(original * np.float32(query.get(term, 0) / total))
                    + (1 - float(original)) * feedback.get(term, 0)
                )
            )
            for term in (*query, *feedback)
        }
    )


def expanded(
    reader: Reader,
    queries: Sequence[Terms],
    documents: Sequence[Counter[str]],
    scores: Sequence[Array],
    rm3: RM3,
) -> list[Terms]:
    """Each query with its feedback terms. `documents` holds those of each query in turn, one a score."""
    with in_java("running RM3"):
        searcher = java_class("lucene.search.IndexSearcher")(_beside(reader, documents))
        arguments = java_class("io.anserini.search.SearchCollection$Args")()
        # The reranker ends with a search, whose hits are not used. Its sort by id fails on a Lucene 8 index.
        arguments.hits, arguments.arbitraryScoreTieBreak = 1, True
        results, first = [], reader.java.maxDoc()
        for query, weights in zip(queries, scores, strict=True):
            feedback = {}
            if weights.any():  # with every score clamped to 0, Anserini would divide by 0
                hit = java_class("lucene.search.ScoreDoc")
                hits = [hit(number, score) for number, score in enumerate(weights.tolist(), first)]
                found = java_class("lucene.search.TopDocs")(None, hits)
                top = java_class("io.anserini.search.ScoredDocs").fromTopDocs(found, searcher)
                context = java_class("io.anserini.rerank.RerankerContext")(
                    searcher, None, None, None, "", java_list([]), None, arguments
                )
                reranker = java_class("io.anserini.rerank.lib.Rm3Reranker")
                reranker(None, None, _FIELD, rm3.terms, len(weights), 0.0, False, rm3.filter).rerank(
                    top, context
                )
                feedback = {
                    entry.getKey(): entry.getValue() for entry in context.feedbackTerms.entrySet().toArray()
                }
            results.append(_mixed(query, feedback, rm3.weight) if query else query)
            first += len(weights)
        return results
