"""Two calls on a LuceneSearcher that the user already has."""

from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from qlucene.console import log
from qlucene.errors import QluceneError
from qlucene.integrations.hit import Hit
from qlucene.integrations.searcher import FEEDBACK_DEPTH, Searcher, runs_in_lucene
from qlucene.jvm import feedback, pyserini_objects
from qlucene.models import LuceneModel
from qlucene.pipeline.parser import System, parse_model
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


def configure(searcher: Any, model: System) -> None:
    """Make a Pyserini LuceneSearcher rank by a lucene-* model, with the feedback that the string names.

    A searcher that still has the English default also gets the index's analyzer, where that is another.
    """
    pipeline = parse_model(model)
    if isinstance(searcher, Searcher):
        return searcher.set_model(pipeline)
    first = pipeline.first.scoring()
    rm3 = first.rm3 if first else None
    plain = first is pipeline and runs_in_lucene(pipeline) and not pipeline.require_scoring().model.additions
    if not plain or (rm3 and (rm3.judged or rm3.docs > FEEDBACK_DEPTH)):
        raise QluceneError(
            f"a LuceneSearcher runs only lucene-bm25, lucene-qld and lucene-qljm, with +rm3 on at most "
            f"{FEEDBACK_DEPTH} top documents; for {pipeline}, use qlucene.Searcher or qlucene.rerank"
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
    estimated = index.plan({}, pipeline).models[0]
    assert isinstance(estimated, LuceneModel)
    pyserini_objects.set_model(searcher, estimated, rm3, index.analyzer.of_queries if unset else None)


def rerank(searcher: Any, query: Topic, hits: Iterable[Any], model: System = "dirichlet") -> list[Hit]:
    """A LuceneSearcher's hits for `query` as new hits, scored and ordered by the reference scorer."""
    return (searcher if isinstance(searcher, Searcher) else _twin(searcher)).rerank(query, hits, model)
