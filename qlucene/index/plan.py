"""What stands between a model string and scoring: estimates, unknown terms and feedback."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError
from qlucene.index.hits import Hits
from qlucene.index.ranking import RankingIndex
from qlucene.models import (
    RM3,
    Dirichlet,
    LanguageModel,
    LuceneModel,
    MaximumLikelihood,
    Model,
    Statistics,
    estimation,
    reference,
)
from qlucene.models.base import Array
from qlucene.models.parameters import AUTO
from qlucene.models.queries import Queries
from qlucene.query import Terms

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Plan:
    """Queries and models that can be scored as they stand."""

    queries: Queries
    """With feedback terms, and without the terms that the model drops."""
    models: Sequence[Model]
    """One for all the queries or, where lambda is estimated, one for each."""
    estimates: dict[str, Any] = field(default_factory=dict)
    dropped: Sequence[str] = ()
    """Terms that the collection lacks."""

    def model_for(self, position: int) -> Model:
        return self.models[position if len(self.models) > 1 else 0]


def _leading(index: RankingIndex, plan: Plan, depth: int, threads: int, remove_query: bool) -> Hits:
    """The documents to learn from. A query that is itself a document teaches nothing."""
    if not remove_query:
        return index.top(plan.models, plan.queries, depth, threads)
    found = index.top(plan.models, plan.queries, depth + 1, threads).without(plan.queries.ids)
    return found.where(found.ranks() < depth)


def _with_mu(index: RankingIndex, model: Model) -> tuple[Model, dict[str, Any]]:
    if getattr(model, "mu", None) != AUTO:
        return model, {}
    mu = index.collection.mu
    if mu in estimation.MU_BOUNDS:
        log.warning("mu=auto stopped at its bound of %g: on these documents the likelihood has no peak", mu)
    log.info("mu=auto is %g on %s", mu, index)
    return model.with_values({"mu": mu}), {"mu": mu}


def _with_lambdas(index: RankingIndex, plan: Plan, threads: int, remove_query: bool) -> Plan:
    model, queries, collection = plan.models[0], plan.queries, index.collection
    first_stage = Dirichlet(mu=model.mu if isinstance(model, Dirichlet) else collection.mu)
    found = _leading(index, Plan(queries, [first_stage]), estimation.LAMBDA_DEPTH, threads, remove_query)
    statistics, lambdas = collection.statistics(queries.vocabulary), {}
    p = 1 / first_stage.term_factors(statistics)[1]
    smoothing = first_stage if isinstance(model, Dirichlet) else MaximumLikelihood()  # for Jelinek-Mercer
    for position, (qid, span) in enumerate(zip(queries.ids, found.spans(), strict=True)):
        terms, documents = queries.terms[queries.span(position)], found.documents[span]
        tf = collection.counts(documents, queries.vocabulary[terms])
        length, _, distinct = collection.sizes(documents)[:, :, None]
        document_p = reference.probability(smoothing, tf, length, distinct, p[terms])
        weights = queries.weights[queries.span(position)]
        lambdas[qid] = estimation.query_noise(document_p, p[terms], weights, estimation.LAMBDA_ROUNDS)
    low, middle, high = np.quantile(list(lambdas.values()), [0, 0.5, 1])
    log.info("lambda=auto for %s has median %.3g, from %.3g to %.3g", model.name, middle, low, high)
    models = [model.with_values({"lambda": value}) for value in lambdas.values()]
    return replace(plan, models=models, estimates=plan.estimates | {"lambda": lambdas})


def _judged(index: RankingIndex, queries: Queries, qrels: "pd.DataFrame | None", lucene: bool) -> Hits:
    """Each query's relevant documents in the index, by id, with their grades for scores."""
    if qrels is None:
        raise QluceneError("rm3:judged=true feeds back relevant documents, so it needs judgments (--qrels)")
    from qlucene.formats.align import pair_ids

    names = pair_ids(list(queries), qrels["qid"].unique().tolist(), "the topics", "the qrels", complete=False)
    positions = qrels["qid"].map({name: queries.positions[qid] for qid, name in names.items()})
    relevant = qrels.assign(position=positions)[positions.notna() & (qrels["label"] > 0)]
    relevant = relevant.sort_values(["position", "docno"])
    docnos = relevant["docno"].to_numpy(object)
    documents = (index.reader if lucene else index.collection).locate(docnos.tolist())
    if not (documents >= 0).any():
        raise QluceneError("rm3:judged=true found no relevant document of these topics in the index")
    counts = np.bincount(relevant["position"].to_numpy(int), minlength=len(queries))
    return Hits(counts, docnos, relevant["label"].to_numpy(float), documents).where(documents >= 0)


def _anserini_rm3(index: RankingIndex, queries: Queries, found: Hits, rm3: RM3) -> list[Terms]:
    from qlucene.jvm import feedback

    documents = index.stored_term_counts(found.documents)
    if documents is None:
        raise QluceneError(
            f"Anserini's RM3 needs term vectors or the indexed text, and {index} stores neither; rebuild it "
            "with --storeDocvectors, or use an exact model, such as dirichlet+rm3"
        )
    rm3 = feedback.in_language(rm3, index.analysis.language)
    scores = [found.scores[span] for span in found.spans()]
    return feedback.expanded(index.reader, list(queries.values()), documents, scores, rm3)


def _exact_rm3(index: RankingIndex, queries: Queries, found: Hits, rm3: RM3, model: Model) -> list[Terms]:
    expanded = []
    for query, span in zip(queries.values(), found.spans(), strict=True):
        documents, scores = index.term_counts(found.documents[span]), found.scores[span]
        likelihoods = isinstance(model, LanguageModel) and not rm3.judged and len(scores)
        weights = estimation.posterior(scores) if likelihoods else scores / (scores.sum() or 1)
        expanded.append(estimation.expanded(query, documents, weights, rm3))
    return expanded


def term_statistics(index: RankingIndex, model: Model, terms: Array) -> Statistics:
    """As the model sees them: Lucene's count deleted documents. If the two agree, either serves."""
    by_lucene = isinstance(model, LuceneModel) or not (index.reader.deleted or index.has_collection)
    return index.reader.statistics(terms.tolist()) if by_lucene else index.collection.statistics(terms)


def make_plan(
    index: RankingIndex,
    queries: Queries,
    model: Model,
    threads: int,
    remove_query: bool,
    qrels: "pd.DataFrame | None",
) -> Plan:
    """Estimates and feedback come from the whole index, so a rerank scores just as a search does."""
    rm3, lucene = model.rm3, isinstance(model, LuceneModel)
    model, estimates = _with_mu(index, model.first_stage())
    unknown = (term_statistics(index, model, queries.vocabulary).df == 0) & (
        getattr(model, "oov", "drop") == "drop"
    )
    plan = Plan(
        queries.where(~unknown[queries.terms]), [model], estimates, queries.vocabulary[unknown].tolist()
    )
    if getattr(model, "lambda_", None) == AUTO and len(queries):
        plan = _with_lambdas(index, plan, threads, remove_query)
    if rm3 is None or not len(queries):
        return plan
    # Anserini learns from a query's own document too, and divides the query's weight among all its terms.
    found = (
        _judged(index, queries, qrels, lucene)
        if rm3.judged
        else _leading(index, plan, rm3.docs, threads, remove_query and not lucene)
    )
    before = queries if lucene else plan.queries
    after = (
        _anserini_rm3(index, before, found, rm3) if lucene else _exact_rm3(index, before, found, rm3, model)
    )
    if same := [
        qid for qid, query in zip(queries, after, strict=True) if query and query.keys() == before[qid].keys()
    ]:
        why = (
            " (Anserini's RM3 takes only terms of 2 to 20 characters in at most a tenth of the documents)"
            * lucene
        )
        log.warning("feedback added no terms to %s: %s%s", counted(len(same), "topic"), examples(same), why)
    expanded = Queries.from_terms(dict(zip(queries, after, strict=True)))
    return replace(plan, queries=expanded.where(~np.isin(expanded.vocabulary, plan.dropped)[expanded.terms]))
