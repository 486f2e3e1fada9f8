"""English queries word by word, from a table of what Lucene's analyzer makes of each word.

Java runs new code slowly, so a process's first queries would take longer to analyse than to search. The
table starts with the frequent words of the index's own text, and Lucene is asked for each of the others once.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

import numpy as np

from qlucene.engine.store import StoreWriter
from qlucene.index import derived
from qlucene.jvm.analyzer import Analyzer
from qlucene.jvm.positions import stored_texts
from qlucene.jvm.reader import Reader, Shard
from qlucene.jvm.runtime import in_java
from qlucene.settings import JOINED_TEXT, Analysis

STORED_WORDS, KEPT_WORDS = 60_000, 500_000
LEAST_TOKENS = 100_000  # a smaller index stores no table
_SAMPLE_TOKENS, _SAMPLE_RUN = 2_000_000, 256  # documents are read in runs, as they are compressed together
_LONGEST_WORD = 40
_BETWEEN = "þÿ"  # a token that no stop list or stemmer touches, in Latin-1, which Java reads soonest

# In ASCII, no token of Lucene's standard tokenizer reaches beyond such a word (Unicode's annex 29).
_words_of = re.compile(r"[a-z0-9_]++(?:[.,;:'][a-z0-9_]++)*+").findall


def _split(text: str) -> list[str] | None:
    """A text's words, or None if it does not suit the table. Beyond ASCII, only a space surely ends one."""
    if text.isascii():
        return _words_of(text.lower())
    parts = text.split(" ")
    if _BETWEEN in text.lower() or any(len(part) > _LONGEST_WORD and not part.isascii() for part in parts):
        return None
    return [word for part in parts for word in (_words_of(part.lower()) if part.isascii() else [part])]


def _terms_of_words(analyzer: Analyzer, words: Sequence[str]) -> list[str]:
    """Each word's terms between spaces. They go to Java as one text."""
    return analyzer.terms(f" {_BETWEEN} ".join(words)).split(_BETWEEN)


def _write(shard: Shard, analyzer: Analyzer, share: float, store: StoreWriter) -> None:
    """A line of words, and a line of terms for each."""
    with in_java("reading stored text"):
        documents = shard.java.maxDoc()
    counts, numbers, read = Counter[str](), np.arange(documents), 0
    for _, texts in stored_texts(shard.java, JOINED_TEXT, numbers // _SAMPLE_RUN % int(1 / share + 1) == 0):
        counts.update(found := _words_of(" ".join(texts).lower()))
        if (read := read + len(found)) > 2 * _SAMPLE_TOKENS:  # a run of whole books
            break
    words = [word for word, _ in counts.most_common(STORED_WORDS) if len(word) <= _LONGEST_WORD]
    lines = [" ".join(words), *_terms_of_words(analyzer, words)]
    store.append("lines", np.frombuffer("\n".join(lines).encode(), np.uint8))


class WordTable:
    """`analyzer` is Anserini's English one, which folds case and looks at one token at a time."""

    def __init__(self, reader: Reader, analysis: Analysis, analyzer: Analyzer) -> None:
        self._analyzer, self._terms, shard = analyzer, dict[str, str](), reader.shards[0]
        if reader.tokens >= LEAST_TOKENS and derived.has_snapshot(shard.path):
            write = partial(_write, shard, analyzer, _SAMPLE_TOKENS * len(reader.shards) / reader.tokens)
            stored = derived.derived(shard, derived.named(derived.WORDS, [repr(analysis)]), write)
            words, *terms = stored["lines"].tobytes().decode().split("\n")
            self._terms.update(zip(words.split(" "), terms, strict=True))

    def tokens(self, texts: Sequence[str]) -> list[list[str]]:
        """What the analyzer gives for each text."""
        if len(terms := self._terms) > KEPT_WORDS:
            terms = self._terms = {}
        split = list(map(_split, texts))
        if new := list(set[str]().union(*filter(None, split)).difference(terms)):
            terms.update(zip(new, _terms_of_words(self._analyzer, new), strict=True))
        joined = (
            self._analyzer.terms(text) if words is None else " ".join(map(terms.__getitem__, words))
            for text, words in zip(texts, split, strict=True)
        )
        return [each.split() if each.isascii() else list(filter(None, each.split(" "))) for each in joined]
