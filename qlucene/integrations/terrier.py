"""Search and reranking as PyTerrier transformers. Neither needs Terrier itself, nor starts its Java."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from qlucene.errors import QluceneError
from qlucene.index.index import Index
from qlucene.index.preparing import as_topics
from qlucene.pipeline.parser import System, parse_model, parse_reranker
from qlucene.query import Terms, Topics
from qlucene.run import as_run
from qlucene.storage import StrPath

if TYPE_CHECKING or find_spec("pyterrier"):
    from pyterrier import Transformer
else:  # so that `from qlucene import *` works without it
    Transformer = object

_HIT = ["docno", "score", "rank"]
_REWRITTEN = "applypipeline:off"  # starts the queries that Terrier's feedback writes


def _topics(frame: pd.DataFrame) -> Topics:
    """As in PyTerrier, `query_toks` holds index terms with weights, and goes before `query`."""
    if "query_toks" in frame:
        return as_topics(zip(frame["qid"], map(Terms, frame["query_toks"]), strict=True))
    topics = as_topics(frame[["qid", "query"]])
    for qid, query in topics.items():
        if str(query).startswith(_REWRITTEN):
            raise QluceneError(f"topic {qid} is in Terrier's query language; for feedback, add +rm3")
    return topics


class _Stage(Transformer):
    def __init__(self, index: Index | StrPath | Sequence[StrPath], model: System) -> None:
        if Transformer is object:
            raise QluceneError(f"{type(self).__name__} needs PyTerrier: pip install 'qlucene[pyterrier]'")
        self.index = index if isinstance(index, Index) else Index(index)
        self.model = model

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model})"

    def _require(self, frame: pd.DataFrame, *columns: str) -> None:
        """PyTerrier learns a transformer's inputs from this check's error."""
        from pyterrier import validate

        validate.columns(
            frame, includes=["qid", "query_toks" if "query_toks" in frame else "query", *columns]
        )


class Retriever(_Stage):
    """From topics to their best `hits` documents, with a `text` column if asked. Other columns are kept."""

    def __init__(
        self,
        index: Index | StrPath | Sequence[StrPath],
        model: System = "dirichlet",
        hits: int = 1000,
        *,
        text: bool = False,
        **options: Any,
    ) -> None:
        """`options` are those of `Index.search`."""
        parse_model(model)  # refuses a wrong string now, not in the midst of an experiment
        super().__init__(index, model)
        self.hits, self.text, self.options = hits, text, options

    def transform(self, inp: pd.DataFrame) -> pd.DataFrame:
        self._require(inp)
        if "docno" in inp:
            raise QluceneError("a Retriever takes topics; to score another stage's hits, use a Reranker")
        added = [*_HIT, "text"] if self.text else _HIT
        kept = inp.drop(columns=added, errors="ignore")
        if inp.empty:
            return kept.reindex(columns=[*kept, *added])
        topics = _topics(inp)
        run = self.index.search(topics, self.model, self.hits, text=self.text, **self.options)
        return kept.assign(qid=list(topics)).merge(run, on="qid")


class Reranker(_Stage):
    """Scores the hits that it is given with the reference scorer. Their other columns are kept."""

    def __init__(self, index: Index | StrPath | Sequence[StrPath], model: System = "dirichlet") -> None:
        parse_reranker(model)
        super().__init__(index, model)

    def transform(self, inp: pd.DataFrame) -> pd.DataFrame:
        self._require(inp, "docno")
        if inp.empty:
            return inp.assign(score=np.empty(0), rank=np.empty(0, int))
        hits = as_run(inp.drop(columns="rank", errors="ignore") if "score" in inp else inp)
        run = self.index.rerank(_topics(hits.drop_duplicates("qid")), hits[["qid", *_HIT]], self.model)
        return run.merge(hits.drop(columns=["score", "rank"]), on=["qid", "docno"])[list(hits)]
