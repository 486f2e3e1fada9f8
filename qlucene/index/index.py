"""The Index: search, rerank and score."""

import os
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qlucene.console import counted, examples, log, progress
from qlucene.errors import require_count
from qlucene.formats.datasets import prebuilt
from qlucene.index.candidates import candidates_of, topics_of
from qlucene.index.evidence import gather
from qlucene.index.hits import Hits, best_first
from qlucene.index.plan import Plan, make_plan
from qlucene.index.preparing import prepare
from qlucene.index.ranking import RankingIndex
from qlucene.jvm import catalogue
from qlucene.models import LanguageModel, Model, parse_model, reference
from qlucene.models.base import Array
from qlucene.models.queries import Queries
from qlucene.query import Terms, Topic, Topics
from qlucene.settings import Analysis
from qlucene.storage import StrPath

if TYPE_CHECKING:
    import pandas as pd

SINGLE = "1"
"""The topic id of a query that is given alone."""


def as_topics(topics: Topics | str) -> Topics:
    return {SINGLE: topics} if isinstance(topics, str | Terms) else topics


def _folder(source: StrPath) -> Path:
    return catalogue.index_folder(name) if (name := prebuilt.index_name(source)) else Path(source)


def _presented(plan: Plan, hits: Hits) -> Hits:
    """Scores in the form that the model's `score` names. The order is the likelihood's."""
    model = plan.models[0]
    if isinstance(model, LanguageModel) and model.score != "likelihood":
        for position, span in enumerate(hits.spans()):
            hits.scores[span] = model.presented(
                hits.scores[span], plan.queries.weights[plan.queries.span(position)]
            )
    return hits


class Index(RankingIndex):
    """An Anserini index, a sharded one, one of Pyserini's by name, or several with one analyzer as one.

    `analysis` is for an index that qlucene did not build. `client` is a Dask client or a scheduler's
    address. Wherever topics are taken, they are a dict from id to query, or one query's text.
    """

    def __init__(
        self, path: StrPath | Sequence[StrPath], analysis: Analysis | None = None, client: Any = None
    ) -> None:
        paths = [path] if isinstance(path, str | os.PathLike) else path
        super().__init__(list(map(_folder, paths)), analysis, client)

    def __repr__(self) -> str:
        return f"<Index of {counted(self.reader.documents, 'document')} at {self}>"

    def __enter__(self) -> "Index":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def prepare(self, topics: Topics | str) -> Queries:
        """Analysed topics, which any number of searches can share."""
        return prepare(self, as_topics(topics))

    def plan(
        self,
        topics: Topics | str,
        model: str | Model,
        *,
        threads: int = 1,
        remove_query: bool = False,
        qrels: "pd.DataFrame | None" = None,
    ) -> Plan:
        """The queries as the model scores them, feedback terms included, and its estimated parameters."""
        require_count("threads", threads)
        plan = make_plan(self, self.prepare(topics), parse_model(model), threads, remove_query, qrels)
        if plan.dropped:
            log.info(
                "dropped %s that no document has: %s",
                counted(len(plan.dropped), "query term"),
                examples(plan.dropped),
            )
        return plan

    def _rescored(self, plan: Plan, candidates: Sequence[Array]) -> Hits:
        """Each query's candidates in the reference scorer's order. A query without terms has no hits."""
        ranked = []
        with progress(f"Reranking by {plan.models[0].name}", len(candidates)) as advance:
            for position, evidence in enumerate(gather(self, plan, candidates)):
                scores = reference.score(plan.model_for(position), evidence)
                order = best_first(scores, candidates[position]) if len(evidence.terms) else np.empty(0, int)
                ranked.append(Hits.of_one(candidates[position][order], scores[order], order))
                advance(1)
        return _presented(plan, Hits.joined(ranked))

    def _finished(
        self, queries: Queries, model: Model, plan: Plan, hits: Hits, **options: Any
    ) -> tuple[Hits, dict[str, Any]]:
        """The hits after the model's later stages, and every stage's estimates."""
        if empty := list(compress(queries.ids, hits.counts == 0)):
            strict = getattr(model, "needs_every_term", False)
            why = "no document has every term" if strict else "only stop words or unknown terms"
            log.warning("no hits for %s (%s): %s", counted(len(empty), "topic"), why, examples(empty))
        if model.rerank:
            later = self.plan(queries, model.rerank, **options)
            rescored = self._rescored(later, [hits.docnos[span] for span in hits.spans()])
            hits, estimates = self._finished(queries, model.rerank, later, rescored, **options)
            return hits, plan.estimates | {f"rerank.{key}": value for key, value in estimates.items()}
        return hits, plan.estimates

    def hits(
        self, topics: Topics | str, model: str | Model, hits: int = 1000, **options: Any
    ) -> tuple[Hits, dict[str, Any]]:
        """`search` without the DataFrame: flat arrays, and the estimated parameters."""
        require_count("hits", hits)
        model, queries = parse_model(model), self.prepare(topics)
        plan = self.plan(queries, model, **options)
        found = _presented(plan, self.top(plan.models, plan.queries, hits, options.get("threads", 1)))
        if options.get("remove_query"):
            found = found.without(queries.ids)
        return self._finished(queries, model, plan, found, **options)

    def search(
        self,
        topics: Topics | str,
        model: str | Model = "dirichlet",
        hits: int = 1000,
        *,
        threads: int = 1,
        remove_query: bool = False,
        qrels: "pd.DataFrame | None" = None,
    ) -> "pd.DataFrame":
        """A run: each topic's best documents as `qid`, `docno`, `score` and `rank` (from 0).

        `remove_query` takes out the hit whose id is the topic's. `qrels` are for `+rm3:judged=true`.
        The run's `attrs` hold the model's string and its estimated parameters.
        """
        model, queries = parse_model(model), self.prepare(topics)
        found = self.hits(queries, model, hits, threads=threads, remove_query=remove_query, qrels=qrels)
        return _run(queries, model, *found)

    def rerank(
        self,
        topics: Topics | str,
        run: "pd.DataFrame",
        model: str | Model = "dirichlet",
        depth: int | None = None,
        *,
        qrels: "pd.DataFrame | None" = None,
    ) -> "pd.DataFrame":
        """Each topic's first `depth` hits in `run`, in the order that the reference scorer gives them."""
        if depth is not None:
            require_count("depth", depth)
        model, candidates = parse_model(model), candidates_of(run, depth)
        queries = topics_of(list(candidates), self.prepare(topics))
        plan = self.plan(queries, model, qrels=qrels)
        found = self._rescored(plan, [candidates[qid] for qid in queries])
        return _run(queries, model, *self._finished(queries, model, plan, found, qrels=qrels))

    def score(self, query: Topic, docnos: Sequence[str], model: str | Model = "dirichlet") -> Array:
        """The reference scorer's score for each of these documents, whether or not it matches a term."""
        plan = self.plan({SINGLE: query}, parse_model(model).last_stage())
        (evidence,) = gather(self, plan, [[docnos] if isinstance(docnos, str) else docnos])
        return plan.models[0].presented(reference.score(plan.models[0], evidence), evidence.weights)


def _run(queries: Queries, model: Model, hits: Hits, estimates: dict[str, Any]) -> "pd.DataFrame":
    run = hits.frame(queries.ids)
    run.attrs.update(model=str(model), estimates=estimates)
    return run
