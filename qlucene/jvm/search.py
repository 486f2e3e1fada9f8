"""Ranking by real Lucene, with raw scores and Anserini's order: by score, then by id."""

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
        return java_class(f"lucene.search.similarities.{model.similarity}")(*model.arguments().values())


@cache
def _column_readers() -> list[Callable[[Any], str]]:
    """From TopDocs to the ids, the document numbers and the bits of the scores, each in one call."""
    hits = call(field("lucene.search.TopDocs", "scoreDocs", "lucene.search.ScoreDoc[]"), argument())
    sort_values = call(field("lucene.search.FieldDoc", "fields", "Object[]"), argument())
    columns = (
        call(method("lucene.util.BytesRef", "utf8ToString", "String"), handles.item(sort_values, 1)),
        handles.as_text(call(field("lucene.search.ScoreDoc", "doc", "int"), argument())),
        handles.as_text(
            call(static("Float", "floatToIntBits", "int", "float"), handles.item(sort_values, 0))
        ),
    )
    return [handles.text_function(handles.joined(hits, column)) for column in columns]


@cache
def _query_maker() -> Callable[[Mapping[str, float]], Any]:
    """From weighted terms to a BooleanQuery, with one call for all the clauses."""
    query, builder, cell = "lucene.search.Query", "lucene.search.BooleanQuery$Builder", handles.Cell()
    # Each clause comes as the eight hexadecimal digits of its weight's bits, and then its term.
    text = call(method("String", "substring", "String", "int"), argument(), constant(8))
    digits = call(method("String", "substring", "String", "int", "int"), argument(), constant(0), constant(8))
    bits = call(static("Integer", "parseInt", "int", "String", "int"), digits, constant(16))
    weight = call(static("Float", "intBitsToFloat", "float", "int"), bits)
    term = call(constructor("lucene.index.Term", "String", "String"), constant(FIELD), text)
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
    search = method("lucene.search.IndexSearcher", "search", "lucene.search.TopFieldDocs", *takes)
    return call(search, constant(searcher), argument(), constant(hits), constant(order))


def top(
    reader: Reader, model: LuceneModel, queries: Iterable[Mapping[str, float]], hits: int, threads: int
) -> list[tuple[list[str], Array, Array]]:
    """For each query of weighted terms: the ids, the scores and Lucene's numbers of its best documents."""
    with in_java("searching"):
        search = _searching(reader, model, int(min(hits, reader.documents)))
        if threads == 1:
            return [_columns(handles.run(search, _query_maker()(terms))) for terms in queries]
        jobs = [Job(search.bindTo(_query_maker()(terms)), threads) for terms in queries]
        return [_columns(job.result()) for job in jobs]
