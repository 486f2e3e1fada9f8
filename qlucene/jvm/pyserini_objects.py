"""The Java objects that a Pyserini script holds: its searcher, its analyzer and its documents."""

from typing import Any

import orjson

from qlucene.errors import QluceneError
from qlucene.jvm import handles
from qlucene.jvm.analyzer import Analyzer
from qlucene.jvm.reader import Reader
from qlucene.jvm.runtime import in_java, java_class
from qlucene.jvm.search import similarity
from qlucene.models import RM3, LuceneModel
from qlucene.settings import LANGUAGES, Analysis

_FIELDS = "org.apache.commons.lang3.reflect.FieldUtils"
_STEMS_OF_LIBRARIES = {"librari": "porter", "library": "krovetz", "libraries": "none"}


class Document:
    """A stored document, with the methods of Pyserini's. A field that the index does not store is None."""

    def __init__(self, reader: Reader, number: int) -> None:
        with in_java("reading a stored document"):
            self._java = reader.java.storedFields().document(number)

    def get(self, field: str) -> str | None:
        with in_java("reading a stored document"):
            return self._java.get(field)

    def docid(self) -> str | None:
        return self.get("id")

    id = docid

    def raw(self) -> str | None:
        return self.get("raw")

    def contents(self) -> str | None:
        return self.get("contents")

    def lucene_document(self) -> Any:
        return self._java


def tokens(analyzer: Any, text: str) -> list[str]:
    """What any Java analyzer makes of a text."""
    with in_java("analysing text"):
        return java_class("io.anserini.analysis.AnalyzerUtils").analyze(analyzer, text).toArray()


def _stop_words(analyzer: Any) -> set[str]:
    whole = handles.cast(analyzer.getClass().getName(), analyzer)  # a getter's result has its declared type
    listed = whole.getStopwordSet().toString()[1:-1] if hasattr(whole, "getStopwordSet") else ""
    return set(filter(None, listed.split(", ")))


def analysis_of(analyzer: Any) -> Analysis | None:
    """The settings that make this Java analyzer; None if none do."""
    with in_java("inspecting the analyzer"):
        name, words = analyzer.getClass().getName(), _stop_words(analyzer)
        if name.endswith(".WhitespaceAnalyzer"):
            return Analysis(pretokenized=True)
        if name.endswith(".DefaultEnglishAnalyzer"):
            stemmer = _STEMS_OF_LIBRARIES.get("".join(tokens(analyzer, "libraries")))
            listed = (
                tuple(sorted(words)) if words and words != _stop_words(Analyzer(Analysis()).java) else None
            )
            return Analysis(stemmer=stemmer, keep_stopwords=not words, stopwords=listed) if stemmer else None
        classes = java_class("io.anserini.analysis.AnalyzerMap").analyzerMap
        named = (Analysis(language) for language in LANGUAGES if classes.get(language) == name)
        return next((each for each in named if words == _stop_words(Analyzer(each).java)), None)


def analyzer_of(searcher: Any) -> tuple[Any, int]:
    """The Java analyzer of a LuceneSearcher, and a number that changes when it gets another."""
    with in_java("reading the searcher's analyzer"):
        analyzer = searcher.object.get_analyzer()
        return analyzer, analyzer.hashCode()


def _set_rm3(searcher: Any, rm3: RM3) -> None:
    arguments = (rm3.terms, rm3.docs, float(rm3.weight), False, rm3.filter)
    try:
        searcher.set_rm3(*arguments)
    except TypeError:  # no term vectors; Anserini can parse stored JSON, as Pyserini has it do for MS MARCO
        raw = searcher.doc(0).raw() or ""
        if not (raw.lstrip().startswith("{") and "contents" in orjson.loads(raw)):
            raise QluceneError(
                f"a LuceneSearcher's RM3 needs term vectors or stored JSON, and {searcher.index_dir} has "
                "neither; rebuild it with --storeDocvectors, or use qlucene.Searcher"
            ) from None
        searcher.object.set_rm3("JsonCollection", *arguments)


def set_model(searcher: Any, model: LuceneModel, rm3: RM3 | None, analyzer: Analyzer | None) -> None:
    """Make a LuceneSearcher rank by `model`, whose parameters are all set, and analyse with `analyzer`."""
    with in_java(f"configuring {model}"):
        simple = searcher.object
        if analyzer:  # first, since RM3 keeps the analyzer that it finds
            simple.set_analyzer(analyzer.java)
        searcher.unset_rocchio()
        searcher.unset_rm3()
        if rm3:
            _set_rm3(searcher, rm3)
        # No setter takes a similarity, and pyjnius frees an object that it has written to a field.
        write = handles.static(_FIELDS, "writeField", "void", "Object", "String", "Object", "boolean")
        forced = java_class("java.lang.Boolean")(True)
        handles.run(write, simple, "similarity", similarity(model), forced)
        handles.run(write, simple, "searcher", None, forced)  # made again, with it, by the next search
