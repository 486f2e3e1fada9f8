"""Two calls on a LuceneSearcher that the user already has."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from qlucene.console import log
from qlucene.errors import QluceneError
from qlucene.integrations.hit import Hit
from qlucene.integrations.searcher import FEEDBACK_DEPTH, Searcher
from qlucene.jvm import feedback, pyserini_objects
from qlucene.models import LuceneModel, Model, parse_model
from qlucene.query import Topic
from qlucene.settings import Analysis

_twins: WeakKeyDictionary[Any, tuple[int, Searcher]] = WeakKeyDictionary()


def _twin(searcher: Any) -> Searcher:
    """Our searcher on the same index, with the analyzer that the user chose or else the index's own."""
    if not hasattr(searcher, "index_dir") or not hasattr(searcher, "set_qld"):
        raise QluceneError(f"expected a Pyserini LuceneSearcher, not {type(searcher).__name__}")
    analyzer, identity = pyserini_objects.analyzer_of(searcher)
    if _twins.get(searcher, (None,))[0] != identity:
        twin = Searcher(searcher.index_dir)
        if pyserini_objects.analysis_of(analyzer) != Analysis():
            twin.set_analyzer(analyzer)
        _twins[searcher] = identity, twin
    return _twins[searcher][1]


def configure(searcher: Any, model: str | Model) -> None:
    """Make a Pyserini LuceneSearcher rank by a lucene-* model, with the feedback that the string names.

    A searcher that still has the English default also gets the index's analyzer, where that is another.
    """
    model = parse_model(model)
    if isinstance(searcher, Searcher):
        return searcher.set_model(model)
    rm3 = model.rm3
    if (
        not isinstance(model, LuceneModel)
        or model.rerank
        or (rm3 and (rm3.judged or rm3.docs > FEEDBACK_DEPTH))
    ):
        raise QluceneError(
            f"a LuceneSearcher runs only lucene-bm25, lucene-qld and lucene-qljm, with +rm3 on at most "
            f"{FEEDBACK_DEPTH} top documents; for {model}, use qlucene.Searcher or qlucene.rerank"
        )
    index = _twin(searcher).index
    analysis = index.analysis
    rm3 = rm3 and feedback.in_language(rm3, analysis.language)
    unset = (
        pyserini_objects.analysis_of(pyserini_objects.analyzer_of(searcher)[0]) == Analysis()
        and not analysis.rewrites
    )
    if analysis.rewrites:
        log.warning("%s needs queries rewritten outside Lucene, as qlucene.Searcher does", index)
    estimated = index.plan({}, model).models[0]
    assert isinstance(estimated, LuceneModel)
    pyserini_objects.set_model(searcher, replace(estimated, rm3=rm3), index.analyzer if unset else None)


def rerank(searcher: Any, query: Topic, hits: Iterable[Any], model: str | Model = "dirichlet") -> list[Hit]:
    """A LuceneSearcher's hits for `query` as new hits, scored and ordered by the reference scorer."""
    return (searcher if isinstance(searcher, Searcher) else _twin(searcher)).rerank(query, hits, model)
