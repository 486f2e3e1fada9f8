"""An open Lucene index, or several read as one."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import xxhash

from qlucene.errors import QluceneError
from qlucene.jvm import handles
from qlucene.jvm.analyzer import Analyzer
from qlucene.jvm.runtime import in_java, java_class, java_path
from qlucene.models.base import Array, Statistics
from qlucene.models.lucene import STORED_LENGTHS, stored_length
from qlucene.settings import JOINED_TEXT

BUILD_KEY = "qlucene.build"
"""In the commit's data: ties an index to the record that qlucene wrote beside it."""
_SAMPLE = 50  # documents
# A commit file starts with 4 magic bytes, this name, 4 bytes of format, an id of 16, and a suffix that has
# its length in front. The three bytes of Lucene's version come next.
_COMMIT_NAME, _NAME_AT, _SUFFIX_AT = b"\x08segments", 4, 33


def commit_files(path: Path) -> list[Path]:
    """A folder is a Lucene index if it has one of these."""
    return [
        file
        for file in path.glob("segments_*")
        if file.is_file() and file.read_bytes().startswith(_COMMIT_NAME, _NAME_AT)
    ]


def _refuse_other_version(path: Path) -> None:
    header = b"".join(file.read_bytes() for file in commit_files(path)[-1:])
    suffix = header[_SUFFIX_AT:]
    written = tuple(suffix[1 + suffix[0] :][:3]) if suffix else ()
    latest = java_class("lucene.util.Version").LATEST
    if len(written) == 3 and (written[:2] > (latest.major, latest.minor) or written[0] < latest.major - 1):
        raise QluceneError(
            f"{path} was written by Lucene {'.'.join(map(str, written))}, which this Pyserini's Lucene "
            f"{latest.toString()} cannot read; rebuild the index here, or install the Pyserini that built it "
            "(Python 3.11 gets Pyserini 1.6, which reads Lucene 8 and 9; later Pythons get Pyserini 2.x)"
        )


class Shard:
    """One Lucene index as it stood when opened."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with in_java(f"opening {path}"):
                folder = java_class("lucene.store.FSDirectory").open(java_path(path))
                self.java = java_class("lucene.index.DirectoryReader").open(folder)
                commit = self.java.getIndexCommit()
                self.build: str | None = commit.getUserData().get(BUILD_KEY)
                # Each commit holds a random id, so its file tells any two states of an index apart.
                self.fingerprint = xxhash.xxh3_64_hexdigest(
                    (path / commit.getSegmentsFileName()).read_bytes()
                )
        except QluceneError:
            _refuse_other_version(path)
            raise

    @cached_property
    def fields(self) -> dict[str, bool]:
        """The fields that have counts and lengths, each with whether Lucene has its positions."""
        with in_java("listing the fields"):
            found, each = {}, java_class("lucene.index.FieldInfos").getMergedFieldInfos(self.java).iterator()
            while each.hasNext():
                info = each.next()
                if info.hasNorms() and "FREQS" in (kept := info.getIndexOptions().name()):
                    found[info.getName()] = "POSITIONS" in kept
            return found


def text_of_raw(raw: str) -> str:
    """The indexed text within a stored source document, as Anserini's usual collections find it."""
    try:
        record = orjson.loads(raw)
    except orjson.JSONDecodeError:
        return java_class("org.jsoup.Jsoup").parse(raw).text()
    if not isinstance(record, dict):
        return raw
    parts = ["url", "headings"] if "headings" in record else []  # MS MARCO V2 indexes addresses too
    keys = ["contents"] if "contents" in record else [*parts, "title", "text", "passage", "segment", "body"]
    return "\n".join(str(record[key]) for key in keys if key in record)


class Reader:
    """Documents are numbered as Lucene numbers them, and statistics count the deleted ones."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.shards = [Shard(path) for path in paths]
        self._counters: dict[str, list[Callable[[Sequence[str]], list[str]]]] = {}
        self._reproducing: dict[Analyzer, bool] = {}
        with in_java("opening the index"):
            parts = [shard.java for shard in self.shards]
            whole = parts[0] if len(parts) == 1 else java_class("lucene.index.MultiReader")(parts, False)
            self.java = handles.cast("org.apache.lucene.index.IndexReader", whole)
            self.documents: int = self.java.numDocs()
            self.deleted: int = self.java.numDeletedDocs()
            self.postings: int = self.java.getSumDocFreq(JOINED_TEXT)
            self.tokens: int = self.java.getSumTotalTermFreq(JOINED_TEXT)

    @cached_property
    def sorts_by_id(self) -> bool:
        """Whether the ids are binary doc values, as Anserini has written them since it took up Lucene 9."""
        with in_java("opening the index"):
            fields = (leaf.reader().getFieldInfos().fieldInfo("id") for leaf in self.java.leaves().toArray())
            return all(field and field.getDocValuesType().name() == "BINARY" for field in fields)

    def _term_count(self, field: str, name: str, kind: str) -> Callable[[Sequence[str]], list[str]]:
        term = handles.call(
            handles.constructor("lucene.index.Term", "String", "String"),
            handles.constant(field),
            handles.argument(),
        )
        count = handles.method("lucene.index.IndexReader", name, kind, "lucene.index.Term")
        return handles.batch_function(handles.as_text(handles.call(count, handles.constant(self.java), term)))

    def statistics(self, terms: Sequence[str], field: str = JOINED_TEXT) -> Statistics:
        with in_java("reading term statistics"):
            if field not in self._counters:
                self._counters[field] = [
                    self._term_count(field, "totalTermFreq", "long"),
                    self._term_count(field, "docFreq", "int"),
                ]
            cf, df = (np.array(count(terms), np.int64) for count in self._counters[field])
            return Statistics(cf, df, self.java.getSumTotalTermFreq(field), self.java.getDocCount(field))

    @cached_property
    def _locator(self) -> Callable[[str], int]:
        call, constant, method = handles.call, handles.constant, handles.method
        term, top, hit = "lucene.index.Term", "lucene.search.TopDocs", "lucene.search.ScoreDoc"
        named = call(handles.constructor(term, "String", "String"), constant("id"), handles.argument())
        query = call(handles.constructor("lucene.search.TermQuery", term), named)
        search = method("lucene.search.IndexSearcher", "search", top, "lucene.search.Query", "int")
        found = call(
            search, constant(java_class("lucene.search.IndexSearcher")(self.java)), query, constant(1)
        )
        copy = handles.static("java.util.Arrays", "copyOf", "Object[]", "Object[]", "int")
        first = handles.item(
            call(copy, call(handles.field(top, "scoreDocs", f"{hit}[]"), found), constant(1)), 0
        )
        or_else = handles.static("java.util.Objects", "requireNonNullElse", "Object", "Object", "Object")
        no_hit = constant(java_class(hit)(-1, 0.0))
        return handles.function(call(handles.field(hit, "doc", "int"), call(or_else, first, no_hit)))

    def locate(self, docnos: Sequence[str]) -> Array:
        """Each id's document number, or -1."""
        with in_java("looking up document ids"):
            return np.array([self._locator(str(docno)) for docno in docnos], np.int64)

    @cached_property
    def _stored_field(self) -> dict[str, Callable[[Any], str]]:
        get = handles.method("lucene.document.Document", "get", "String", "String")
        or_empty = handles.static("java.util.Objects", "toString", "String", "Object", "String")
        values = {
            n: handles.call(get, handles.argument(), handles.constant(n)) for n in ("id", "raw", JOINED_TEXT)
        }
        return {
            n: handles.text_function(handles.call(or_empty, v, handles.constant("")))
            for n, v in values.items()
        }

    def stored(self, document: int) -> dict[str, str]:
        """Those of `id`, `raw` and `contents` that the index stores for a document."""
        with in_java("reading a stored document"):
            fields = self.java.storedFields().document(int(document))
            return {name: value for name, read in self._stored_field.items() if (value := read(fields))}

    def indexed_text(self, document: int) -> str | None:
        stored = self.stored(document)
        with in_java("parsing a stored document"):
            return stored.get(JOINED_TEXT) or (text_of_raw(stored["raw"]) if "raw" in stored else None)

    def stored_lengths(self, documents: Sequence[int]) -> Array:
        """The one-byte lengths that Lucene scores with."""
        with in_java("reading document lengths"):
            norms = java_class("lucene.index.MultiDocValues").getNormValues(self.java, JOINED_TEXT)
            ordered = sorted(set(map(int, documents)))
            found = {doc: norms.longValue() & 0xFF if norms.advanceExact(doc) else 0 for doc in ordered}
        return STORED_LENGTHS[[found[document] for document in documents]]

    def _term_vector(self, document: int) -> Counter[str] | None:
        vector = self.java.termVectors().get(int(document), JOINED_TEXT)
        if vector is None:
            return None
        terms, counts = vector.iterator(), Counter[str]()
        while (term := terms.next()) is not None:
            counts[bytes(term.bytes.tostring()[term.offset :][: term.length]).decode()] = (
                terms.totalTermFreq()
            )
        return counts

    def reanalysed(self, documents: Sequence[int], analyzer: Analyzer) -> list[Counter[str]] | None:
        """The terms of the documents' stored text; None if there is no text."""
        texts = [self.indexed_text(document) for document in documents]
        return (
            None if None in texts else [Counter(t) for t in analyzer.tokens([text or "" for text in texts])]
        )

    def agrees(self, documents: Sequence[int], counts: Sequence[Counter[str]]) -> bool:
        """Whether the index could hold these counts: it has each term, and the same stored lengths."""
        lengths = stored_length(np.array([count.total() for count in counts]))
        if not np.array_equal(lengths, self.stored_lengths(documents)):
            return False
        return bool(self.statistics(list(set().union(*counts))).df.all())

    @cached_property
    def sample_texts(self) -> dict[int, str]:
        """The stored text of documents from all over the index; empty if it stores none."""
        documents = np.unique(np.linspace(0, self.documents + self.deleted - 1, _SAMPLE).astype(int)).tolist()
        return {document: text for document in documents if (text := self.indexed_text(document))}

    def reproduces(self, analyzer: Analyzer) -> bool:
        """Whether the analyzer makes of the sample's stored text what the index holds."""
        if analyzer not in self._reproducing:
            counts = list(map(Counter, analyzer.tokens(list(self.sample_texts.values()))))
            self._reproducing[analyzer] = bool(counts) and self.agrees(list(self.sample_texts), counts)
        return self._reproducing[analyzer]

    def term_counts(
        self, documents: Sequence[int], analyzer: Analyzer, trusted: bool
    ) -> list[Counter[str]] | None:
        """Documents' terms without a snapshot, from stored text or else term vectors; None if neither serves.

        Text from an index that is not `trusted` to have been analysed like this is checked first, with the
        sample: the one byte of a long document's length can hide a few tokens too many or too few.
        """
        counts = self.reanalysed(documents, analyzer) if trusted or self.reproduces(analyzer) else None
        if counts is not None and (trusted or self.agrees(documents, counts)):
            return counts
        with in_java("reading term vectors"):
            vectors = [self._term_vector(document) for document in documents]
        lengths = self.stored_lengths(documents)
        if any(vector is None and length for vector, length in zip(vectors, lengths, strict=True)):
            return None
        return [vector or Counter() for vector in vectors]

    def close(self) -> None:
        with in_java("closing the index"):
            for shard in self.shards:
                shard.java.close()
