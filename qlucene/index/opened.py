"""An open index: its analyzer, its documents and its statistics. `Index` adds the ranking."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import orjson
import xxhash

from qlucene.console import examples
from qlucene.errors import QluceneError
from qlucene.index import derived, record
from qlucene.index.recorded import analysis_of
from qlucene.index.segmenting import Rewrite, fetch_tokenizer, rewriter
from qlucene.jvm.analyzer import Analyzer
from qlucene.jvm.reader import Reader
from qlucene.models.base import Array
from qlucene.settings import Analysis
from qlucene.storage import note_input

if TYPE_CHECKING:
    from qlucene.engine.counts import Collection
    from qlucene.engine.snapshot import Snapshot


class OpenIndex:
    """The index as it stood when opened. Snapshots, and with them Numba, load when first needed."""

    def __init__(self, paths: Sequence[Path], analysis: Analysis | None = None) -> None:
        self.paths = list(paths)
        for path in paths:
            note_input(path)
        self.reader = Reader(record.shard_paths(paths))
        self.fingerprint = xxhash.xxh3_64_hexdigest(
            "".join(s.fingerprint for s in self.reader.shards).encode()
        )
        self.given_analysis = analysis
        self.records = [record.read_record(shard) for shard in self.reader.shards]
        self.documents_scored = 0
        self._snapshots: dict[int, Snapshot] = {}
        self._forward: dict[int, Array] = {}
        if not self.reader.documents or not self.reader.tokens:
            problem = "no terms in a `contents` field" if self.reader.documents else "no documents"
            raise QluceneError(f"{self} has {problem}, so there is nothing to search")

    def __str__(self) -> str:
        return ", ".join(map(str, self.paths))

    @cached_property
    def analysis(self) -> Analysis:
        """How the index was analysed, and so how its queries are."""
        return analysis_of(self.reader, self.records, self.given_analysis)

    @cached_property
    def analyzer(self) -> Analyzer:
        made = self.records[0]
        return Analyzer(
            self.analysis, made.analyzer_class if made and made.analysis == self.analysis else None
        )

    @cached_property
    def _rewrite(self) -> Rewrite | None:
        tokenizer, stored = self.analysis.tokenizer, self.reader.shards[0].path / record.TOKENIZER
        if tokenizer:
            tokenizer = fetch_tokenizer(str(stored) if self.records[0] else tokenizer)
        return rewriter(self.analysis, tokenizer)

    def tokens(self, texts: Sequence[str]) -> list[list[str]]:
        """The index terms of each text, in order."""
        return self.analyzer.tokens(list(map(self._rewrite, texts)) if self._rewrite else texts)

    def analyze(self, text: str) -> list[str]:
        """The index terms of a text, in order."""
        return self.tokens([text])[0]

    def snapshot(self, shard: int) -> "Snapshot":
        from qlucene.engine.snapshot import Snapshot

        if shard not in self._snapshots:
            source = self.reader.shards[shard]
            self._snapshots[shard] = Snapshot(
                derived.derived(source, derived.SNAPSHOT, derived.snapshot_writer(source))
            )
        return self._snapshots[shard]

    @cached_property
    def collection(self) -> "Collection":
        """The live documents of all the shards."""
        from qlucene.engine.counts import Collection

        collection = Collection([self.snapshot(shard) for shard in range(len(self.reader.shards))])
        if not collection.tokens:
            raise QluceneError(f"every document with a word has been deleted from {self}")
        if self.may_repeat_ids and (docno := collection.repeated_id()) is not None:
            raise QluceneError(f"the document id {docno!r} is in more than one shard of {self}")
        return collection

    @property
    def has_collection(self) -> bool:
        return "collection" in self.__dict__

    @cached_property
    def may_repeat_ids(self) -> bool:
        """Shards that were built together, and have not changed, were checked then."""
        built = record.listed_shards(self.paths[0]).values()
        return len(self.reader.shards) > 1 and list(built) != [
            shard.fingerprint for shard in self.reader.shards
        ]

    def contains(self, docnos: Sequence[str] | Array) -> Array:
        """Whether each id is that of a document in the index."""
        return self.collection.locate(list(docnos)) >= 0

    def require(self, docnos: Sequence[str] | Array, found: Array) -> Array:
        """`found`, the numbers of these ids, if none is -1."""
        if len(missing := np.flatnonzero(found < 0)):
            names = examples(list(dict.fromkeys(docnos[position] for position in missing.tolist())))
            raise QluceneError(f"{self} has no document with the id {names}")
        return found

    def locate(self, docnos: Sequence[str] | Array) -> Array:
        """The collection's numbers for these ids; an unknown id is an error."""
        docnos = list(docnos)
        return self.require(docnos, self.collection.locate(docnos))

    def lengths(self, docnos: Sequence[str] | Array) -> Array:
        """Each document's true number of tokens."""
        return self.collection.sizes(self.locate(docnos))[0]

    def term_counts(self, documents: Array) -> list[dict[str, int]]:
        """The terms of the collection's numbered documents, from a forward index built on first use."""
        found: list[dict[str, int]] = [{}] * len(documents)
        for shard, which, local in self.collection.by_shard(documents):
            snapshot = self.snapshot(shard)
            if shard not in self._forward:
                arrays = derived.derived(self.reader.shards[shard], derived.FORWARD, snapshot.write_forward)
                self._forward[shard] = arrays["terms"]
            for position, counts in zip(
                which, snapshot.term_counts(self._forward[shard], local), strict=True
            ):
                found[position] = counts
        return found

    def stored_term_counts(self, documents: Array) -> list[Counter[str]] | None:
        """The terms of Lucene's numbered documents without a snapshot; None if too little is stored."""
        made = self.records[0]
        analyzer = (
            Analyzer(made.analysis, made.analyzer_class)
            if made and made.analysis != self.analysis
            else self.analyzer
        )
        trusted = all(each and each.text_is_json for each in self.records)
        return self.reader.term_counts(documents.tolist(), analyzer, trusted)

    def text(self, docno: str) -> str | None:
        """A document's text, or None if the index does not store it."""
        document = self.require([docno], self.reader.locate([docno]))[0]
        if self._rewrite and self.records[0] and (raw := self.reader.stored(document).get("raw")):
            return orjson.loads(raw)["original"]
        text = self.reader.indexed_text(document)
        return text and text.removesuffix(record.NO_TOKENS)

    def statistics(self) -> dict[str, int]:
        """Numbers of documents, of those without tokens, of tokens and of terms.

        `left_out` are empty documents that an Anserini collection class kept out of the index.
        """
        whole, left_out = self.collection, sum(made.left_out for made in self.records if made)
        terms = len(whole.vocabulary() if len(whole.snapshots) > 1 else whole.snapshots[0].terms)
        counts = {"documents": self.reader.documents, "empty": whole.empty, "tokens": whole.tokens}
        return counts | {"terms": terms, "left_out": left_out}

    def close(self) -> None:
        self.reader.close()
