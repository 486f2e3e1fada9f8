"""The names of Pyserini's prebuilt indexes, topics and qrels.

Its catalogue needs the JVM and, from Pyserini 2.4, the network. A name is therefore told from a mistyped
path by its spelling, before the catalogue is asked.
"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qlucene.storage import StrPath

PREFIX = "pyserini:"
"""Marks a name as Pyserini's, even where a file has that name or its family is not listed here."""

_FAMILIES = (
    r"(atomic|beir-v|bright-|ciral-v|hc4-|m-beir-|miracl-v|mrtydi-v|msmarco-(v\d|doc|passage)|neuclir\d\d-"
    r"|reteco-v).*|cacm|core1[78]|robust0[45]"
)
_INDEXES = re.compile(
    rf"{_FAMILIES}|(enwiki-|trec-covid-r|wapo\.v|wiki-all|wikipedia-|zhwiki-).*|aquaint|cast2019|disk45|nyt"
)
_TOPICS = re.compile(
    rf"{_FAMILIES}|(car17|clef20|covid-|dl\d\d|dpr-|epidemic-|fire20|mb1\d|mmeb-|nq-|ntcir\d|rag\d\d|slidevqa"
    r"|trec\d+-|wiki-ss).*|wt10g"
)
_FILE = re.compile(
    r"[/\\]|\.(txt|[ct]sv|jsonl?|xml|trec|qrels?|topics|parquet|gz|bz2|xz|zip|tar)$", re.IGNORECASE
)
# Pyserini's command line sets these; its LuceneSearcher does not.
_TUNED_BM25 = {
    r"msmarco-v1-passage(-slim|-full)?|msmarco-passage": (0.82, 0.68),
    r"msmarco-v1-passage(\.d2q-t5(-docvectors)?|-d2q-t5)": (2.18, 0.86),
    r"msmarco-v1-doc(-slim|-full)?": (4.46, 0.82),
    r"msmarco-v1-doc\.d2q-t5(-docvectors)?": (4.68, 0.87),
    r"msmarco-v1-doc-segmented(-slim|-full)?": (2.16, 0.61),
    r"msmarco-v1-doc-segmented\.d2q-t5(-docvectors)?": (2.56, 0.59),
}
_CACHED = re.compile(r"lucene-(index|inverted)\.(.+)\.[0-9a-f]{32}")
_LANGUAGE = re.compile(r"(?:(?:mrtydi|miracl|ciral|hc4)-v[\d.]+-|neuclir\d\d-)([a-z]{2})(?!-en)\b|(zh)wiki")


def _name(source: "StrPath", known: re.Pattern[str]) -> str | None:
    if not isinstance(source, str):
        return None
    if source.startswith(PREFIX):
        return source.removeprefix(PREFIX)
    return (
        source
        if known.fullmatch(source) and not _FILE.search(source) and not os.path.lexists(source)
        else None
    )


def index_name(source: "StrPath") -> str | None:
    """The name that `source` gives to a prebuilt index, or None for a path."""
    return _name(source, _INDEXES)


def topics_name(source: "StrPath") -> str | None:
    """The name that `source` gives to Pyserini's topics or qrels, or None for a path."""
    return _name(source, _TOPICS)


def tuned_bm25(index: str) -> dict[str, float]:
    """The k1 and b that `python -m pyserini.search.lucene` takes for this `--index`; empty for most."""
    for names, (k1, b) in _TUNED_BM25.items():
        if re.fullmatch(names, index.removeprefix(PREFIX)):
            return {"k1": k1, "b": b}
    return {}


def cached_language(folder: Path) -> str | None:
    """The language of a prebuilt index, by its folder in Pyserini's cache; None for any other folder."""
    if not (cached := _CACHED.fullmatch(folder.name)):
        return None
    found = _LANGUAGE.match(cached[2])
    return found[1] or found[2] if found else "en"


def topics(name: str) -> list[dict[str, str]]:
    from qlucene.jvm import catalogue  # here, so that reading a file loads nothing of Lucene

    return catalogue.topics(name)


def qrels_file(name: str) -> Path:
    from qlucene.jvm import catalogue

    return catalogue.qrels_file(name)
