"""Lucene's analyzers, chosen as Anserini's indexer chooses them."""

from collections.abc import Sequence
from typing import Any

from qlucene.jvm import handles
from qlucene.jvm.runtime import in_java, java_class, java_list
from qlucene.settings import Analysis

TOKEN_SEPARATOR = "\x1f"
_ENGLISH = "io.anserini.analysis.DefaultEnglishAnalyzer"
_WHITESPACE = "org.apache.lucene.analysis.core.WhitespaceAnalyzer"


def lucene_part(analysis: Analysis) -> Analysis:
    """What is left for Lucene to do once qlucene has segmented or simplified the text."""
    if analysis.pretokenized or analysis.granularity in ("word", "subword"):
        return Analysis(pretokenized=True)
    if analysis.granularity == "character":  # the standard tokenizer makes each Han character a token
        return Analysis(stemmer="none", keep_stopwords=True)
    return analysis


def _class_name(analysis: Analysis) -> str:
    if analysis.pretokenized:
        return _WHITESPACE
    if analysis.language == "en":
        return _ENGLISH
    return java_class("io.anserini.analysis.AnalyzerMap").analyzerMap.get(analysis.language) or _WHITESPACE


def _instance(analysis: Analysis, class_name: str) -> Any:
    if class_name != _ENGLISH:
        return java_class(class_name)()
    if analysis.stopwords is None and not analysis.keep_stopwords:
        return java_class(_ENGLISH).newStemmingInstance(analysis.stemmer)
    words = java_class("lucene.analysis.CharArraySet")(java_list(analysis.stopwords or ()), False)
    return java_class(_ENGLISH).newStemmingInstance(analysis.stemmer, words)


class Analyzer:
    """`class_name` is the class that built the index: Anserini's choice for a language can change."""

    def __init__(self, analysis: Analysis, class_name: str | None = None) -> None:
        with in_java("loading the analyzer"):
            analysis = lucene_part(analysis)
            self.java = _instance(analysis, class_name or _class_name(analysis))
            analyze = handles.static(
                "io.anserini.analysis.AnalyzerUtils",
                "analyze",
                "java.util.List",
                "lucene.analysis.Analyzer",
                "String",
            )
            tokens = handles.call(analyze, handles.constant(self.java), handles.argument())
            join = handles.static("String", "join", "String", "CharSequence", "Iterable")
            self.handle = handles.call(join, handles.constant(TOKEN_SEPARATOR), tokens)
            """From a text to its tokens, joined by TOKEN_SEPARATOR."""
            self._analyze = handles.batch_function(self.handle)

    def tokens(self, texts: Sequence[str]) -> list[list[str]]:
        """The tokens of each text, from one call into Java."""
        with in_java("analysing text"):
            analysed = self._analyze([text.replace(TOKEN_SEPARATOR, " ") for text in texts])
        return [tokens.split(TOKEN_SEPARATOR) if tokens else [] for tokens in analysed]
