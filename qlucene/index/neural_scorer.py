"""A neural model on an index: it scores the queries' texts given the documents' stored texts."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError
from qlucene.models.base import Array
from qlucene.models.neural import Neural
from qlucene.neural.checkpoints import find_checkpoint
from qlucene.neural.likelihood import Likelihood, Texts, TokenScores
from qlucene.pipeline.request import Request
from qlucene.pipeline.scorer import Documents, Plan, Scorer

if TYPE_CHECKING:
    from qlucene.index.index import Index

_NO_TEXT = "build the index with `qlucene index`, or with Anserini's -storeRaw or -storeContents"


class NeuralScorer(Scorer):
    def __init__(self, index: "Index", model: Neural) -> None:
        if not index.reader.sample_texts:
            raise QluceneError(f"neural reads the documents' text, and {index} stores none; {_NO_TEXT}")
        self.index, self.model, self._text = index, model, cache(self._stored_text)
        self._likelihood = Likelihood(find_checkpoint(model.model, index.working_folder), model.prompt)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.index, self.model)

    def _stored_text(self, docno: str) -> str:
        if (text := self.index.text(docno)) is None:
            raise QluceneError(f"neural needs the text of {docno!r}, which {self.index} lacks; {_NO_TEXT}")
        return text

    def check(self, request: Request) -> None:
        texts = dict(zip(request.queries.ids, request.queries.texts, strict=True))
        if weighted := [qid for qid, text in texts.items() if text is None]:
            raise QluceneError(f"neural needs a query's text, and these are weights: {examples(weighted)}")
        self._likelihood.check({qid: text for qid, text in texts.items() if text})

    def plan(self, request: Request) -> Plan:
        self.check(request)
        return Plan(self, request.queries, [self.model])

    def scorable(self, plan: Plan) -> Array:
        return np.array([bool(text and text.strip()) for text in plan.queries.texts], bool)

    def scores(self, plan: Plan, docnos: Documents) -> Iterator[Array]:
        """All at once, so that a document is read once for all its queries."""
        pairs = [
            [Texts(query or "", self._text(docno)) for docno in own]
            for query, own in zip(plan.queries.texts, docnos, strict=True)
        ]
        found = self._likelihood.scores(pair for own in pairs for pair in own)
        cut = {
            docno
            for ids, own in zip(docnos, pairs, strict=True)
            for docno, pair in zip(ids, own, strict=True)
            if found[pair].cut
        }
        if cut:
            documents = counted(len(set().union(*docnos)), "document")
            log.warning("neural cut %s of %s to fit: %s", f"{len(cut):,}", documents, examples(sorted(cut)))
        return (np.array([found[pair].value for pair in own], float) for own in pairs)

    def token_scores(self, plan: Plan, docnos: Documents) -> Iterator[TokenScores]:
        for query, own in zip(plan.queries.texts, docnos, strict=True):
            yield self._likelihood.token_scores(query or "", list(map(self._text, own)))
