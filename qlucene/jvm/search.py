"""Ranking by real Lucene, with raw scores and Anserini's order: by score, then by id.

Anserini cannot sort the ids of a Lucene 8 index. There its ties, and so ours, stay in the index's order.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from qlucene.errors import QluceneError
from qlucene.jvm import handles
from qlucene.jvm.handles import argument, call, constant, constructor, field, method, static
from qlucene.jvm.jobs import Job
from qlucene.jvm.reader import FIELD, Reader
from qlucene.jvm.runtime import in_java, java_class
from qlucene.models import LuceneModel
from qlucene.models.base import Array


def similarity(model: LuceneModel) -> Any:
    """The Java Similarity that `model` stands for."""
    with in_java(f"configuring {model}"):
        return java_class(f"lucene.search.similarities.{model.similarity}")(*model.parameters().values())


def _column_reader(of_hit: Any) -> Callable[[Any], str]:
    """From TopDocs to what a handle gives for each hit, as one string."""
    hits = call(field("lucene.search.TopDocs", "scoreDocs", "lucene.search.ScoreDoc[]"), argument())
    return handles.text_function(handles.joined(hits, handles.as_text(of_hit)))


def _stored_id(reader: Reader, document: Any) -> Any:
    only_id = constant(java_class("java.util.Collections").singleton("id"))
    stored, fields = "lucene.index.StoredFields", "lucene.document.Document"
    read = method(stored, "document", fields, "int", "java.util.Set")
    found = call(read, constant(reader.java.storedFields()), document, only_id)
    docno = call(method(fields, "get", "String", "String"), found, constant("id"))
    require = static("java.util.Objects", "requireNonNull", "Object", "Object", "String")
    return call(require, docno, constant("a document has no `id` field, so this is not an Anserini index"))


@cache
def _hit_parts() -> tuple[Any, Any, Any]:
    """Handles from a hit to the id that it was sorted by, its document's number and its score's bits."""
    sort_values = call(field("lucene.search.FieldDoc", "fields", "Object[]"), argument())
    return (
        call(method("lucene.util.BytesRef", "utf8ToString", "String"), handles.item(sort_values, 1)),
        call(field("lucene.search.ScoreDoc", "doc", "int"), argument()),
        call(static("Float", "floatToIntBits", "int", "float"), handles.item(sort_values, 0)),
    )


@cache
def _column_readers() -> list[Callable[[Any], str]]:
    return list(map(_column_reader, _hit_parts()))


@lru_cache(maxsize=4)
def _stored_id_reader(reader: Reader) -> Callable[[Any], str]:
    return _column_reader(_stored_id(reader, _hit_parts()[1]))


@cache
def _query_maker(name: str) -> Callable[[Mapping[str, float]], Any]:
    """From weighted terms to a BooleanQuery, with one call for all the clauses."""
    query, builder, cell = "lucene.search.Query", "lucene.search.BooleanQuery$Builder", handles.Cell()
    # Each clause comes as the eight hexadecimal digits of its weight's bits, and then its term.
    text = call(method("String", "substring", "String", "int"), argument(), constant(8))
    digits = call(method("String", "substring", "String", "int", "int"), argument(), constant(0), constant(8))
    bits = call(static("Integer", "parseInt", "int", "String", "int"), digits, constant(16))
    weight = call(static("Float", "intBitsToFloat", "float", "int"), bits)
    term = call(constructor("lucene.index.Term", "String", "String"), constant(name), text)
    matching = call(constructor("lucene.search.TermQuery", "lucene.index.Term"), term)
    boosted = call(constructor("lucene.search.BoostQuery", query, "float"), matching, weight)
    add = method(builder, "add", builder, query, "lucene.search.BooleanClause$Occur")
    should = constant(java_class("lucene.search.BooleanClause$Occur").SHOULD)
    added = call(
        static("java.util.Objects", "isNull", "boolean", "Object"), call(add, cell.get(), boosted, should)
    )
    add_all = handles.batch_function(handles.as_text(handles.one_argument(added)))
    start, finish = (
        cell.set(call(constructor(builder))),
        call(method(builder, "build", "lucene.search.BooleanQuery"), cell.get()),
    )

    def make(terms: Mapping[str, float]) -> Any:
        handles.run(start)
        weights = np.array(list(terms.values()), np.float32).view(np.int32).tolist()
        add_all([f"{weight:08x}{term}" for term, weight in zip(terms, weights, strict=True)])
        return handles.run(finish)

    return make


def bag_of_words(terms: Mapping[str, float], name: str = FIELD) -> Any:
    """The query for weighted terms in one field. Like `weighted_sum`, call it within `in_java`."""
    return _query_maker(name)(terms)


def weighted_sum(queries: Iterable[tuple[Any, float]]) -> Any:
    """Queries with their weights as one, as Anserini joins those of several fields."""
    builder = java_class("lucene.search.BooleanQuery$Builder")()
    for query, weight in queries:
        boosted = java_class("lucene.search.BoostQuery")(query, weight)
        builder.add(boosted, java_class("lucene.search.BooleanClause$Occur").SHOULD)
    return builder.build()


def _columns(reader: Reader, top: Any) -> tuple[list[str], Array]:
    sorted_ids, *numbers = _column_readers()
    ids = sorted_ids(top) if reader.sorts_by_id else _stored_id_reader(reader)(top)
    documents, bits = (np.fromstring(read(top), np.int32, sep=handles.SEPARATOR) for read in numbers)
    docnos = ids.split(handles.SEPARATOR) if len(documents) else []
    if len(docnos) != len(documents):
        raise QluceneError("a document id in this index holds the control character U+001E")
    return docnos, bits.view(np.float32).astype(np.float64)


@lru_cache(maxsize=4)
def _searching(reader: Reader, model: LuceneModel, hits: int) -> Any:
    """A handle from a Query to its TopDocs."""
    searcher = java_class("lucene.search.IndexSearcher")(reader.java)
    searcher.setSimilarity(similarity(model))
    by = java_class("lucene.search.SortField")
    by_id = by("id", java_class("lucene.search.SortField$Type").STRING_VAL)
    order = java_class("lucene.search.Sort")(by.FIELD_SCORE, by_id if reader.sorts_by_id else by.FIELD_DOC)
    takes = ("lucene.search.Query", "int", "lucene.search.Sort")
    search = method("lucene.search.IndexSearcher", "search", "lucene.search.TopFieldDocs", *takes)
    return call(search, constant(searcher), argument(), constant(hits), constant(order))


def top(
    reader: Reader,
    model: LuceneModel,
    queries: Iterable[Any],
    hits: int,
    threads: int,
    as_java: Callable[[Any], Any] = bag_of_words,
) -> list[tuple[list[str], Array]]:
    """For each query of weighted terms: the ids and the scores of its best documents."""
    with in_java("searching"):
        search = _searching(reader, model, int(min(hits, reader.documents)))
        if threads == 1:
            return [_columns(reader, handles.run(search, as_java(terms))) for terms in queries]
        jobs = [Job(search.bindTo(as_java(terms)), threads) for terms in queries]
        return [_columns(reader, job.result()) for job in jobs]
