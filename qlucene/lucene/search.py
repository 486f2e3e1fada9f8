"""Ranking by real Lucene, with raw scores and Anserini's order: by score, then by id."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from qlucene.errors import QluceneError
from qlucene.lucene import handles
from qlucene.lucene.jobs import Job
from qlucene.lucene.jvm import in_java, java_class
from qlucene.lucene.reader import FIELD, Reader
from qlucene.models import LuceneModel
from qlucene.models.base import Array


def similarity(model: LuceneModel) -> Any:
    """The Java Similarity that `model` stands for."""
    with in_java(f"configuring {model}"):
        return java_class(f"lucene.search.similarities.{model.similarity}")(*model.arguments().values())


@cache
def _column_readers() -> list[Callable[[Any], str]]:
    """From TopDocs to the ids, the document numbers and the bits of the scores, each in one call."""
    hits = handles.call(
        handles.field("lucene.search.TopDocs", "scoreDocs", "lucene.search.ScoreDoc[]"), handles.argument()
    )
    sort_values = handles.call(
        handles.field("lucene.search.FieldDoc", "fields", "Object[]"), handles.argument()
    )
    columns = (
        handles.call(
            handles.method("lucene.util.BytesRef", "utf8ToString", "String"), handles.item(sort_values, 1)
        ),
        handles.as_text(
            handles.call(handles.field("lucene.search.ScoreDoc", "doc", "int"), handles.argument())
        ),
        handles.as_text(
            handles.call(
                handles.static("Float", "floatToIntBits", "int", "float"), handles.item(sort_values, 0)
            )
        ),
    )
    return [handles.text_function(handles.joined(hits, column)) for column in columns]


@cache
def _clause_adder() -> Any:
    """Takes a BooleanQuery.Builder, a term and its weight."""
    query, builder = "lucene.search.Query", "lucene.search.BooleanQuery$Builder"
    term = handles.call(
        handles.constructor("lucene.index.Term", "String", "String"),
        handles.constant(FIELD),
        handles.argument(),
    )
    matching = handles.call(handles.constructor("lucene.search.TermQuery", "lucene.index.Term"), term)
    weight = handles.call(handles.static("Float", "parseFloat", "float", "String"), handles.argument())
    boosted = handles.call(handles.constructor("lucene.search.BoostQuery", query, "float"), matching, weight)
    add = handles.method(builder, "add", builder, query, "lucene.search.BooleanClause$Occur")
    should = handles.constant(java_class("lucene.search.BooleanClause$Occur").SHOULD)
    return handles.as_text(handles.call(add, handles.argument(), boosted, should))


def _query(terms: Mapping[str, float]) -> Any:
    builder = java_class("lucene.search.BooleanQuery$Builder")()
    for term, weight in terms.items():
        handles.run(_clause_adder(), builder, term, repr(float(np.float32(weight))))
    return builder.build()


def _columns(top: Any) -> tuple[list[str], Array, Array]:
    ids, *numbers = (read(top) for read in _column_readers())
    documents, bits = (np.fromstring(text, np.int32, sep=handles.SEPARATOR) for text in numbers)
    docnos = ids.split(handles.SEPARATOR) if len(documents) else []
    if len(docnos) != len(documents):
        raise QluceneError("a document id in this index holds the control character U+001E")
    return docnos, bits.view(np.float32).astype(np.float64), documents


@lru_cache(maxsize=4)
def _searching(reader: Reader, model: LuceneModel, hits: int) -> Any:
    """A handle from a Query to its TopDocs."""
    searcher, by = (
        java_class("lucene.search.IndexSearcher")(reader.java),
        java_class("lucene.search.SortField"),
    )
    searcher.setSimilarity(similarity(model))
    by_id = by("id", java_class("lucene.search.SortField$Type").STRING_VAL)
    order = java_class("lucene.search.Sort")(by.FIELD_SCORE, by_id)
    takes = ("lucene.search.Query", "int", "lucene.search.Sort")
    search = handles.method("lucene.search.IndexSearcher", "search", "lucene.search.TopFieldDocs", *takes)
    return handles.call(
        search,
        handles.constant(searcher),
        handles.argument(),
        handles.constant(hits),
        handles.constant(order),
    )


def top(
    reader: Reader, model: LuceneModel, queries: Iterable[Mapping[str, float]], hits: int, threads: int
) -> list[tuple[list[str], Array, Array]]:
    """For each query of weighted terms: the ids, the scores and Lucene's numbers of its best documents."""
    with in_java("searching"):
        search = _searching(reader, model, int(min(hits, reader.documents)))
        if threads == 1:
            return [_columns(handles.run(search, _query(terms))) for terms in queries]
        jobs = [Job(search.bindTo(_query(terms)), threads) for terms in queries]
        return [_columns(job.result()) for job in jobs]
