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
from qlucene.jvm.reader import Reader
from qlucene.jvm.runtime import in_java, java_class
from qlucene.models import LuceneModel
from qlucene.models.base import Array
from qlucene.settings import JOINED_TEXT

_MOST_KEPT_IDS = 250_000
"""In an index of up to this many documents, hits recur so often that each id is read from Java only once."""


def similarity(model: LuceneModel) -> Any:
    """The Java Similarity that `model` stands for."""
    with in_java(f"configuring {model}"):
        return java_class(f"lucene.search.similarities.{model.similarity}")(*model.parameters().values())


def _hits() -> Any:
    return call(field("lucene.search.TopDocs", "scoreDocs", "lucene.search.ScoreDoc[]"), argument())


def _id_reader(of_hit: Any) -> Callable[[Any], str]:
    """From TopDocs to the string that a handle gives for each hit, joined."""
    return handles.text_function(handles.joined(_hits(), of_hit))


def _number_reader(of_hit: Any) -> Callable[[Any], Array]:
    """From TopDocs to the int that a handle gives for each hit. They come as bytes, which is the quickest."""
    buffer = "java.nio.ByteBuffer"
    count = call(method("java.util.Collection", "size", "int"), argument())
    size = call(static("Math", "multiplyExact", "int", "int", "int"), count, constant(4))
    empty = call(static(buffer, "allocate", buffer, "int"), size)
    put = call(method(buffer, "putInt", buffer, "int"), argument(), of_hit)
    filled = handles.folded(handles.as_list(_hits()), empty, put)
    read = handles.function(call(method(buffer, "array", "byte[]"), filled))
    return lambda top: np.frombuffer(read(top).tostring(), ">i4").astype(np.int32)


def _stored_id(reader: Reader, document: Any) -> Any:
    only_id = constant(java_class("java.util.Collections").singleton("id"))
    stored, fields = "lucene.index.StoredFields", "lucene.document.Document"
    read = method(stored, "document", fields, "int", "java.util.Set")
    found = call(read, constant(reader.java.storedFields()), document, only_id)
    docno = call(method(fields, "get", "String", "String"), found, constant("id"))
    require = static("java.util.Objects", "requireNonNull", "Object", "Object", "String")
    return call(require, docno, constant("a document has no `id` field, so this is not an Anserini index"))


def _sort_value(position: int) -> Any:
    """A handle from a hit to its score (0) or its id (1)."""
    return handles.item(call(field("lucene.search.FieldDoc", "fields", "Object[]"), argument()), position)


def _document() -> Any:
    return call(field("lucene.search.ScoreDoc", "doc", "int"), argument())


class _HitReader:
    """Reads the TopDocs of one index."""

    def __init__(self, reader: Reader) -> None:
        sorted_id = call(method("lucene.util.BytesRef", "utf8ToString", "String"), _sort_value(1))
        self._joined_ids = _id_reader(sorted_id if reader.sorts_by_id else _stored_id(reader, _document()))
        self._documents = _number_reader(_document())
        self._score_bits = _number_reader(
            call(static("Float", "floatToIntBits", "int", "float"), _sort_value(0))
        )
        size = reader.documents + reader.deleted
        self._ids = np.empty(size if size <= _MOST_KEPT_IDS else 0, object)
        self._known = np.zeros(len(self._ids), bool)

    def _read_ids(self, top: Any, count: int) -> Array:
        docnos = self._joined_ids(top).split(handles.SEPARATOR) if count else []
        if len(docnos) != count:
            raise QluceneError("a document id in this index holds the control character U+001E")
        return np.array(docnos, object)

    def __call__(self, top: Any) -> tuple[Array, Array]:
        scores = self._score_bits(top).view(np.float32).astype(np.float64)
        if not len(self._ids):
            return self._read_ids(top, len(scores)), scores
        documents = self._documents(top).astype(np.intp)
        if (new := ~self._known[documents]).any():
            self._ids[documents[new]] = self._read_ids(top, len(scores))[new]
            self._known[documents] = True
        return self._ids[documents], scores


_hit_reader = lru_cache(maxsize=4)(_HitReader)


@cache
def _query_maker(name: str) -> Callable[[Mapping[str, float]], Any]:
    """From weighted terms to a BooleanQuery, with one call for all the clauses."""
    query, builder = "lucene.search.Query", "lucene.search.BooleanQuery$Builder"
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
    clause = handles.one_argument(boosted)
    tokenizer = "java.util.StringTokenizer"
    texts = call(constructor(tokenizer, "String", "String"), argument(), constant(handles.SEPARATOR))
    listed = call(
        static("java.util.Collections", "list", "java.util.ArrayList", "java.util.Enumeration"), texts
    )
    filled = handles.folded(listed, constructor(builder), call(add, argument(), clause, should))
    build = handles.function(call(method(builder, "build", "lucene.search.BooleanQuery"), filled))

    def make(terms: Mapping[str, float]) -> Any:
        weights = np.array(list(terms.values()), np.float32).view(np.int32).tolist()
        return build(
            handles.batch_text([f"{weight:08x}{term}" for term, weight in zip(terms, weights, strict=True)])
        )

    return make


def bag_of_words(terms: Mapping[str, float], name: str = JOINED_TEXT) -> Any:
    """The query for weighted terms in one field. Like `weighted_sum`, call it within `in_java`."""
    return _query_maker(name)(terms)


def weighted_sum(queries: Iterable[tuple[Any, float]]) -> Any:
    """Queries with their weights as one, as Anserini joins those of several fields."""
    builder = java_class("lucene.search.BooleanQuery$Builder")()
    for query, weight in queries:
        boosted = java_class("lucene.search.BoostQuery")(query, weight)
        builder.add(boosted, java_class("lucene.search.BooleanClause$Occur").SHOULD)
    return builder.build()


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
) -> list[tuple[Array, Array]]:
    """For each query of weighted terms: the ids and the scores of its best documents."""
    with in_java("searching"):
        search, read = _searching(reader, model, int(min(hits, reader.documents))), _hit_reader(reader)
        if threads == 1:
            return [read(handles.run(search, as_java(terms))) for terms in queries]
        jobs = [Job(search.bindTo(query), threads) for query in map(as_java, queries)]
        return [read(job.result()) for job in jobs]
